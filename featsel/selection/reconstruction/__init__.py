"""Every column, in its own units, from the chosen ones."""
