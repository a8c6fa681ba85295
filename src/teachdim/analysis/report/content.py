"""Computes everything that the page shows, within one time limit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from teachdim.analysis.report.comparison import (
    LearnerResults,
    compare_learners,
    describe_comparison_failure,
    tighten_costs,
)
from teachdim.analysis.report.embedding import describe_size_excess
from teachdim.analysis.report.identification import Identification, compute_identification
from teachdim.analysis.report.optimality import (
    UncheckedSides,
    add_certificates,
    add_tightened_sides,
    check_results,
)
from teachdim.analysis.report.summaries import Difficulty, Layering, compute_layering, summarize_difficulty
from teachdim.analysis.report.tightening import (
    select_smaller_sets,
    tighten_answer,
    tighten_littlestone_dimension,
    tighten_recursive_dimension,
    tighten_teaching_dimension,
)
from teachdim.analysis.report.time_allocation import TimeAllocator
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Answers
from teachdim.dimensions.combined import DIMENSIONS, dims, propagate_bounds
from teachdim.dimensions.teaching_sets import create_dimension_question, teaching_sets
from teachdim.runtime.budget import Budget, get_budget

#: Percentages of the time limit, in solving order. nctd is the last search, as the least likely to finish.
_STAGE_WEIGHTS: dict[str, float] = {
    "sets": 20,
    "rtd": 10,
    "vcd": 12,
    "littlestone": 4,
    "td": 4,
    "layers": 3,
    "panel": 5,
    "key": 4,
    "diagnoses": 2,
    "column_curve": 2,
    "example_curves": 1,
    "comparison": 18,
    "nctd": 6,
    "checking": 5,
    "rendering": 4,
}
#: With ``certify``, these double the total, so that the searches get half of the time limit.
_CERTIFY_WEIGHTS: dict[str, float] = {"certifying": 60, "checking": 45}
#: Checking may exceed its share up to this many seconds, with time that the searches saved.
_CHECKING_SECONDS = 10
#: Some teachers' costs are intractable on most real tables, so they are limited even if the page is not.
_COMPARISON_SECONDS = 15
_SET_SAMPLE_SIZE = 1_000
_MAX_ROWS_FOR_ALL_TARGETS = 200
_TARGET_SAMPLE_SIZE = 12


@dataclass(frozen=True)
class ReportContent:
    """The variables of the templates."""

    hypotheses: HypothesisClass
    start: str
    positive: bool
    #: The teaching set of each row, or of a sample if the table is too large to embed.
    sets: list[Answer]
    difficulty: Difficulty
    dimensions: Answers
    layering: Layering
    #: The rows that were taught to the learners.
    targets: list[str]
    learners: list[LearnerResults]
    identification: Identification
    #: What the checker did not prove of ``dimensions``, ``sets`` and each result of ``identification``.
    unchecked: dict[Hashable, UncheckedSides]
    certify: bool
    too_large_reason: str | None
    no_comparison_reason: str | None

    @property
    def has_inseparable_rows(self) -> bool:
        """Whether there are, or after a truncated scan may be, inseparable pairs."""
        question = self.dimensions.question
        return question.inseparable_truncated or len(question.inseparable) > 0


def compute_content(
    hypotheses: HypothesisClass, targets: list[str], *, start: str, positive: bool, certify: bool
) -> ReportContent:
    """Solve each stage in its share of the time. If ``targets`` is empty, select the rows to teach."""
    allocator = TimeAllocator(_STAGE_WEIGHTS | (_CERTIFY_WEIGHTS if certify else {}))
    too_large_reason = describe_size_excess(hypotheses)
    question = create_dimension_question(hypotheses, positive)

    def solve_dimension(name: str) -> Answer:
        try:
            with allocator.create_budget(name):
                return dims(hypotheses, [name], positive=positive)[name]
        except InputError as error:  # one solver's size limit must not prevent the rest of the page
            return Answer(question, name, lower=0, upper=None, reason=str(error))

    with allocator.create_budget("sets"):
        rows = [*targets, *_sample_evenly(hypotheses.names, _SET_SAMPLE_SIZE)] if too_large_reason else None
        set_answers = teaching_sets(hypotheses, rows, positive=positive)
        sets = list(set_answers.values())
    answers = {name: solve_dimension(name) for name in ("rtd", "vcd", "littlestone")}
    td = tighten_teaching_dimension(hypotheses, Answer(question, "td", lower=0, upper=None), sets)
    if td.status == "bounded":
        td = solve_dimension("td")
        sets = select_smaller_sets(hypotheses, sets, td)
    answers["td"] = tighten_teaching_dimension(hypotheses, td, sets)
    if len(sets) == len(hypotheses):  # the first row of a teaching plan needs a whole teaching set
        sizes = [answer.lower for answer in sets if answer.lower is not None]
        answers["rtd"] = tighten_answer(answers["rtd"], lower=min(sizes, default=0))
    propagate_bounds(answers)
    difficulty = summarize_difficulty(sets)
    with allocator.create_budget("layers"):
        layering = Layering(layers=[]) if too_large_reason else compute_layering(hypotheses, answers["rtd"])
    answers["rtd"] = tighten_recursive_dimension(hypotheses, answers["rtd"], layering)
    answers["littlestone"] = tighten_littlestone_dimension(hypotheses, answers["littlestone"], answers["vcd"])
    sets_by_name = {answer.name: answer for answer in sets}
    curve_targets = [sets_by_name[name] for name in targets] or difficulty.hardest[:1] or sets[:1]
    identification = compute_identification(hypotheses, allocator, curve_targets, positive=positive)
    targets = targets or _select_targets(hypotheses, difficulty)
    no_comparison_reason = describe_comparison_failure(hypotheses) or too_large_reason
    with allocator.create_budget("comparison", _COMPARISON_SECONDS):
        learners = []
        if not no_comparison_reason:
            learners = compare_learners(hypotheses, targets, start=start, positive=positive)
    for learner in learners:
        tighten_costs(learner, sets_by_name)
    answers["nctd"] = solve_dimension("nctd")
    propagate_bounds(answers)
    _tighten_identification(hypotheses, identification, answers["td"], positive=positive)
    _ = question.inseparable_truncated  # runs the lazy scan, which the checker's small share could truncate
    results: dict[Hashable, Answer | Answers] = {
        "dimensions": Answers.from_answers(question, [answers[name] for name in DIMENSIONS]),
        "sets": Answers.from_answers(set_answers.question, sets),
    }
    results.update(identification.results.items())
    dimensions, unchecked = _prove_results(
        results, learners, allocator, certify=certify, is_skipped=bool(too_large_reason) and not certify
    )
    return ReportContent(
        hypotheses=hypotheses,
        start=start,
        positive=positive,
        sets=sets,
        difficulty=difficulty,
        dimensions=dimensions,
        identification=identification,
        unchecked=unchecked,
        certify=certify,
        layering=layering,
        targets=targets,
        learners=learners,
        too_large_reason=too_large_reason,
        no_comparison_reason=no_comparison_reason,
    )


def _tighten_identification(
    hypotheses: HypothesisClass, identification: Identification, td: Answer, *, positive: bool
) -> None:
    """Raise the lower bounds with td ≤ key ≤ panel.

    The key is omitted if a row may follow several paths, or a path may ask a numeric column repeatedly.
    """
    lower = None if positive else td.lower
    omits_key = hypotheses.has_partial_cells or hypotheses.labels.value_sets
    for stage in ("panel",) if omits_key else ("key", "panel"):
        answer = identification.results.get(stage)
        if isinstance(answer, Answer):
            answer = tighten_answer(answer, lower=lower)
            identification.results[stage] = answer
            lower = answer.lower


def _prove_results(
    results: dict[Hashable, Answer | Answers],
    learners: list[LearnerResults],
    allocator: TimeAllocator[str],
    *,
    certify: bool,
    is_skipped: bool,
) -> tuple[Answers, dict[Hashable, UncheckedSides]]:
    """Check ``results`` and then the lessons. Return the dimensions with their certificates, if any."""
    for learner in learners:
        results |= {(learner.name, scenario): answers for scenario, answers in learner.answers.items()}
    if certify:
        with allocator.create_budget("certifying", _COMPARISON_SECONDS):
            results = add_certificates(results)
    # Serializing a table that is too large to embed cannot be stopped, and would overrun the time limit.
    share = allocator.create_budget("checking", _COMPARISON_SECONDS if certify else _CHECKING_SECONDS)
    with Budget(max(share.remaining_seconds, min(_CHECKING_SECONDS, get_budget().remaining_seconds / 2))):
        unchecked = {key: {} for key in results} if is_skipped else check_results(results)
    for learner in learners:
        for scenario, answers in learner.answers.items():
            sides = unchecked.pop((learner.name, scenario))
            learner.unchecked[scenario] = add_tightened_sides(sides, answers, learner.costs[scenario])
    dimensions = results["dimensions"]
    assert isinstance(dimensions, Answers)
    return dimensions, unchecked


def _sample_evenly(names: Sequence[str], max_count: int) -> list[str]:
    indices = np.linspace(0, len(names) - 1, min(max_count, len(names)), dtype=int)
    return [names[index] for index in indices]


def _select_targets(hypotheses: HypothesisClass, difficulty: Difficulty) -> list[str]:
    if len(hypotheses) <= _MAX_ROWS_FOR_ALL_TARGETS:
        return list(hypotheses.names)
    extremes = [answer.name for answer in (*difficulty.easiest[:3], *difficulty.hardest[:3])]
    candidates = dict.fromkeys(extremes + _sample_evenly(hypotheses.names, _TARGET_SAMPLE_SIZE))
    return list(candidates)[:_TARGET_SAMPLE_SIZE]
