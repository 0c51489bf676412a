"""A scaled matrix, held dense, sparse or on disk, and the few products that solvers ask of it.

`Streamed` only adds up or stacks what `Dense` and `Sparse` give for each block of rows, so each
product is written once and is the same in memory, from disk and on a cluster.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from featsel.compute.memory import hold, require_memory, strip_length
from featsel.data.matrix import Block, Matrix, RowBlocks, is_sparse, take_columns
from featsel.data.scaling import Scaling

type Columns = np.ndarray | slice
ALL = slice(None)
SPARSE_SHARE = 0.04
"""With more of its cells filled than this, a matrix multiplies faster as a dense one."""


def spans(length: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def strips(length: int, cells_each: int, most: int) -> Iterator[slice]:
    """Spans of `most` rows or columns, or of fewer where a few float64 copies of so many would not fit."""
    each = 16 * max(cells_each, 1)
    return spans(length, strip_length(each, each * min(most, length)))


def squared_rows(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


def dot_columns(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", a, b)


def weigh(rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return rows if weights is None else rows * weights[:, None]


def settled_order(values: np.ndarray) -> np.ndarray:
    """argsort along the last axis, with position settling what differs by rounding alone."""
    digits, exponents = np.frexp(values)
    return np.argsort(np.ldexp(digits.astype(np.float32), exponents, dtype=np.float64), kind="stable")


def orthonormal_span(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span. The given ones should be of like lengths."""
    axes, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, lengths > 1e-7 * lengths.max(initial=0)]


def gram_factor(gram: np.ndarray) -> np.ndarray:
    """A square T with T Tᵀ = gram. The jitter, at the size of rounding, lets a singular one through."""
    jitter = len(gram) * np.finfo(np.float64).eps * np.diag(gram).max()
    return np.linalg.cholesky(gram + np.diag(np.full(len(gram), jitter)))


@dataclass(frozen=True)
class Dense:
    x: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.shape[0], self.x.shape[1]

    def columns(self, which: Columns) -> np.ndarray:
        return self.x[:, which] if isinstance(which, slice) else take_columns(self.x, which)

    def points(self) -> Matrix:
        """The rows, in memory, up to a shift that leaves their distances alone."""
        return self.x

    def dot(self, right: np.ndarray) -> np.ndarray:
        return self.x @ right

    def cross(self, left: np.ndarray, among: Columns = ALL) -> np.ndarray:
        """leftᵀ X[:, among]"""
        x = self.columns(among)
        if left.shape[1] <= 2:  # so thin a matrix product spends its time repacking X
            return np.stack([np.ascontiguousarray(vector) @ x for vector in left.T])
        return left.T @ x

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Xᵀ diag(weights) X"""
        if weights is None:
            return self.x.T @ self.x
        parts = (weigh(self.x[rows], np.sqrt(weights[rows])) for rows in strips(*self.shape, 4096))
        return reduce(operator.iadd, (part.T @ part for part in parts))

    def row_gram(self) -> np.ndarray:
        return self.x @ self.x.T

    def column_squares(self, weights: np.ndarray | None = None) -> np.ndarray:
        if weights is None:
            return dot_columns(self.x, self.x)
        return np.einsum("i,ij,ij->j", weights, self.x, self.x)

    def column_fourths(self) -> np.ndarray:
        """The sum of each column's fourth powers."""
        parts = (np.square(self.x[rows]) for rows in strips(*self.shape, max(8, 2**16 // self.shape[1])))
        return reduce(operator.iadd, (dot_columns(part, part) for part in parts))

    def class_sums(self, codes: np.ndarray, classes: int) -> np.ndarray:
        """The sum of the rows that have each code from 0 up."""
        parts = (
            np.stack([self.x[rows][codes[rows] == code].sum(axis=0) for code in range(classes)])
            for rows in strips(*self.shape, len(self.x))
        )
        return reduce(operator.iadd, parts)

    def row_squares(self) -> np.ndarray:
        return squared_rows(self.x)

    def residual_squares(self, chosen: Columns, coefficients: np.ndarray) -> np.ndarray:
        """The squared row norms of X − X[:, chosen] @ coefficients."""
        squares = np.empty(len(self.x))
        for rows in strips(*self.shape, max(128, 2**17 // self.shape[1])):
            residual = Dense(self.x[rows]).columns(chosen) @ coefficients
            residual -= self.x[rows]
            squares[rows] = squared_rows(residual)
        return squares


@dataclass(frozen=True)
class Sparse:
    """The matrix `stored` − `shift`: centred without ever being filled in."""

    stored: Any
    shift: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape

    @cached_property
    def _by_column(self) -> Any:
        hold(by_column := self.stored.T.tocsr())
        return by_column

    @property
    def _is_crowded(self) -> bool:
        return self.stored.nnz > SPARSE_SHARE * self.shape[0] * self.shape[1]

    def _filled(self) -> Streamed:
        """The same matrix as dense blocks, made one at a time."""

        def fill(rows: slice) -> Dense:
            return Dense(self.stored[rows].toarray() - self.shift)

        parts = strips(*self.shape, 2**22 // self.shape[1])
        return Streamed(
            RowBlocks(tuple(Block(p.stop - p.start, partial(fill, p)) for p in parts), self.shape[1])
        )

    def columns(self, which: Columns) -> np.ndarray:
        return self._by_column[which].toarray().T - self.shift[which]

    def points(self) -> Matrix:
        return self.stored

    def dot(self, right: np.ndarray) -> np.ndarray:
        return self.stored @ right - self.shift @ right

    def cross(self, left: np.ndarray, among: Columns = ALL) -> np.ndarray:
        part = self._by_column if among is ALL else self._by_column[among]
        shifts = np.outer(left.sum(axis=0), self.shift[among])
        return np.subtract((part @ left).T, shifts, out=shifts)

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        if self._is_crowded:
            return self._filled().gram(weights)
        weights = np.ones(self.shape[0]) if weights is None else weights
        gram = (self._by_column @ self.stored.multiply(weights[:, None]).tocsr()).toarray()
        half = np.outer(self._by_column @ weights - weights.sum() / 2 * self.shift, self.shift)
        return gram - half - half.T

    def row_gram(self) -> np.ndarray:
        if self._is_crowded:
            return self._filled().row_gram()
        half = self.stored @ self.shift - self.shift @ self.shift / 2
        return (self.stored @ self._by_column).toarray() - half - half[:, None]

    def column_squares(self, weights: np.ndarray | None = None) -> np.ndarray:
        weights = np.ones(self.shape[0]) if weights is None else weights
        linear = weights.sum() * self.shift - 2 * (self._by_column @ weights)
        return self._by_column.power(2) @ weights + self.shift * linear

    def column_fourths(self) -> np.ndarray:
        at_zero, columns = self.shift**4, self.stored.indices
        changes = np.square(np.square(self.stored.data - self.shift[columns])) - at_zero[columns]
        return self.shape[0] * at_zero + np.bincount(columns, changes, self.shape[1])

    def class_sums(self, codes: np.ndarray, classes: int) -> np.ndarray:
        members = (codes == code for code in range(classes))
        return np.stack([self.stored[rows].sum(axis=0) - rows.sum() * self.shift for rows in members])

    def row_squares(self) -> np.ndarray:
        return self.stored.power(2).sum(axis=1) - 2 * (self.stored @ self.shift) + self.shift @ self.shift

    def residual_squares(self, chosen: Columns, coefficients: np.ndarray) -> np.ndarray:
        return _residual_squares(self, chosen, coefficients)


@dataclass(frozen=True)
class Streamed:
    """Blocks that read as `Dense` or `Sparse`. Each product is one pass."""

    blocks: RowBlocks

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.shape

    def columns(self, which: Columns) -> np.ndarray:
        return self._stack("columns", which=which)

    def points(self) -> Matrix:
        first = self.blocks.blocks[0].read().points()
        row_bytes = (12 if is_sparse(first) else 8) * first.size / first.shape[0]
        require_memory(2 * row_bytes * self.shape[0], "comparing the rows")  # the blocks, and their join
        hold(points := self.blocks.then(operator.methodcaller("points")).load())
        return points

    def dot(self, right: np.ndarray) -> np.ndarray:
        return self._stack("dot", right=right)

    def cross(self, left: np.ndarray, among: Columns = ALL) -> np.ndarray:
        return self._sum("cross", left, among=among)

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        return self._sum("gram", weights)

    def row_gram(self) -> np.ndarray:
        gram, done = np.empty((self.shape[0],) * 2), 0
        for rows in self._dense_rows():
            gram[:, done : done + len(rows)] = self.dot(rows.T)
            done += len(rows)
        return gram

    def column_squares(self, weights: np.ndarray | None = None) -> np.ndarray:
        return self._sum("column_squares", weights)

    def column_fourths(self) -> np.ndarray:
        return reduce(operator.iadd, self.blocks.map(operator.methodcaller("column_fourths")))

    def class_sums(self, codes: np.ndarray, classes: int) -> np.ndarray:
        return self._sum("class_sums", codes, classes=classes)

    def row_squares(self) -> np.ndarray:
        return self._stack("row_squares")

    def residual_squares(self, chosen: Columns, coefficients: np.ndarray) -> np.ndarray:
        return self._stack("residual_squares", chosen=chosen, coefficients=coefficients)

    def _dense_rows(self) -> Iterator[np.ndarray]:
        for block in (each.read() for each in self.blocks.blocks):
            yield from block._filled()._dense_rows() if isinstance(block, Sparse) else [block.columns(ALL)]

    def _sum(self, product: str, per_row: np.ndarray | None, **shared: Any) -> np.ndarray:
        return reduce(operator.iadd, self.blocks.map(partial(_of_block, product, shared), per_row))

    def _stack(self, product: str, **shared: Any) -> np.ndarray:
        parts = self.blocks.map(partial(_of_block, product, shared))
        return np.concatenate(
            [np.require(part, requirements="O") for part in parts]
        )  # a view keeps its block


@dataclass(frozen=True)
class Adjusted:
    """The matrix `x` − `left` @ `right`, which stays sparse or on disk."""

    x: Scaled
    left: np.ndarray
    right: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.shape

    def columns(self, which: Columns) -> np.ndarray:
        return self.x.columns(which) - self.left @ self.right[:, which]

    def points(self) -> Matrix:
        require_memory(24 * self.shape[0] * self.shape[1], "comparing the adjusted rows")
        return self.columns(ALL)

    def dot(self, right: np.ndarray) -> np.ndarray:
        return self.x.dot(right) - self.left @ (self.right @ right)

    def cross(self, left: np.ndarray, among: Columns = ALL) -> np.ndarray:
        return self.x.cross(left, among) - left.T @ self.left @ self.right[:, among]

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        half = self.right.T @ self._half_cross(weights)
        return self.x.gram(weights) - half - half.T

    def row_gram(self) -> np.ndarray:
        half = self._half_dot() @ self.left.T
        return self.x.row_gram() - half - half.T

    def column_squares(self, weights: np.ndarray | None = None) -> np.ndarray:
        squares = self.x.column_squares(weights) - 2 * dot_columns(self.right, self._half_cross(weights))
        return np.maximum(squares, 0)

    def column_fourths(self) -> np.ndarray:
        n, d = self.shape
        return np.concatenate(
            [Dense(self.columns(part)).column_fourths() for part in strips(d, n, 2**21 // n)]
        )

    def class_sums(self, codes: np.ndarray, classes: int) -> np.ndarray:
        return self.x.class_sums(codes, classes) - Dense(self.left).class_sums(codes, classes) @ self.right

    def row_squares(self) -> np.ndarray:
        return np.maximum(self.x.row_squares() - 2 * np.einsum("ij,ij->i", self._half_dot(), self.left), 0)

    def residual_squares(self, chosen: Columns, coefficients: np.ndarray) -> np.ndarray:
        return _residual_squares(self, chosen, coefficients)

    def _half_cross(self, weights: np.ndarray | None) -> np.ndarray:
        weighted = weigh(self.left, weights)
        return self.x.cross(weighted) - weighted.T @ self.left @ self.right / 2

    def _half_dot(self) -> np.ndarray:
        return self.x.dot(self.right.T) - self.left @ (self.right @ self.right.T) / 2


Scaled = Dense | Sparse | Streamed | Adjusted


def held(x: Scaled) -> Scaled:
    """The same matrix, with what it keeps in memory counted against the budget."""
    hold(x.x if isinstance(x, Dense) else x.stored if isinstance(x, Sparse) else None)
    return x


def centered(x: Matrix) -> Dense | Sparse:
    """A matrix in memory, less its mean."""
    return Sparse(x, x.mean(axis=0)) if is_sparse(x) else Dense(x - x.mean(axis=0))


def adjusted(x: Scaled, basis: np.ndarray) -> Scaled:
    """What is left of `x` outside the orthonormal columns `basis`. A dense matrix is changed in place."""
    if not basis.size:
        return x
    loadings = x.cross(basis)
    if not isinstance(x, Dense):
        return Adjusted(x, basis, loadings)
    for rows in strips(*x.shape, 2**19 // x.shape[1]):
        x.x[rows] -= basis[rows] @ loadings
    return x


def _residual_squares(x: Scaled, chosen: Columns, coefficients: np.ndarray) -> np.ndarray:
    # The fit lies in the row space of the coefficients: measure inside it, and add what lies outside.
    basis, inside = np.linalg.qr(coefficients.T)
    projected = x.dot(basis)
    outside = np.maximum(x.row_squares() - squared_rows(projected), 0)
    return outside + squared_rows(projected - x.columns(chosen) @ inside.T)


def _of_block(product: str, shared: dict[str, Any], block: Scaled, *per_row: Any) -> np.ndarray:
    return getattr(block, product)(*per_row, **shared)


def scale(x: Matrix, scaling: Scaling, spread: np.ndarray) -> Scaled:
    """Apply `scaling` without changing how x is held. `spread` is each column's standard deviation."""
    if isinstance(x, RowBlocks):
        return Streamed(x.then(partial(scale, scaling=scaling, spread=spread)))
    if not is_sparse(x):
        return Dense(scaling.apply(x))
    from scipy import sparse

    # An offset above the spread would cancel digits later. Such a column is mostly full: centre it now.
    now = np.where(np.abs(scaling.offset) > spread, scaling.offset, 0)
    stored = sparse.csr_array(x, dtype=np.float64)
    if now.any():
        stored = stored - sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(now[None])
    stored = stored @ sparse.diags_array(scaling.factor)
    if scaling.unit_rows:
        lengths = np.sqrt(stored.power(2).sum(axis=1))
        stored = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ stored
    return Sparse(stored.tocsr(), (scaling.offset - now) * scaling.factor)
