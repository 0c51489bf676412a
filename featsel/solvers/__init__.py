"""Arrays in, a result out: no files and no printing."""
