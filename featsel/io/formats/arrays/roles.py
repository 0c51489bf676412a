"""The roles of the columns, which featsel notes in a Parquet or AnnData file so that it reads back alike."""

from __future__ import annotations

import json
from collections.abc import Container
from dataclasses import asdict, dataclass, field

from featsel.data.dataset import Kind

ROLES_KEY = "featsel"


@dataclass(frozen=True)
class StoredRoles:
    label: list[str] = field(default_factory=list)
    id: str = ""
    kinds: dict[str, Kind] = field(default_factory=dict)
    width: int = 0
    """The number of columns in a table. While it has no more, those without a role are features."""

    @classmethod
    def parse(cls, text: str | bytes) -> StoredRoles:
        fields = json.loads(text)
        kinds = {name: Kind(kind) for name, kind in fields["kinds"].items()}
        return cls(list(map(str, fields["label"])), str(fields["id"]), kinds, int(fields["width"]))

    def text(self) -> str:
        return json.dumps(asdict(self))

    def targets(self, headings: Container[str]) -> list[str]:
        """The label's columns, unless another program has since taken one out."""
        return self.label if all(name in headings for name in self.label) else []
