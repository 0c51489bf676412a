"""One format a file; saved selections and models."""
