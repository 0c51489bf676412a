"""Where work runs, the memory that it may use, and its progress."""
