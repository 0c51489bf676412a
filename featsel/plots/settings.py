"""The choices of `plot`. No numpy here: --help reads this file."""

PLOT_KINDS = ("scores", "loss", "convergence", "pixels", "embedding")
