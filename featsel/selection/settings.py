"""The options that all ways of selecting share. No numpy here: --help reads this file."""

from dataclasses import dataclass
from typing import Any

from featsel.data.settings import MISSING, SEED

GROUP_CORRELATION = 0.5
STRONG_CORRELATION = 0.7
"""From here on two columns share half of their variance, and --fdr does not try to tell them apart."""


@dataclass(frozen=True, kw_only=True)
class SelectionSettings:
    include: tuple[str, ...] = ()
    """Exact names, as are `forbid` and `adjust`."""
    forbid: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()
    keep_outliers: bool = False
    scale: str | None = None
    """By default the one that the data calls for, or else the method's own."""
    missing: str = MISSING[0]
    seed: int = SEED

    def shared(self) -> dict[str, Any]:
        """These options alone, to pass on to another method."""
        return {name: getattr(self, name) for name in SelectionSettings.__dataclass_fields__}
