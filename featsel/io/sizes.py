"""When a matrix stays on disk, and how many rows a block of it holds."""

from featsel.compute.memory import fits_in_memory, memory_limit, strip_length

_BLOCK_BYTES = 16 * 2**20  # from 32 MiB up, the allocator maps fresh pages for every temporary array


def rows_per_block(row_bytes: float) -> int:
    """Solvers hold a few float64 copies of a block, so it is a small share of the budget."""
    if memory_limit.get() is None:  # asking what is free would cost every small file the import of psutil
        return max(1, int(_BLOCK_BYTES / max(row_bytes, 1)))
    return strip_length(2 * row_bytes, 2 * _BLOCK_BYTES)


def fits_with_copy(stored_bytes: float, values: float) -> bool:
    """Whether there is room for a matrix, for the float64 copy that scaling makes, and for work on that."""
    return fits_in_memory(stored_bytes + 12 * values)
