"""The dataset and its preparation: gaps, scaling and splits."""
