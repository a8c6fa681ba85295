"""Teaches the targets to each built-in learner with each teacher."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from teachdim.analysis.report.embedding import encode_lessons, format_value
from teachdim.analysis.report.optimality import UncheckedSides, format_optimality
from teachdim.analysis.report.plays import encode_plays
from teachdim.analysis.report.tightening import tighten_answer, tighten_chain
from teachdim.analysis.report.time_allocation import TimeAllocator
from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Answers
from teachdim.games.teaching import teach_all
from teachdim.runtime.budget import get_budget


class Scenario(NamedTuple):
    protocol: str
    teacher: str


LEARNER_DESCRIPTIONS = {
    "const": "has no preference among the rows left",
    "order": "prefers the first row in the table",
    "fewest-positives": "prefers the fewest yes labels",
    "most-positives": "prefers the most yes labels",
    "fewest-states": "prefers the smallest automaton",
    "hamming": "changes as few of its labels as it can",
    "manhattan": "moves to the nearest node",
    "max-min": "guesses so that a random counterexample rules out most",
    "vc": "follows a recursive partition of the rows",
}
#: Relative shares of the time. The best teacher gets more, since the player replays its whole strategy.
SCENARIO_WEIGHTS = {
    Scenario(protocol="samples", teacher="best"): 3,
    Scenario(protocol="queries", teacher="best"): 3,
    Scenario(protocol="queries", teacher="random"): 1,
    Scenario(protocol="queries", teacher="worst"): 1,
    Scenario(protocol="queries", teacher="binary"): 1,
}
#: Up to this many rows, more time usually closes the bounds, so each game gets a larger fraction of it.
_SMALL_CLASS_ROWS = 40
_SMALL_CLASS_TIME_FRACTION = 1 / 8
_MAX_COMPARISON_CELLS = 5_000_000
#: The fraction of the remaining time in which one scenario's lessons are encoded.
_ENCODING_TIME_FRACTION = 1 / 8
_SET_SCENARIO = Scenario(protocol="samples", teacher="best")
#: For one learner and target, these cost no more than the next.
_ORDERED_SCENARIOS = [Scenario("queries", teacher) for teacher in ("best", "random", "worst")]


@dataclass
class LearnerResults:
    name: str
    #: The solver's lessons, for each scenario that there was time to start.
    answers: dict[Scenario, Answers] = field(default_factory=dict)
    #: The same, with bounds tightened by the rest of the page. Their witnesses may not prove these.
    costs: dict[Scenario, Answers] = field(default_factory=dict)
    #: What the player replays, for each target. Teaching sets are embedded separately.
    replays: dict[Scenario, list[Json]] = field(default_factory=dict)
    #: The bounds of ``costs`` that the checker did not prove.
    unchecked: dict[Scenario, UncheckedSides] = field(default_factory=dict)
    #: Why the learner does not apply to this class.
    reason: str | None = None

    def encode_lessons(self) -> Json:
        return {
            "/".join(scenario): [
                replay
                | {
                    "figure": format_value(cost),
                    "status": cost.status,
                    "optimality": format_optimality(cost, self.unchecked[scenario]),
                }
                for replay, cost in zip(replays, self.costs[scenario].values(), strict=True)
            ]
            for scenario, replays in self.replays.items()
        }


def describe_comparison_failure(hypotheses: HypothesisClass) -> str | None:
    """Return the reason why the learners cannot be compared on this class, or None."""
    try:
        hypotheses.require_complete("A learner that holds one row at a time")
    except InputError as error:
        return str(error)
    cell_count = prod(hypotheses.shape)
    if cell_count > _MAX_COMPARISON_CELLS:
        return (
            f"The page plays learners on at most {_MAX_COMPARISON_CELLS:,} cells, "
            f"and this table has {cell_count:,}."
        )
    return None


def compare_learners(
    hypotheses: HypothesisClass, targets: list[str], *, start: str, positive: bool
) -> list[LearnerResults]:
    """Teach the targets to every built-in learner in every scenario."""
    learners = {name: LearnerResults(name) for name in LEARNER_DESCRIPTIONS if _is_relevant(name, hypotheses)}
    weights = {(name, scenario): weight for scenario, weight in SCENARIO_WEIGHTS.items() for name in learners}
    allocator = TimeAllocator(weights)
    for name, scenario in weights:
        if get_budget().expired or learners[name].reason:
            continue
        if len(hypotheses) <= _SMALL_CLASS_ROWS:
            budget = get_budget().create_share(_SMALL_CLASS_TIME_FRACTION)
        else:
            budget = allocator.create_budget((name, scenario))
        with budget:
            try:
                lessons = teach_all(
                    hypotheses,
                    targets,
                    learner=name,
                    protocol=scenario.protocol,
                    teacher=scenario.teacher,
                    start=start,
                    positive=positive,
                )
            except InputError as error:
                learners[name].reason = str(error)
                continue
        _record_lessons(hypotheses, learners[name], scenario, lessons)
    return list(learners.values())


def _is_relevant(learner: str, hypotheses: HypothesisClass) -> bool:
    """Two learners apply to one kind of class each, and are omitted for any other."""
    has_coordinates = hypotheses.row_coordinates is not None
    if learner == "manhattan":
        return has_coordinates and hypotheses.domain != "words"
    if learner == "fewest-states":
        return has_coordinates and hypotheses.domain == "words"
    return True


def _record_lessons(
    hypotheses: HypothesisClass, results: LearnerResults, scenario: Scenario, lessons: Answers
) -> None:
    if lessons.worst.status == "not_applicable":
        results.reason = lessons.worst.reason
        return
    results.answers[scenario] = lessons
    with get_budget().create_share(_ENCODING_TIME_FRACTION):
        if scenario.teacher in ("worst", "random"):
            results.replays[scenario] = encode_plays(lessons)
        elif scenario.teacher == "best" and (results.name, scenario) != ("const", _SET_SCENARIO):
            results.replays[scenario] = encode_lessons(hypotheses, lessons)


def tighten_costs(results: LearnerResults, sets: Mapping[str, Answer]) -> None:
    """Set ``results.costs``, using best ≤ random ≤ worst, and that a teaching set teaches every learner."""
    costs = {scenario: dict(answers) for scenario, answers in results.answers.items()}
    for scenario, answers in costs.items():
        for name in answers if scenario.teacher == "best" else ():
            is_set = (results.name, scenario) == ("const", _SET_SCENARIO)
            size = sets[name].upper
            answers[name] = tighten_answer(
                answers[name],
                lower=sets[name].lower if is_set else None,
                upper=None if size is None else max(1, size),  # under samples, a lesson is never empty
            )
    ordered = [costs[scenario] for scenario in _ORDERED_SCENARIOS if scenario in costs]
    for name in ordered[0] if ordered else ():
        for answers, answer in zip(ordered, tighten_chain([each[name] for each in ordered]), strict=True):
            answers[name] = answer
    results.costs = {
        scenario: Answers.from_answers(results.answers[scenario].question, list(answers.values()))
        for scenario, answers in costs.items()
    }
