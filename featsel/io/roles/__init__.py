"""What each column of a Table is to a job. `assign` has the steps, in order, for every format."""
