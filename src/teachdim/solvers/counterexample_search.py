"""Simulated annealing over words, for the counterexample that reveals the most states to L* or KV.

Each proposal mutates the current word, repairs it into a counterexample using shortest paths in the product
automaton, and scores it with `teachdim.solvers.automaton_learner_model`. The acceptance rule is that of
Kirkpatrick, Gelatt and Vecchi (1983), with a cubic cooling schedule.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, copy_array, draw_integer, is_flag_set
from teachdim.solvers.automaton_learner_model import (
    DISCOVERED_COUNT,
    LearningTarget,
    TransitionTables,
    get_entry,
    process_counterexample,
)

_UNSEEN = 0
_INFINITE_DISTANCE = 1 << 30
#: A word's score is this times the number of discovered states, minus its length.
_SCORE_PER_STATE = 1024
_INITIAL_TEMPERATURE = 100.0


class _AnnealingContext(NamedTuple):
    target: LearningTarget
    hypothesis: TransitionTables
    #: [hypothesis state, target state]: the distance to a wrong output, or _UNSEEN if unreachable.
    distance: Array
    rng: Array
    max_length: int


class WordSearchOptions(NamedTuple):
    """The parameters of the search for one word."""

    #: The initial word. It need not be a counterexample.
    start: Sequence[int]
    #: Mutations keep a word within this length, though its repair may add to it.
    max_length: int
    #: Approximately the number of table lookups. With 0 the start is only repaired.
    work_limit: int
    seed: int


def search_counterexample(
    target: LearningTarget,
    hypothesis: TransitionTables,
    learner_state: Array,
    options: WordSearchOptions,
    stop_flag: Array,
) -> tuple[tuple[int, ...], Array]:
    """Return a counterexample to a wrong hypothesis (empty if stopped), and the next learner state."""
    start, max_length, work_limit, seed = options
    state_count = len(target.label)
    distance = np.zeros((hypothesis.successor.shape[1], state_count), np.int64)
    context = _AnnealingContext(
        target=target, hypothesis=hypothesis, distance=distance, rng=np.array([seed]), max_length=max_length
    )
    _compute_distances(context, np.zeros((distance.size, 2), np.int32), stop_flag)
    words = np.zeros((5, max(max_length, len(start)) + 2 * state_count + 2), np.int64)
    words[0, : len(start)] = start
    updated_state = learner_state.copy()
    length = _anneal_word(context, learner_state, updated_state, words, len(start), work_limit, stop_flag)
    return tuple(words[3, :length].tolist()), updated_state


@kernel
def _compute_distances(context: _AnnealingContext, pairs: Array, stop_flag: Array) -> None:
    """Fill ``context.distance``: breadth-first search for the reachable pairs, then Bellman-Ford.

    ``pairs`` (scratch, [pair, 2]) is the queue.
    """
    target = context.target
    distance = context.distance
    distance[0, 0] = _INFINITE_DISTANCE
    pair_count = 1
    index = 0
    while index < pair_count:
        hypothesis_state = pairs[index, 0]
        state = pairs[index, 1]
        index += 1
        for letter in range(len(target.successor)):
            next_pair = _get_next_pair(context, hypothesis_state, state, letter)
            if distance[next_pair] == _UNSEEN and not (
                target.is_mealy and _has_wrong_output(context, hypothesis_state, state, letter)
            ):
                distance[next_pair] = _INFINITE_DISTANCE
                pairs[pair_count, 0], pairs[pair_count, 1] = next_pair
                pair_count += 1
    changed = True
    while changed and not is_flag_set(stop_flag):
        changed = False
        for index in range(pair_count - 1, -1, -1):
            hypothesis_state = pairs[index, 0]
            state = pairs[index, 1]
            for letter in range(len(target.successor)):
                new_distance = _get_distance_via(context, hypothesis_state, state, letter)
                if new_distance < distance[hypothesis_state, state]:
                    distance[hypothesis_state, state] = new_distance
                    changed = True


@kernel
def _anneal_word(
    context: _AnnealingContext,
    initial_state: Array,
    learner_state: Array,
    words: Array,
    draft_length: int,
    work_limit: int,
    stop_flag: Array,
) -> int:
    """Write the best word to ``words[3]`` and its result to ``learner_state`` (out). Return its length.

    ``words`` is [5, capacity]. Row 0 holds the initial draft (in), and the other rows are scratch.
    """
    draft = words[0]
    candidate = words[1]
    current = words[2]
    best = words[3]
    trace = words[4]
    length = 0
    best_length = 0
    work = 0
    score = -_INFINITE_DISTANCE
    best_score = -_INFINITE_DISTANCE
    while (work < work_limit or best_length == 0) and not is_flag_set(stop_flag):
        candidate_length = _repair_word(context, draft[:draft_length], candidate)
        work += 50 + 2 * draft_length
        if candidate_length:
            work += _evaluate_word(
                context.target, initial_state, learner_state, candidate[:candidate_length], trace
            )
            new_score = learner_state[DISCOVERED_COUNT, 0] * _SCORE_PER_STATE - candidate_length
            threshold = -np.log((draw_integer(context.rng, _INFINITE_DISTANCE) + 1) / _INFINITE_DISTANCE)
            cooling_factor = max(0.0, 1 - work / (work_limit + 1)) ** 3
            if new_score >= score - threshold * _INITIAL_TEMPERATURE * cooling_factor:
                copy_array(candidate[:candidate_length], current)
                score = new_score
                length = candidate_length
            if new_score > best_score:
                copy_array(candidate[:candidate_length], best)
                best_score = new_score
                best_length = candidate_length
        draft_length = _mutate_word(context, current[:length], draft)
    if best_length:
        _evaluate_word(context.target, initial_state, learner_state, best[:best_length], trace)
    return best_length


@subroutine
def _evaluate_word(
    target: LearningTarget, initial_state: Array, learner_state: Array, word: Array, trace: Array
) -> int:
    for row in range(DISCOVERED_COUNT + 1):  # the other rows are scratch
        for state in range(learner_state.shape[1]):
            learner_state[row, state] = initial_state[row, state]
    return process_counterexample(target, learner_state, word, trace)


@inline
def _mutate_word(context: _AnnealingContext, word: Array, draft: Array) -> int:
    """Write ``word`` to ``draft`` with a segment replaced by random letters or a copy. Return the length."""
    start = draw_integer(context.rng, len(word) + 1)
    truncates = draw_integer(context.rng, 16) == 0
    end = len(word) if truncates else min(len(word), start + _draw_small_length(context))
    source = draw_integer(context.rng, len(word))
    copies_segment = draw_integer(context.rng, 5) == 0
    inserted_count = (
        draw_integer(context.rng, len(word) - source + 1) if copies_segment else _draw_small_length(context)
    )
    inserted_count = max(0, min(inserted_count, context.max_length - len(word) + end - start))
    copy_array(word[:start], draft)
    for offset in range(inserted_count):
        draft[start + offset] = word[source + offset] if copies_segment else _draw_letter(context)
    copy_array(word[end:], draft[start + inserted_count :])
    return start + inserted_count + len(word) - end


@inline
def _repair_word(context: _AnnealingContext, draft: Array, word: Array) -> int:
    """Write a counterexample to ``word``, and return its length, or 0 if it exceeds the capacity.

    Letters of ``draft`` after which no counterexample exists are skipped. A shortest suffix is appended.
    """
    hypothesis_state = 0
    state = 0
    length = 0
    for index in range(len(word) - 1):
        if index < len(draft):
            letter = draft[index]
        else:
            letter = _draw_shortest_path_letter(context, hypothesis_state, state)
        word[length] = letter
        is_wrong = _has_wrong_output(context, hypothesis_state, state, letter)
        if is_wrong and index >= len(draft) - 1:
            return length + 1
        next_pair = _get_next_pair(context, hypothesis_state, state, letter)
        if not (is_wrong and context.target.is_mealy) and context.distance[next_pair] < _INFINITE_DISTANCE:
            hypothesis_state, state = next_pair
            length += 1
    return 0


@inline
def _draw_shortest_path_letter(context: _AnnealingContext, hypothesis_state: int, state: int) -> int:
    letter = _draw_letter(context)
    while (
        _get_distance_via(context, hypothesis_state, state, letter)
        > context.distance[hypothesis_state, state]
    ):
        letter = (letter + 1) % len(context.target.successor)
    return letter


@inline
def _get_distance_via(context: _AnnealingContext, hypothesis_state: int, state: int, letter: int) -> int:
    if _has_wrong_output(context, hypothesis_state, state, letter):
        return 1
    return context.distance[_get_next_pair(context, hypothesis_state, state, letter)] + 1


@inline
def _get_next_pair(
    context: _AnnealingContext, hypothesis_state: int, state: int, letter: int
) -> tuple[int, int]:
    return (
        get_entry(context.hypothesis.successor, letter, hypothesis_state),
        get_entry(context.target.successor, letter, state),
    )


@inline
def _has_wrong_output(context: _AnnealingContext, hypothesis_state: int, state: int, letter: int) -> bool:
    output = get_entry(context.hypothesis.output, letter, hypothesis_state)
    return output != get_entry(context.target.output, letter, state)


@inline
def _draw_small_length(context: _AnnealingContext) -> int:
    """Return a random integer below 8, most often 0 or 1."""
    return draw_integer(context.rng, 2 << draw_integer(context.rng, 3))


@inline
def _draw_letter(context: _AnnealingContext) -> int:
    return draw_integer(context.rng, len(context.target.successor))
