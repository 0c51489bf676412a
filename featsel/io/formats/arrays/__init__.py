"""What MATLAB, HDF5 and NumPy files share: finding a matrix, its names and its labels among named arrays."""
