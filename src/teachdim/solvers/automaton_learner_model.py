"""A simulation of how L* and KV process a counterexample, by partition refinement on the target's states.

A learner distinguishes states only by the suffixes that it has queried, so its knowledge is a partition of
the target's states, with a representative per discovered block. Both learners find a suffix by the binary
search of Rivest and Schapire (1993). L* (Angluin, 1987) then refines every block by the full output on that
suffix, and KV (Kearns and Vazirani, 1994) refines one block by the last output. Both reuse a counterexample
until it no longer is one, so one word can reveal many states. Ties are broken as in AALpy.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, to_unsigned

NONE = -1
# The rows of a learner state, an int64 array of shape [6, target state].
#: The first state of each state's block.
BLOCK = 0
#: The discovered state that represents each state's block, or NONE.
REPRESENTATIVE = 1
#: The discovered states, in order of discovery.
DISCOVERED = 2
#: Column 0 holds the number of discovered states.
DISCOVERED_COUNT = 3
#: Scratch for `_refine_partition`: a linked list of the parts of each block, and each state's last output.
_NEXT_PART = 4
_LAST_OUTPUT = 5


class TransitionTables(NamedTuple):
    """A machine that starts in state 0. The state is the last index, so that a step is a single load."""

    successor: Array  # [letter, state]
    output: Array  # [letter, state]: unless it is a Mealy machine, the label of the next state


class LearningTarget(NamedTuple):
    """The `TransitionTables` of a minimal machine, with its kind and the learning algorithm."""

    successor: Array
    output: Array
    label: Array  # [state]: all 0 in a Mealy machine
    is_mealy: bool
    is_kv: bool


def create_learner_state(target: LearningTarget, blocks: list[int]) -> Array:
    """Return a learner state with the partition ``blocks``, closed under transitions from state 0."""
    learner_state = np.zeros((6, len(blocks)), np.int64)
    _, first_states, block_indices = np.unique(blocks, return_index=True, return_inverse=True)
    learner_state[BLOCK] = first_states[block_indices]
    learner_state[REPRESENTATIVE] = NONE
    _close_under_transitions(target, learner_state, 0, len(blocks))
    return learner_state


def build_hypothesis(target: LearningTarget, learner_state: Array) -> TransitionTables:
    """Return the learner's hypothesis, indexed like the target. Only discovered states are reachable."""
    successor = learner_state[REPRESENTATIVE][target.successor]
    return TransitionTables(
        successor=successor, output=target.output if target.is_mealy else target.label[successor]
    )


@inline
def get_entry(table: Array, row: int, state: int) -> int:
    """Return ``table[row, state]``, without the tests for a negative index."""
    return table[to_unsigned(row), to_unsigned(state)]


@kernel
def _close_under_transitions(
    target: LearningTarget, learner_state: Array, new_state: int, unrepresented_count: int
) -> None:
    """Discover ``new_state`` unless it is NONE, and then a representative of each reachable block.

    ``unrepresented_count`` states have just lost their representative. Once they all have one again, only
    the transitions of the new states can reach a block that has none.
    """
    first_new_index = learner_state[DISCOVERED_COUNT, 0]
    if new_state != NONE:
        unrepresented_count -= _add_representative(learner_state, new_state)
    index = 0 if unrepresented_count else first_new_index
    while index < learner_state[DISCOVERED_COUNT, 0]:
        for letter in range(len(target.successor)):
            state = get_entry(target.successor, letter, learner_state[DISCOVERED, index])
            if get_entry(learner_state, REPRESENTATIVE, state) == NONE:
                _add_representative(learner_state, state)
        index += 1


@inline
def _add_representative(learner_state: Array, new_state: int) -> int:
    """Return the size of the block of ``new_state``."""
    learner_state[DISCOVERED, learner_state[DISCOVERED_COUNT, 0]] = new_state
    learner_state[DISCOVERED_COUNT, 0] += 1
    block = learner_state[BLOCK, new_state]
    size = 0
    for state in range(learner_state.shape[1]):
        is_member = learner_state[BLOCK, state] == block
        learner_state[REPRESENTATIVE, state] = (
            new_state if is_member else learner_state[REPRESENTATIVE, state]
        )
        size += is_member
    return size


@kernel
def process_counterexample(target: LearningTarget, learner_state: Array, word: Array, trace: Array) -> int:
    """Update ``learner_state`` (in/out) until ``word`` is no counterexample, and return the work done.

    ``trace`` (scratch, [len(word) + 1], starting with 0) holds the hypothesis's states along the word.
    """
    last_index = len(word) - 1
    penultimate_state = _follow_word(target, 0, word[:last_index])
    target_output = target.output[word[last_index], penultimate_state]
    work = 0
    while True:
        state = 0
        for index in range(len(word)):
            state = get_entry(learner_state, REPRESENTATIVE, get_entry(target.successor, word[index], state))
            trace[index + 1] = state
        hypothesis_output = (
            target.output[word[last_index], trace[last_index]] if target.is_mealy else target.label[state]
        )
        if hypothesis_output == target_output:
            return work
        # KV uses its first counterexample unsplit, as the access sequence of a new state.
        if target.is_kv and learner_state[DISCOVERED_COUNT, 0] == 1:
            split_index = last_index if target.is_mealy else len(word)
            new_state = _follow_word(target, 0, word[:split_index])
        else:
            split_index = _find_breakpoint(target, word, trace, target_output)
            new_state = target.successor[word[split_index - 1], trace[split_index - 1]]
        suffix = word[split_index:]
        query_count, unrepresented_count = _refine_partition(
            target, learner_state, suffix, trace[split_index]
        )
        _close_under_transitions(
            target, learner_state, new_state if target.is_kv else NONE, unrepresented_count
        )
        work += (
            6 * len(word) + query_count * len(suffix) * (1 if target.is_kv else 3) + 2 * target.successor.size
        )


@inline
def _find_breakpoint(target: LearningTarget, word: Array, trace: Array, target_output: int) -> int:
    """Return an index at which replacing the prefix by its access sequence changes the last output."""
    low = 1
    high = len(word) - 2
    while low <= high:
        middle = (low + high) >> 1
        if _compute_last_output(target, trace[middle], word[middle:]) == target_output:
            low = middle + 1
        else:
            high = middle - 1
    return low


@inline
def _follow_word(target: LearningTarget, state: int, word: Array) -> int:
    for index in range(len(word)):
        state = get_entry(target.successor, word[index], state)
    return state


@inline
def _compute_last_output(target: LearningTarget, state: int, suffix: Array) -> int:
    """Return the last output of the target on ``suffix`` from ``state``."""
    if len(suffix) == 0:
        return target.label[state]
    return get_entry(target.output, suffix[-1], _follow_word(target, state, suffix[:-1]))


@inline
def _has_equal_outputs(target: LearningTarget, state: int, other: int, suffix: Array) -> bool:
    """Return whether two states agree in all outputs on ``suffix``."""
    for index in range(len(suffix)):
        letter = suffix[index]
        if state == other or get_entry(target.output, letter, state) != get_entry(
            target.output, letter, other
        ):
            return state == other
        state = get_entry(target.successor, letter, state)
        other = get_entry(target.successor, letter, other)
    return True


@inline
def _refine_partition(
    target: LearningTarget, learner_state: Array, suffix: Array, representative: int
) -> tuple[int, int]:
    """Refine the block of ``representative`` by the last output (KV), or every block by all outputs (L*).

    Return the number of queries, and the number of states that lose their representative.
    """
    query_count = 0
    for state in range(learner_state.shape[1]):
        if target.is_kv and learner_state[REPRESENTATIVE, state] != representative:
            continue
        if target.is_kv:
            learner_state[_LAST_OUTPUT, state] = _compute_last_output(target, state, suffix)
        part = learner_state[BLOCK, state]
        learner_state[_NEXT_PART, state] = NONE
        while part != state and not (
            learner_state[_LAST_OUTPUT, state] == learner_state[_LAST_OUTPUT, part]
            if target.is_kv
            else _has_equal_outputs(target, state, part, suffix)
        ):
            if learner_state[_NEXT_PART, part] == NONE:
                learner_state[_NEXT_PART, part] = state
            part = learner_state[_NEXT_PART, part]
        learner_state[BLOCK, state] = part
        query_count += 1
    unrepresented_count = 0
    for state in range(learner_state.shape[1]):
        old_representative = learner_state[REPRESENTATIVE, state]
        is_affected = old_representative == representative if target.is_kv else old_representative != NONE
        if is_affected and learner_state[BLOCK, state] != learner_state[BLOCK, old_representative]:
            learner_state[REPRESENTATIVE, state] = NONE
            unrepresented_count += 1
    return query_count, unrepresented_count
