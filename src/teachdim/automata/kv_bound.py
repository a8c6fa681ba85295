"""A lower bound on the number of counterexamples that teach a Mealy machine to KV.

KV distinguishes two states only by the last output on a suffix of a counterexample. So for each pair of
states, some counterexample must end in a letter on which the two differ after some word. The first
counterexample can separate fewer pairs, since a one-state hypothesis must predict all its earlier outputs.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from teachdim.automata.machine import Machine, assign_ids, compute_partition
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver

#: The bound considers the pairs among this many states.
_MAX_PAIRED_STATES = 300
#: If the first word's product automaton is larger, that word is treated like the others.
_MAX_PRODUCT_TRANSITIONS = 20_000


def compute_last_letter_bound(machine: Machine) -> int:
    """Return 1 plus a minimum hitting set of the pairs that the first word cannot separate.

    ``machine`` is minimal, and has at least two states.
    """
    first, second = np.triu_indices(min(len(machine.states), _MAX_PAIRED_STATES), 1)
    partitions = [compute_partition(machine.successors, row) for row in zip(*machine.outputs, strict=True)]
    blocks = np.transpose(partitions)
    sets, set_indices = np.unique(blocks[first] != blocks[second], axis=0, return_inverse=True)
    min_size = len(machine.inputs)
    for partition in map(np.array, _iter_first_word_partitions(machine, partitions)):
        solver = TeachingSetSolver.from_sets(
            sets[np.unique(set_indices[partition[first] == partition[second]])]
        )
        solver.solve_targets(np.array([0]), cutoff=min_size)
        min_size = min(min_size, solver.get_bounds(0).lower)
    return 1 + min_size


def _iter_first_word_partitions(machine: Machine, partitions: list[list[int]]) -> Iterator[list[int]]:
    """Yield, for each last letter, the partition by the suffixes of all possible first counterexamples.

    Such a word is a path of transitions with the outputs of state 0, and then one with another output. A
    suffix starts at any state of a path. ``partitions`` are those by all words with each last letter.
    """
    state_count = len(machine.states)
    letters = range(len(machine.inputs))
    is_predicted = [
        [row[letter] == machine.outputs[0][letter] for letter in letters] for row in machine.outputs
    ]
    path_states = [0]
    for state in path_states:
        reached = {machine.successors[state][letter] for letter in letters if is_predicted[state][letter]}
        path_states += reached.difference(path_states)
    if len(path_states) * state_count * len(letters) > _MAX_PRODUCT_TRANSITIONS:
        yield from partitions
        return
    pairs = {pair: index for index, pair in enumerate(product(path_states, range(state_count)))}
    successors = [
        [
            pairs[machine.successors[path_state][letter], machine.successors[state][letter]]
            for letter in letters
            if is_predicted[path_state][letter]
        ]
        for path_state, state in pairs
    ]
    for letter in letters:
        outputs = [
            () if is_predicted[path_state][letter] else (machine.outputs[state][letter],)
            for path_state, state in pairs
        ]
        blocks = compute_partition(successors, outputs)
        yield assign_ids(tuple(blocks[state::state_count]) for state in range(state_count))
