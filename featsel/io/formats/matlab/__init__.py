"""MATLAB's MAT-files."""
