"""The default size of a neighbourhood. No numpy here: --help reads this file."""

NEIGHBORS = 5
