"""A matrix that stays on disk and is visited one block of rows at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from featsel.compute.runner import Runner, Task


@dataclass(frozen=True)
class Block:
    rows: int
    read: Task
    """Returns the rows as an array or a CSR array. It can be pickled, so a worker reads for itself."""


@dataclass(frozen=True)
class RowBlocks:
    blocks: tuple[Block, ...]
    width: int
    runner: Runner = field(default_factory=Runner)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(block.rows for block in self.blocks), self.width

    def map(self, function: Callable[..., Any], *per_row: Any) -> Iterator[Any]:
        """One pass: `function(block, *that block's part of each per-row array)`, in row order."""
        self.runner.passes += 1
        return self.runner.run(
            partial(_call, function, block.read, *(None if each is None else each[rows] for each in per_row))
            for block, rows in self._spans()
        )

    def then(self, function: Callable[..., Any], width: int | None = None, *per_row: Any) -> RowBlocks:
        """The matrix whose blocks are `function(block, *its part of each array)`. Nothing is read yet."""
        blocks = tuple(
            Block(block.rows, partial(_call, function, block.read, *(each[rows] for each in per_row)))
            for block, rows in self._spans()
        )
        return replace(self, blocks=blocks, width=self.width if width is None else width)

    def keep_rows(self, wanted: np.ndarray, take: Callable[..., Any] = operator.getitem) -> RowBlocks:
        """The rows where the mask `wanted` is true. Nothing is read yet."""
        blocks = tuple(
            Block(int(wanted[rows].sum()), partial(_call, take, block.read, wanted[rows]))
            for block, rows in self._spans()
            if wanted[rows].any()
        )
        return replace(self, blocks=blocks)

    def load(self) -> Any:
        """The whole matrix, in memory."""
        parts = list(self.map(_whole))
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts)
        from scipy import sparse

        return sparse.vstack(parts, format="csr")

    def _spans(self) -> Iterator[tuple[Block, slice]]:
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + block.rows)
            start += block.rows


def _call(function: Callable[..., Any], read: Task, *arguments: Any) -> Any:
    return function(read(), *arguments)


def _whole(block: Any) -> Any:
    return block
