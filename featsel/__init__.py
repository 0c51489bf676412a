"""Feature selection by regularised self-representation (RSR) and a guided auto-encoder (FSAE)."""

__version__ = "0.1.0"
