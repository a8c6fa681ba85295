"""The exact expected cost of one target against the random teacher."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from math import lcm, prod
from operator import mul

from teachdim.checker.bitsets import list_members
from teachdim.checker.control import Poll, refute_unless
from teachdim.checker.lessons.preferences import ChoiceFunction

_MAX_TRANSITION_COUNT = 50_000_000

#: A version space, and the rows that the learner may choose in it.
type State = tuple[int, int]
#: Maps a query to the weight of each counterexample, keyed by the rows consistent with it.
type ResponseFunction = Callable[[int], dict[int, int]]


def compute_expected_cost(
    root: State,
    target: int,
    *,
    choose_rows: ChoiceFunction,
    get_responses: ResponseFunction,
    is_memoryless: bool,
    poll: Poll,
) -> Fraction:
    """Return the exact expected cost against the random teacher, by backward induction.

    A state costs the maximum over its queries, and a query 1 plus the weighted mean of its successors.
    Costs are integer multiples of 1 / ``scale``: a play divides by the total response weight of each of its
    queries, and repeats no query and no response. A memoryless learner ignores its current row.
    """
    get_responses = cache(get_responses)
    states, transitions = _enumerate_states(
        root, target, choose_rows, get_responses, poll, is_memoryless=is_memoryless
    )
    weights = {query: get_responses(query) for successors in transitions for query in successors}
    totals = {query: sum(weights[query].values()) for query in weights}
    max_depth = len({rows for query in weights for rows in weights[query]})
    scale = prod(total ** min(count, max_depth) for total, count in Counter(totals.values()).items())
    common_multiple = lcm(*totals.values())
    if common_multiple.bit_length() * max_depth < scale.bit_length():
        scale = common_multiple**max_depth
    costs = [0] * len(states)
    for index in sorted(range(len(states)), key=lambda index: states[index][0].bit_count()):
        for query, successors in transitions[index].items():
            poll()
            weighted_sum = sum(map(mul, map(costs.__getitem__, successors), weights[query].values()))
            costs[index] = max(costs[index], scale + weighted_sum // totals[query])
    return Fraction(costs[0], scale)


def _enumerate_states(
    root: State,
    target: int,
    choose_rows: ChoiceFunction,
    get_responses: ResponseFunction,
    poll: Poll,
    *,
    is_memoryless: bool,
) -> tuple[list[State], list[dict[int, list[int]]]]:
    """Return the reachable states and, for each state and wrong query, the indices of its successors."""
    states = [root]
    indices = {root: 0}

    def add_state(version_space: int, query: int) -> int:
        poll()
        state = (version_space, choose_rows(version_space, query))
        index = indices.setdefault(state, len(states))
        if index == len(states):
            states.append(state)
        return index

    add_memoryless_state = cache(partial(add_state, query=0))

    def add_successors(version_space: int, query: int) -> list[int]:
        poll()
        successors = map(version_space.__and__, get_responses(query))
        if is_memoryless:
            return list(map(add_memoryless_state, successors))
        return [add_state(successor, query) for successor in successors]

    transitions = []
    transition_count = 0
    for version_space, chosen_rows in states:
        wrong_queries = list_members(chosen_rows & ~(1 << target))
        transitions.append({query: add_successors(version_space, query) for query in wrong_queries})
        transition_count += sum(map(len, transitions[-1].values()))
        refute_unless(
            transition_count < _MAX_TRANSITION_COUNT,
            "the strategy lists no moves, and is too large to work out",
        )
    return states, transitions
