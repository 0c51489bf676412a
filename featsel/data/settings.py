"""The options for preparing data. No numpy here: --help reads this file."""

SEED = 0
SCALES = ("standard", "center", "minmax", "unit-rows", "log-counts", "none")
MISSING = ("keep", "error", "mean", "median", "drop-rows", "drop-columns")
