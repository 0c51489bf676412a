"""The command line. Modules here import numpy only inside a command, so that --help is instant."""
