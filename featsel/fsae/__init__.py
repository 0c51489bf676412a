"""The selection-guided auto-encoder: its settings, training, model and solvers."""
