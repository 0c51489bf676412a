"""The options that all ways of selecting share. No numpy here: --help reads this file."""

GROUP_CORRELATION = 0.5
