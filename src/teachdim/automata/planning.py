"""Searching for a short sequence of counterexamples.

For L* and KV this is an iterated greedy search (Ruiz and Stützle, 2007) on a simulation of the learner. Each
word is annealed to reveal as many states as possible. Each iteration keeps a prefix of the incumbent plan and
reconstructs the rest.

L# has no simulation. It revises its hypothesis until no stored word refutes it, so a word that reveals many
states to KV or L* also suits L#. Such words are evaluated in trial runs of L# itself.
"""

import logging
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from random import Random
from typing import NamedTuple

import numpy as np

from teachdim.automata.learning import (
    LearnerFailedError,
    LearnerRun,
    ProductAutomaton,
    Teacher,
    create_replay_teacher,
    run_learner,
)
from teachdim.automata.machine import Machine, Word, assign_ids
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.primitives import Array
from teachdim.solvers.automaton_learner_model import (
    DISCOVERED_COUNT,
    LearningTarget,
    TransitionTables,
    build_hypothesis,
    create_learner_state,
)
from teachdim.solvers.counterexample_search import WordSearchOptions, search_counterexample

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class PlanningSettings:
    """Tuning constants of the planners. Work is counted in table lookups, at ``effort=1``."""

    #: The total work for L* and KV, per transition of the target, and its maximum.
    work_per_transition: int = 12_000_000
    max_work: int = 3_000_000_000
    #: The work per word starts small, so that a short plan is found early, and grows with the work done.
    initial_word_work: int = 2_000_000
    word_work_per_state_and_transition: int = 2_000
    #: The revisions per iteration. It is fixed, so that results do not depend on the thread count.
    batch_size: int = 2
    #: The number of L# trials is this over the squared transition count, to which their time is proportional.
    trial_work: int = 400_000
    max_trials: int = 24
    trial_word_work_per_transition: int = 20_000
    #: The values of L#'s node counter with which a run must be reproducible.
    node_id_offsets: tuple[int, ...] = (13, 70)


_SETTINGS = PlanningSettings()


def encode_target(machine: Machine, output_ids: dict[Hashable, int], *, is_kv: bool) -> LearningTarget:
    """Convert a machine to arrays, and add its outputs to ``output_ids``."""
    is_mealy = machine.kind == "mealy"
    labels = [0] * len(machine.states) if is_mealy else assign_ids(machine.outputs, output_ids)
    successor, output = _encode_transitions(machine, output_ids)
    return LearningTarget(
        successor=successor, output=output, label=np.array(labels), is_mealy=is_mealy, is_kv=is_kv
    )


def _encode_transitions(machine: Machine, output_ids: dict[Hashable, int]) -> TransitionTables:
    outputs = [assign_ids(row, output_ids) for row in machine.transition_outputs]
    return TransitionTables(
        successor=np.transpose(machine.successors).copy(), output=np.transpose(outputs).copy()
    )


class _Plan(NamedTuple):
    words: tuple[Word, ...]
    #: The learner state before each word, and after the last.
    learner_states: tuple[Array, ...]

    @property
    def is_complete(self) -> bool:
        final_state = self.learner_states[-1]
        return bool(final_state[DISCOVERED_COUNT, 0] == final_state.shape[1])

    @property
    def sort_key(self) -> tuple[bool, int, int]:
        """Lower is better. At equal length, prefer more discovered states before the last word."""
        discovered_count = self.learner_states[-2][DISCOVERED_COUNT, 0] if self.words else 0
        return not self.is_complete, len(self.words), -discovered_count


class _TrialCutoffError(Exception):
    """Ends a trial of L# that needs more counterexamples than the incumbent."""


def iter_improving_plans(
    machine: Machine, learner: str, effort: float, seed: int
) -> Iterator[tuple[Word, ...]]:
    """Yield plans of decreasing length that teach a minimal machine to ``"lstar"`` or ``"kv"``."""
    budget = get_budget()
    state_count = len(machine.states)
    target = encode_target(machine, {}, is_kv=learner == "kv")
    initial_blocks = [0] * state_count if target.is_kv else assign_ids(machine.outputs)
    transition_count = target.successor.size
    work_limit = effort * min(_SETTINGS.max_work, _SETTINGS.work_per_transition * transition_count)
    max_word_work = (
        effort**0.5 * _SETTINGS.word_work_per_state_and_transition * (state_count * transition_count)
    )
    incumbent = _Plan(words=(), learner_states=(create_learner_state(target, initial_blocks),))
    min_length = state_count
    work = 0
    rng = Random(seed)
    while work < work_limit and min_length > 1:
        budget.report_progress("planning counterexamples", work, int(work_limit))
        scheduled_work = max(_SETTINGS.initial_word_work, min(work / 10, max_word_work))
        word_work = int(min(work_limit / 40, scheduled_work))
        seeds = [rng.getrandbits(62) for _ in range(_SETTINGS.batch_size)]
        for plan, plan_work in map_parallel(partial(_revise_plan, target, incumbent, word_work), seeds):
            incumbent = min(plan, incumbent, key=lambda candidate: candidate.sort_key)
            work += plan_work
        if len(incumbent.words) < min_length:
            min_length = len(incumbent.words)
            logger.debug("%s: plan of %d words after work %d of %d", learner, min_length, work, work_limit)
            yield incumbent.words


def _revise_plan(target: LearningTarget, incumbent: _Plan, word_work: int, seed: int) -> tuple[_Plan, int]:
    """Extend a random prefix of ``incumbent``, to at most its length. Return the plan and the work done."""
    budget = get_budget()
    rng = Random(seed)
    prefix_length = rng.randrange(max(1, len(incumbent.words) - 1))
    plan = _Plan(
        words=incumbent.words[:prefix_length], learner_states=incumbent.learner_states[: prefix_length + 1]
    )
    work = 1
    max_length = min(max(32, 3 * len(target.label)), 300)
    while not plan.is_complete and not (incumbent.is_complete and len(plan.words) == len(incumbent.words)):
        round_index = len(plan.words)
        options = WordSearchOptions(
            start=_draw_initial_word(incumbent, round_index, rng),
            max_length=max_length,
            work_limit=word_work,
            seed=rng.getrandbits(62),
        )
        # Diversification: a word with a lower score may allow a shorter plan.
        if round_index == prefix_length and rng.random() < 0.5:
            options = options._replace(start=(), work_limit=word_work >> rng.choice([0, 0, 5, 10]))
        learner_state = plan.learner_states[-1]
        hypothesis = build_hypothesis(target, learner_state)
        word, next_state = search_counterexample(target, hypothesis, learner_state, options, budget.stop_flag)
        budget.raise_if_expired()
        plan = _Plan(words=(*plan.words, word), learner_states=(*plan.learner_states, next_state))
        work += options.work_limit
    return plan, work


def _draw_initial_word(incumbent: _Plan, round_index: int, rng: Random) -> Word:
    """Return the incumbent's word for this round or, less often, its next word or the empty word."""
    words = incumbent.words[round_index + rng.choice([0, 0, 0, 1]) :]
    return words[0] if words and rng.random() < 0.9 else ()


def iter_improving_lsharp_runs(machine: Machine, effort: float, seed: int) -> Iterator[LearnerRun]:
    """Yield runs of L# on a minimal machine, with decreasing numbers of counterexamples."""
    budget = get_budget()
    transition_count = len(machine.states) * len(machine.inputs)
    trial_count = ceil(effort * min(_SETTINGS.max_trials, _SETTINGS.trial_work / transition_count**2))
    node_id_offsets = _SETTINGS.node_id_offsets[: trial_count // 2]
    rng = Random(seed)
    incumbent: LearnerRun | None = None
    min_length = len(machine.states)
    for trial_index in range(trial_count):
        budget.report_progress("running trials of L#", trial_index, trial_count)
        prefix: tuple[Word, ...] = ()
        cutoff = len(machine.states)
        if incumbent:
            cutoff = len(incumbent.words)
            prefix = incumbent.words[: rng.randrange(max(1, cutoff - 1))]
        teacher = _create_annealing_teacher(machine, trial_index, cutoff, rng)
        try:
            run = run_learner(machine, "lsharp", create_replay_teacher(prefix, teacher))
        except _TrialCutoffError, LearnerFailedError:
            continue
        # At equal length, prefer the run with the larger last wrong hypothesis.
        if incumbent is None or (len(run.words), incumbent.sizes[-1:]) <= (cutoff, run.sizes[-1:]):
            incumbent = run
        if len(run.words) < min_length and _is_reproducible(machine, run, node_id_offsets):
            min_length = len(run.words)
            logger.debug("lsharp: %d words in trial %d of %d", min_length, trial_index + 1, trial_count)
            yield run


def _is_reproducible(machine: Machine, run: LearnerRun, node_id_offsets: tuple[int, ...]) -> bool:
    """Return whether the run's words also teach L# when its ties break differently."""
    teacher = create_replay_teacher(run.words)
    return all(
        run_learner(machine, "lsharp", teacher, offset).words == run.words for offset in node_id_offsets
    )


def _create_annealing_teacher(machine: Machine, trial_index: int, cutoff: int, rng: Random) -> Teacher:
    """Return a teacher that anneals each word as if KV or L* held the hypothesis, for ``cutoff`` rounds."""
    output_ids: dict[Hashable, int] = {}
    # On a Mealy machine the trials alternate between the two models.
    target = encode_target(machine, output_ids, is_kv=machine.kind != "mealy" or trial_index % 2 == 0)
    max_length = min(max(32, 2 * len(machine.states)), 150)
    work_limit = _SETTINGS.trial_word_work_per_transition * target.successor.size

    def choose_word(product: ProductAutomaton, round_index: int) -> Word:
        if round_index == cutoff:
            raise _TrialCutoffError
        budget = get_budget()
        options = WordSearchOptions(
            start=(), max_length=max_length, work_limit=work_limit, seed=rng.getrandbits(62)
        )
        blocks = assign_ids(zip(product.map_target_states(), target.label, strict=True))
        learner_state = create_learner_state(target, blocks)
        hypothesis = _encode_transitions(product.hypothesis, output_ids)
        word, _ = search_counterexample(target, hypothesis, learner_state, options, budget.stop_flag)
        budget.raise_if_expired()
        return word

    return choose_word
