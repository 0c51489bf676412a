"""scikit-learn estimators over the same code as the commands."""

from featsel.estimators.fsae import FSAE
from featsel.estimators.selectors import RSRSelector, ScoreSelector, Selector

__all__ = ["FSAE", "RSRSelector", "ScoreSelector", "Selector"]
