"""Monte Carlo estimates of the random teacher's expected cost, for the targets that are only bounded."""

from collections import defaultdict
from math import inf, sqrt
from random import Random
from statistics import NormalDist, fmean, stdev

import numpy as np

from teachdim.core.display import Json
from teachdim.games.counterexamples import TargetCounterexamples
from teachdim.games.game import TeachingGame
from teachdim.games.strategy import BoundsByTarget
from teachdim.runtime.budget import get_budget
from teachdim.solvers.bitset import count_bits_along_axis
from teachdim.solvers.integer_bitset import to_boolean_array, to_words

_SAMPLE_SIZES = (30, 100, 300, 1_000, 3_000, 10_000)
_MAX_COMPARED_TIED_ROWS = 8
_CONFIDENCE = 0.95


def estimate_costs(
    game: TeachingGame, bounds_by_target: BoundsByTarget, seed: int, estimates: dict[int, Json]
) -> None:
    """Write an estimate for each unsolved target to ``estimates``, and refine it until the budget expires."""
    get_budget().raise_if_expired()
    targets = [target for target, bounds in bounds_by_target.items() if not bounds.is_solved]
    targets.sort(
        key=lambda target: (bounds_by_target[target].upper, bounds_by_target[target].lower), reverse=True
    )
    lengths: dict[int, list[float]] = defaultdict(list)
    tied_targets = set()
    for sample_size in _SAMPLE_SIZES:
        for target in targets:
            bounds = bounds_by_target[target]
            examples = TargetCounterexamples(game, target)
            rng = Random(f"{seed} {target} {sample_size}")
            while len(lengths[target]) < sample_size and bounds.lower < inf:
                length, has_tie = _simulate_play(examples, rng)
                if has_tie:
                    tied_targets.add(target)
                lengths[target].append(length)
                if length == inf:
                    bounds.lower = inf
            if bounds.lower < inf:
                estimates[target] = _summarize_lengths(lengths[target]) | {"ties": target in tied_targets}


def _simulate_play(examples: TargetCounterexamples, rng: Random) -> tuple[float, bool]:
    """Return the length of one play, and whether it broke a tie. A query with no answer makes it infinite."""
    budget = get_budget()
    game = examples.game
    version_space = game.all_rows
    preferred_rows = game.get_initial_rows(examples.target)
    length = 0
    has_tie = False
    while wrong_queries := preferred_rows & ~(1 << examples.target):
        budget.raise_if_expired()
        if wrong_queries & examples.unanswerable_queries:
            return inf, has_tie
        has_tie |= wrong_queries.bit_count() > 1
        query = _select_least_informative_query(examples, version_space, wrong_queries, rng)
        version_space &= game.get_consistent_rows(examples.target, examples.sample_column(query, rng))
        preferred_rows = game.update_learner(version_space, query)
        length += 1
    return length, has_tie


def _select_least_informative_query(
    examples: TargetCounterexamples, version_space: int, queries: int, rng: Random
) -> int:
    """Return, from a sample of ``queries``, the one whose answers eliminate the fewest rows on average."""
    if queries.bit_count() == 1:
        return queries.bit_length() - 1
    game = examples.game
    rows = np.flatnonzero(to_boolean_array(queries, queries.bit_length()))
    sample = rows[rng.sample(range(len(rows)), min(len(rows), _MAX_COMPARED_TIED_ROWS))]
    eliminated_rows = examples.arrays.eliminated_rows & to_words(version_space, game.word_count)
    weights = examples.get_answer_mask(sample).T * game.rules.relative_weights[examples.columns]
    mean_eliminated = weights @ count_bits_along_axis(eliminated_rows) / weights.sum(axis=1)
    return sample.item(mean_eliminated.argmin())


def _summarize_lengths(lengths: list[float]) -> Json:
    mean = fmean(lengths)
    margin = NormalDist().inv_cdf((1 + _CONFIDENCE) / 2) * stdev(lengths) / sqrt(len(lengths))
    interval = [mean - margin, mean + margin]
    return {"mean": mean, "interval": interval, "confidence": _CONFIDENCE, "plays": len(lengths)}
