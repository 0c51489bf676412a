"""Regularised self-representation: its settings, its entry point and its solvers."""
