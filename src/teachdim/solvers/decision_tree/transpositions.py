"""An exact transposition table for sets of rows, which several threads can share.

A digest only selects the entry. A set of rows is stored as its size and the path of branches whose
intersection it is. A set of that size whose rows are on all those branches is the same set. The paths are in
ring buffers, so memory is bounded whatever the number of rows.

The table has shards, each with a lock and a ring buffer. No thread waits: if a shard is locked, a lookup
misses and a store is dropped.

Reference for the digests: Zobrist, *A New Hashing Method with Application for Game Playing*, 1970.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from teachdim.runtime.jit import inline, intrinsic
from teachdim.runtime.primitives import Array, to_unsigned
from teachdim.solvers.decision_tree.branches import BranchTable, TreeStack, is_on_branch

SHARD_COUNT = 256
#: The fields of a shard's state, which is padded to a cache line.
_LOCK = 0
_NEXT_OFFSET = 1  # the number of branches written so far
_WORDS_PER_CACHE_LINE = 8

#: The search defines ``depth``, ``beam_width`` and ``result``. The other fields identify the rows.
_ENTRY_DTYPE = np.dtype(
    [("path_offset", np.int64), ("depth", np.int64)]
    + [(name, np.int32) for name in ("path_length", "row_count", "digest", "beam_width", "result")],
    align=True,
)


class TranspositionTable(NamedTuple):
    """A direct-mapped hash table from sets of rows to search results."""

    entries: Array  # [digest modulo its length]: the length is a power of two, and at least `SHARD_COUNT`
    paths: Array  # [shard, offset modulo the length]: the ring buffers, whose length is a power of two
    shards: Array  # [shard, field]


def create_transposition_table(entry_count: int, branches_per_entry: int) -> TranspositionTable:
    """Return an empty table. Both arguments must be powers of two."""
    entry_count = max(entry_count, SHARD_COUNT)
    return TranspositionTable(
        entries=np.zeros(entry_count, _ENTRY_DTYPE),
        paths=np.zeros((SHARD_COUNT, entry_count // SHARD_COUNT * branches_per_entry), np.int32),
        shards=np.zeros((SHARD_COUNT, _WORDS_PER_CACHE_LINE), np.int64),
    )


def extend_transposition_table(table: TranspositionTable, entry_count: int) -> TranspositionTable:
    """Return a table of at least ``entry_count`` entries, a power of two, with the same contents."""
    factor = entry_count // len(table.entries)
    if factor <= 1:
        return table
    entries = table.entries.reshape(-1, SHARD_COUNT)
    is_overwritten = entries["path_offset"] < table.shards[:, _NEXT_OFFSET] - table.paths.shape[1]
    entries["row_count"][is_overwritten] = 0  # the longer buffer would make these appear valid
    # Tiling keeps every entry and path at an index that the longer mask selects. NumPy copies words much
    # faster than records.
    return table._replace(
        entries=np.tile(table.entries.view(np.int64), factor).view(_ENTRY_DTYPE),
        paths=np.tile(table.paths, factor),
    )


@intrinsic
def _try_lock(_: Any, state: Any) -> Any:
    """Set ``state[_LOCK]`` atomically, and return whether it was clear."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        previous = builder.atomic_rmw("xchg", data, context.get_constant(types.int64, 1), "acquire")
        return builder.icmp_signed("==", previous, previous.type(0))

    return types.boolean(state), generate_code


@intrinsic
def _release_lock(_: Any, state: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        builder.store_atomic(context.get_constant(types.int64, 0), data, "release", 8)
        return context.get_dummy_value()

    return types.none(state), generate_code


@inline
def store_entry(
    transpositions: TranspositionTable, stack: TreeStack, level: int, depth: int, beam_width: int, result: int
) -> None:
    """Store a result for the rows of ``level``."""
    frame = stack.frames[level]
    shard = transpositions.shards[frame.digest & SHARD_COUNT - 1]
    if not _try_lock(shard):
        return
    paths = transpositions.paths[frame.digest & SHARD_COUNT - 1]
    offset = shard[_NEXT_OFFSET]
    entry = transpositions.entries[frame.digest & len(transpositions.entries) - 1]
    entry.path_offset = offset
    entry.path_length = level
    entry.row_count = frame.row_count
    entry.digest = frame.digest >> 32
    entry.depth = depth
    entry.beam_width = beam_width
    entry.result = result
    for index in range(level):
        paths[to_unsigned(offset + index & len(paths) - 1)] = stack.path[index]
    shard[_NEXT_OFFSET] = offset + level
    _release_lock(shard)


@inline
def load_entry(table: BranchTable, transpositions: TranspositionTable, stack: TreeStack, level: int) -> bool:
    """Copy the result for the rows of ``level`` to the frame's ``stored_`` fields, if there is one."""
    frame = stack.frames[level]
    entry = transpositions.entries[frame.digest & len(transpositions.entries) - 1]
    shard = transpositions.shards[frame.digest & SHARD_COUNT - 1]
    # The digest is only a filter, so it needs no lock.
    if entry.digest != frame.digest >> 32 or not _try_lock(shard):
        return False
    paths = transpositions.paths[frame.digest & SHARD_COUNT - 1]
    is_valid = entry.row_count == frame.row_count and entry.path_offset >= shard[_NEXT_OFFSET] - len(paths)
    is_subset = 1
    for offset in range(entry.path_offset, entry.path_offset + entry.path_length * is_valid):
        branch = paths[to_unsigned(offset & len(paths) - 1)]
        index = stack.path_indices[to_unsigned(branch)]
        if index >= level or stack.path[to_unsigned(index)] != branch:  # the current path needs no check
            for row in stack.version_spaces[level, : frame.row_count]:
                is_subset &= is_on_branch(table, to_unsigned(row), branch)
    frame.stored_depth = entry.depth
    frame.stored_beam_width = entry.beam_width
    frame.stored_result = entry.result
    _release_lock(shard)
    return is_valid and is_subset == 1
