"""When a matrix stays on disk, and how many rows a block of it holds."""

from featsel.compute.memory import fits_in_memory, memory_budget, memory_limit

_BLOCK_BYTES = 16 * 2**20  # from 32 MiB up, the allocator maps fresh pages for every temporary array
_BLOCKS_IN_BUDGET = 8


def rows_per_block(row_bytes: float) -> int:
    """Solvers hold a few float64 copies of a block, so it is a small share of the budget."""
    size = min(_BLOCK_BYTES, memory_budget() // _BLOCKS_IN_BUDGET) if memory_limit.get() else _BLOCK_BYTES
    return max(1, int(size / max(row_bytes, 1)))


def fits_with_copy(stored_bytes: float, values: float) -> bool:
    """Whether there is room for a matrix and for the float64 copy that scaling makes."""
    return fits_in_memory(stored_bytes + 8 * values)
