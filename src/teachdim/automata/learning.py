"""Running an AALpy learner, with its default settings, against a teacher that chooses the counterexamples.

A counterexample is a word whose last output is wrong. For a Mealy machine all its earlier outputs must be
correct, which AALpy's learners rely on.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from itertools import count
from operator import ne
from random import Random
from typing import Any, NamedTuple

from aalpy.base import Oracle
from aalpy.base.SUL import CacheSUL
from aalpy.learning_algs import run_KV, run_Lstar
from aalpy.SULs import AutomatonSUL

from teachdim.automata.lsharp import run_lsharp
from teachdim.automata.machine import Machine, Word
from teachdim.core.errors import InputError, Stopped
from teachdim.runtime.budget import POLL_SECONDS, get_budget

LEARNER_NAMES = {"lstar": "L*", "kv": "KV", "lsharp": "L#"}

#: A state of the hypothesis and one of the target.
StatePair = tuple[int, int]
_INITIAL_PAIR = (0, 0)
_MAX_RANDOM_WALK_LENGTH = 20


class ProductAutomaton:
    """The synchronous product of a hypothesis and the target, which agree on the empty word."""

    def __init__(self, hypothesis: Machine, target: Machine) -> None:
        self.hypothesis = hypothesis
        self.target = target
        #: None if the machines are equivalent.
        self.shortest_counterexample = self._find_shortest_suffix(_INITIAL_PAIR)

    def _iter_transitions(self, pair: StatePair) -> Iterator[tuple[int, StatePair, bool]]:
        """Yield each letter, the next pair, and whether the hypothesis's output is wrong."""
        hypothesis_state, state = pair
        next_pairs = zip(
            self.hypothesis.successors[hypothesis_state], self.target.successors[state], strict=True
        )
        predictions = self.hypothesis.transition_outputs[hypothesis_state]
        return zip(count(), next_pairs, map(ne, predictions, self.target.transition_outputs[state]))

    def is_counterexample(self, word: Word) -> bool:
        errors = list(map(ne, self.hypothesis.compute_outputs(word), self.target.compute_outputs(word)))
        return errors[-1:] == [True] and not (self.target.kind == "mealy" and any(errors[:-1]))

    def _iter_reachable_pairs(self, start: StatePair = _INITIAL_PAIR) -> Iterator[tuple[StatePair, Word]]:
        """Yield each pair with its access word, breadth first."""
        queue: list[tuple[StatePair, Word]] = [(start, ())]
        seen = {start}
        for pair, word in queue:
            yield pair, word
            for letter, next_pair, _ in self._iter_transitions(pair):
                if next_pair not in seen:
                    seen.add(next_pair)
                    queue.append((next_pair, (*word, letter)))

    def _find_shortest_suffix(self, start: StatePair) -> Word | None:
        """Return the first word of a breadth-first search that ends in a wrong output, or None."""
        for pair, word in self._iter_reachable_pairs(start):
            if self.hypothesis.transition_outputs[pair[0]] != self.target.transition_outputs[pair[1]]:
                return (
                    *word,
                    next(letter for letter, _, is_wrong in self._iter_transitions(pair) if is_wrong),
                )
        return None

    def sample_counterexample(self, rng: Random) -> Word:
        """Return a random walk to the first wrong output, over letters that keep one reachable.

        The hypothesis must be wrong. After `_MAX_RANDOM_WALK_LENGTH` letters, a shortest suffix is appended.
        """
        find_suffix = cache(self._find_shortest_suffix)
        pair: StatePair = _INITIAL_PAIR
        word: Word = ()
        while len(word) < _MAX_RANDOM_WALK_LENGTH:
            transitions = list(self._iter_transitions(pair))
            rng.shuffle(transitions)
            letter, pair, is_wrong = next(
                (letter, next_pair, is_wrong)
                for letter, next_pair, is_wrong in transitions
                if is_wrong or find_suffix(next_pair)
            )
            word += (letter,)
            if is_wrong:
                return word
        return word + (find_suffix(pair) or ())

    def map_target_states(self) -> list[int]:
        """Return, for each state of a minimal target, the first hypothesis state that is paired with it."""
        hypothesis_states: dict[int, int] = {}
        for (hypothesis_state, state), _ in self._iter_reachable_pairs():
            hypothesis_states.setdefault(state, hypothesis_state)
            if len(hypothesis_states) == len(self.target.states):
                break
        return [hypothesis_states[state] for state in range(len(hypothesis_states))]


#: Returns a counterexample to a wrong hypothesis. Its second argument is the round index.
Teacher = Callable[[ProductAutomaton, int], Word]


class LearnerFailedError(InputError):
    """AALpy raised an error, as its L# does when a word's length exceeds Python's recursion limit."""


class LearnerRun(NamedTuple):
    words: tuple[Word, ...]
    #: The number of states of the hypothesis that each word refuted.
    sizes: tuple[int, ...]
    #: The membership queries that missed the learner's cache, and the input symbols in them.
    queries: int
    symbols: int


def choose_shortest(product: ProductAutomaton, _: int) -> Word:
    return product.shortest_counterexample or ()


def create_replay_teacher(plan: Sequence[Word], fallback: Teacher = choose_shortest) -> Teacher:
    """Return a teacher that replays ``plan``, and calls ``fallback`` where a word is no counterexample."""

    def choose_word(product: ProductAutomaton, round_index: int) -> Word:
        is_applicable = round_index < len(plan) and product.is_counterexample(plan[round_index])
        return plan[round_index] if is_applicable else fallback(product, round_index)

    return choose_word


def run_learner(target: Machine, learner: str, teacher: Teacher, node_id_offset: int = 0) -> LearnerRun:
    """Run a learner until its hypothesis is equivalent to the target. It may raise `Stopped`.

    ``node_id_offset`` changes how L# breaks ties: see `run_lsharp`.
    """
    return _run_cancellable(lambda: _run_aalpy(target, learner, teacher, node_id_offset))


def _run_cancellable(function: Callable[[], LearnerRun]) -> LearnerRun:
    """Run ``function``, which never polls the budget, on a thread that is cancelled at a stop."""
    budget = get_budget()
    future: Future[LearnerRun] = Future()

    def run_in_thread() -> None:
        with suppress(Stopped):
            try:
                future.set_result(function())
            except Exception as failure:
                if not future.done():
                    future.set_exception(failure)

    budget.raise_if_expired()
    worker = threading.Thread(target=run_in_thread, daemon=True, context=copy_context())
    worker.start()
    try:
        while not wait([future], POLL_SECONDS).done:
            budget.raise_if_expired()
    finally:
        if not future.done():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(worker.ident or 0), ctypes.py_object(Stopped)
            )
    return future.result()


def _run_aalpy(target: Machine, learner: str, teacher: Teacher, node_id_offset: int) -> LearnerRun:
    alphabet = list(target.inputs)
    system = CacheSUL(
        AutomatonSUL(target.to_aalpy())
    )  # the learners' default cache, which counts the queries
    oracle = TeacherOracle(alphabet, system, target, teacher)
    try:
        if learner == "lsharp":
            run_lsharp(target, system, oracle, node_id_offset)
        else:
            run_algorithm = run_KV if learner == "kv" else run_Lstar
            run_algorithm(alphabet, system, oracle, target.kind, cache_and_non_det_check=False, print_level=0)
    except RuntimeError as error:
        raise LearnerFailedError(
            f"AALpy's {LEARNER_NAMES[learner]} fails on this machine: {error}."
        ) from error
    return LearnerRun(
        words=tuple(oracle.words),
        sizes=tuple(oracle.sizes),
        queries=system.num_queries,
        symbols=system.num_steps,
    )


class TeacherOracle(Oracle):
    """An equivalence oracle that compares each hypothesis with the target, and delegates to a teacher."""

    def __init__(self, alphabet: list[Any], sul: Any, target: Machine, teacher: Teacher) -> None:
        super().__init__(alphabet, sul)
        self._target = target
        self._teacher = teacher
        self.words: list[Word] = []
        self.sizes: list[int] = []

    def find_cex(self, hypothesis: Any) -> tuple[Any, ...] | None:
        """Return a counterexample, or None if the hypothesis is equivalent to the target."""
        product = ProductAutomaton(Machine.from_aalpy(hypothesis, self._target.inputs), self._target)
        if product.shortest_counterexample is None:
            return None
        self.words.append(self._teacher(product, len(self.words)))
        self.sizes.append(hypothesis.size)
        return self._target.decode_word(self.words[-1])
