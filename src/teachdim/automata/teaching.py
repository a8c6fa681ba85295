"""Teaching a machine to one of AALpy's learners with the fewest counterexamples."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from random import Random
from typing import Any

from teachdim.automata.dot import read_dot
from teachdim.automata.kv_bound import compute_last_letter_bound
from teachdim.automata.learning import (
    LEARNER_NAMES,
    LearnerRun,
    ProductAutomaton,
    choose_shortest,
    create_replay_teacher,
    run_learner,
)
from teachdim.automata.machine import Machine, Word
from teachdim.automata.planning import iter_improving_lsharp_runs, iter_improving_plans
from teachdim.core.bounds import Bounds
from teachdim.core.display import Diagram, Json, format_count
from teachdim.core.errors import InputError, Stopped, UnknownNameError
from teachdim.core.results import Answer, Question, Witness
from teachdim.core.validation import make_argument_error, validate_integer, validate_number, validate_string
from teachdim.dimensions.certification import accept_certify
from teachdim.runtime.budget import Budget, create_grace_budget, get_budget

TEACHERS = ("best", "shortest", "random")
MAX_STATES = 2_000
MAX_TRANSITIONS = 100_000
_MAX_EFFORT = 1_000_000  # so that the work limits fit in 64-bit integers


@dataclass(frozen=True, repr=False)
class Counterexamples(Witness):
    """The words that, in this order, lead the learner to the target, and the queries that it made."""

    kind = "counterexamples"

    counterexamples: list[list[str]]
    #: The number of states of each hypothesis. The last is equivalent to the target.
    states: list[int]
    #: As AALpy counts them: the queries that missed its cache, and the input symbols in those.
    membership_queries: int
    symbols: int

    def to_json(self) -> Json:
        return dict(vars(self))

    def get_costs(self) -> Json:
        return {
            "counterexamples": len(self.counterexamples),
            "membership_queries": self.membership_queries,
            "symbols": self.symbols,
        }

    def iter_lines(self) -> Iterator[str]:
        for record in self.iter_records():
            yield "{states_before} → {states_after} states: {counterexample}".format_map(record)

    def iter_records(self) -> Iterator[Json]:
        for word, (before, after) in zip(self.counterexamples, pairwise(self.states), strict=True):
            yield {"counterexample": " ".join(word), "states_before": before, "states_after": after}

    def build_diagram(self) -> Diagram:
        nodes = [format_count(count, "state") for count in self.states]
        return Diagram(
            nodes, [(index, index + 1, " ".join(word)) for index, word in enumerate(self.counterexamples)]
        )


@accept_certify
def teach(
    model: Any,
    learner: str = "lstar",
    teacher: str = "best",
    *,
    effort: float = 1,
    seed: int = 0,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Count the counterexamples that lead one of AALpy's learners to a machine.

    The learner runs with its default settings and sorted inputs. Kumar, Chen and Singla (2021) pose the
    question of best-case counterexamples for automata.

    Parameters
    ----------
    model : path, Machine, or an AALpy Dfa, MealyMachine or MooreMachine
        The target. A path names a DOT file.
    learner : {"lstar", "kv", "lsharp"}
    teacher : {"best", "shortest", "random"}
        ``"best"`` searches for the fewest counterexamples, and never needs more than ``"shortest"``.
    effort : float
        A factor on the work of the search: above 0, and at most 1,000,000.
    seed : int
        The seed of all random choices.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        All cores by default.

    Returns
    -------
    Answer
        For ``"best"``, the count is an upper bound unless the lower bound equals it.
        ``details["teachers"]`` holds the costs under each teacher that ran.

    Examples
    --------
    >>> import teachdim as td
    >>> from aalpy.utils import get_Angluin_dfa
    >>> answer = td.automata.teach(get_Angluin_dfa(), "kv")
    >>> answer.value, answer.details["teachers"]["shortest"]["counterexamples"]
    (1, 3)
    """
    if validate_string("teacher", teacher) not in TEACHERS:
        raise UnknownNameError("teacher", teacher, TEACHERS)
    machine = load_machine(model).normalize_symbols()
    with Budget(time_limit, threads):
        comparison = TeacherComparison(machine, learner, effort, seed)
        with suppress(Stopped):
            comparison.run_shortest()
            if teacher == "best":
                comparison.run_best()
            comparison.run_random()
    options = {"learner": learner, "teacher": teacher, "effort": float(effort), "seed": int(seed)}
    question = Question("automaton", None, options | {"machine": machine.to_json()})
    witnesses = {
        name: _build_witness(comparison.target, comparison.runs[name])
        for name in TEACHERS
        if name in comparison.runs
    }
    witness = witnesses.get(teacher)
    lower = comparison.bounds.lower
    if witness is None:
        # Each counterexample adds a state, which bounds a stopped run. Only a witness makes it exact.
        upper = max(len(comparison.target.states) - 1, lower + 1)
    else:
        upper = len(witness.counterexamples)
        if teacher != "best":
            lower = upper
    details = {"teachers": {name: witness.get_costs() for name, witness in witnesses.items()}}
    return _AutomatonAnswer(question, "counterexamples", lower, upper, witness, details=details)


def validate_effort(effort: object) -> float:
    if not (factor := validate_number("effort", effort, 0, _MAX_EFFORT)):
        raise make_argument_error("effort", "a number above 0", factor)
    return factor


def load_machine(model: Any) -> Machine:
    if isinstance(model, str | PathLike):
        return read_dot(model)
    return model if isinstance(model, Machine) else Machine.from_aalpy(model)


class TeacherComparison:
    """The best run under each teacher, and bounds on the optimum. Its methods may raise `Stopped`."""

    def __init__(self, machine: Machine, learner: str, effort: float, seed: int) -> None:
        if validate_string("learner", learner) not in LEARNER_NAMES:
            raise UnknownNameError("learner", learner, LEARNER_NAMES)
        effort = validate_effort(effort)
        seed = validate_integer("seed", seed)
        state_count = len(machine.states)
        input_count = len(machine.inputs)
        if not input_count or state_count > MAX_STATES or state_count * input_count > MAX_TRANSITIONS:
            raise InputError(
                f"The limits are {MAX_STATES:,} states and 1 to {MAX_TRANSITIONS:,} transitions, "
                f"and this is a {machine}."
            )
        self.target = machine
        self._learner = learner
        self._effort = effort
        self._seed = seed
        self.runs: dict[str, LearnerRun] = {}
        self.bounds: Bounds[LearnerRun] = Bounds()

    def run_shortest(self) -> None:
        """Run the baseline teacher, with a grace period if necessary. Call this before the other methods."""
        get_budget().report_progress("learning from shortest counterexamples")
        try:
            self._learn_from_shortest()
        except Stopped:
            with create_grace_budget():
                self._learn_from_shortest()

    def run_best(self) -> None:
        self._update_incumbent(self.runs["shortest"])
        if self._learner == "kv" and self.target.kind == "mealy" and not self.bounds.is_solved:
            self.bounds.tighten_lower(compute_last_letter_bound(self.target))
        runs = self._iter_candidate_runs()
        while not self.bounds.is_solved and (run := next(runs, None)):
            self._update_incumbent(run)

    def run_random(self) -> None:
        get_budget().report_progress("learning from random counterexamples")
        rng = Random(self._seed)
        run = run_learner(self.target, self._learner, lambda product, _: product.sample_counterexample(rng))
        self.runs["random"] = run
        if "best" in self.runs:
            self._update_incumbent(run)

    def _learn_from_shortest(self) -> None:
        def choose_word(product: ProductAutomaton, round_index: int) -> Word:
            self.bounds.tighten_lower(1)  # the first hypothesis does not depend on the teacher
            return choose_shortest(product, round_index)

        self.target = self.target.minimize()
        self.runs["shortest"] = run_learner(self.target, self._learner, choose_word)

    def _iter_candidate_runs(self) -> Iterator[LearnerRun]:
        if self._learner == "lsharp":
            return iter_improving_lsharp_runs(self.target, self._effort, self._seed)
        plans = iter_improving_plans(self.target, self._learner, self._effort, self._seed)
        return (self._replay_plan(plan) for plan in plans if len(plan) < self.bounds.upper)

    def _replay_plan(self, plan: tuple[Word, ...]) -> LearnerRun:
        """Run AALpy on a plan. The plan comes from a simulation, so only this run's result is reported."""
        return run_learner(self.target, self._learner, create_replay_teacher(plan))

    def _update_incumbent(self, run: LearnerRun) -> None:
        """Keep the run with the fewest counterexamples, and among those the fewest symbols."""
        incumbent = self.runs.get("best", run)
        self.runs["best"] = min(incumbent, run, key=lambda run: (len(run.words), run.symbols))
        self.bounds.tighten_upper(len(run.words))


def _build_witness(target: Machine, run: LearnerRun) -> Counterexamples:
    words = [list(target.decode_word(word)) for word in run.words]
    return Counterexamples(
        counterexamples=words,
        states=[*run.sizes, len(target.states)],
        membership_queries=run.queries,
        symbols=run.symbols,
    )


class _AutomatonAnswer(Answer):
    """An answer that also prints the costs under each teacher."""

    def iter_lines(self) -> Iterator[str]:
        yield from super().iter_lines()
        if not self.details["teachers"]:
            return
        yield ""
        learner = LEARNER_NAMES[self.question.options["learner"]]
        yield f"{f'Teacher of {learner}':<14}{'Counterexamples':>17}{'Membership queries':>20}{'Symbols':>12}"
        for teacher in TEACHERS if self.question.options["teacher"] == "best" else TEACHERS[1:]:
            costs = self.details["teachers"].get(teacher)
            columns = "{:>17,}{:>20,}{:>12,}".format(*costs.values()) if costs else f"{'stopped':>17}"
            yield f"{teacher:<14}{columns}"
