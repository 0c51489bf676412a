"""Feature selection by regularised self-representation (RSR) and a guided auto-encoder (FSAE)."""

__version__ = "0.2.0"
__all__ = ["FSAE", "RSRSelector", "ScoreSelector", "Selector"]


def __getattr__(name: str) -> type:
    # On demand: scikit-learn takes longer to import than most commands take to run.
    if name not in __all__:
        raise AttributeError(f"module 'featsel' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("featsel.estimators"), name)
