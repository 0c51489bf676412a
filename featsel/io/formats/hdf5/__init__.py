"""HDF5, and the layouts that other programs keep in it."""
