"""Dense, sparse and streamed matrices, and the products, neighbours and scatter that solvers share."""
