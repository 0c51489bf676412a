"""What a search of `select` provides. A new one is a module with a `Search`, and one line in `METHODS`."""

from dataclasses import dataclass
from typing import ClassVar, Self

from featsel.compute.runner import Progress
from featsel.selection.method import Method
from featsel.selection.problem import Needs, Problem
from featsel.selection.settings import SelectionSettings
from featsel.selection.solution import Solution


@dataclass(frozen=True)
class Search(Method[SelectionSettings]):
    """A method that chooses a given number of features to predict the label. A new one needs only `fit`."""

    ridge: float | None = None
    """Tells apart the variants of a search that has several."""

    reads_every_row: ClassVar[bool] = True
    """False if it is fitted on the sample that the race was run on."""
    judge: ClassVar[int | None] = None
    """The judge that fits its kind of model. It then races only where that judge beats the additive model."""

    @property
    def needs(self) -> Needs:
        return Needs("select", robust=True)

    @property
    def title(self) -> str:
        """How notices name it."""
        return f"the {self.name} search" + ("" if self.ridge is None else f" with a ridge of {self.ridge:g}")

    def suits(self, problem: Problem) -> bool:
        """Whether it is worth running where no search was named."""
        return True

    def fit_up_to(self, problem: Problem, k: int, progress: Progress) -> Solution:
        """For the automatic k: as `fit`, but with fewer features if it can tell that the rest is noise."""
        return self.fit(problem, k, progress)

    def variants(self, k: int, rows: int) -> list[Self]:
        """The forms of the search that are worth racing, for k features and so many rows."""
        return [self]
