"""Solvers for regularised self-representation."""
