"""A direct-mapped transposition table for kernels, in which a new state replaces the one in its slot.

The table is an int64 array ``[slot, word]``, initially zero, whose slot count is a power of two. An entry
holds an epoch, a tag, the caller's values from `FIRST_VALUE` on, and last the key. A state is identified by
its key (a bitset) and its tag (an integer). Epochs are positive, and a new epoch invalidates every entry.
"""

from teachdim.runtime.jit import inline
from teachdim.runtime.primitives import Array, copy_array, hash_words, is_equal_array

_EPOCH = 0
_TAG = 1
FIRST_VALUE = 2


def compute_table_shape(
    *, max_slots: int, max_bytes: int, value_words: int, key_words: int
) -> tuple[int, int]:
    """Return the shape of the largest table within both limits. It has at least one slot."""
    entry_words = FIRST_VALUE + value_words + key_words
    slot_count = max(1, min(max_slots, max_bytes // (8 * entry_words)))
    return 1 << slot_count.bit_length() - 1, entry_words


@inline
def find_slot(table: Array, key: Array, tag: int) -> int:
    return hash_words(key, tag) & len(table) - 1


@inline
def has_state(entry: Array, key: Array, tag: int, epoch: int) -> bool:
    """Return whether ``entry`` was stored for this state in this epoch."""
    return (
        entry[_EPOCH] == epoch and entry[_TAG] == tag and is_equal_array(key, entry[len(entry) - len(key) :])
    )


@inline
def store_state(entry: Array, key: Array, tag: int, epoch: int) -> None:
    """Assign ``entry`` to this state. The caller must initialize the values."""
    entry[_EPOCH] = epoch
    entry[_TAG] = tag
    copy_array(key, entry[len(entry) - len(key) :])
