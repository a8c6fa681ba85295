"""Replanning a lesson from a student's answers, when the student's current row is only partly known."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.display import Displayable, Json
from teachdim.core.errors import InputError, Stopped, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import is_different
from teachdim.core.results import Answer, Number, to_json_number
from teachdim.core.validation import make_argument_error, validate_key, validate_keys
from teachdim.dimensions.solver_setup import ColumnOptions, create_teaching_set_solver
from teachdim.dimensions.teaching_sets import TeachingSet
from teachdim.games.execution import LearnerTables
from teachdim.games.game import TeachingGame
from teachdim.games.plans import BestTeacherSearch
from teachdim.io.tabular.tokens import parse_label
from teachdim.runtime.budget import create_unlimited_budget, get_budget
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.hitting_set.teaching_set_solver import INITIAL_WORK_LIMIT
from teachdim.solvers.integer_bitset import from_boolean_array, list_members
from teachdim.solvers.status import INFINITE_COST, UNREACHABLE_COST

#: The work for iterative deepening, after which the search descends from the upper bound.
_DEEPENING_WORK = 2_000_000

type AdviceStatus = Literal["show", "repeat", "no_fit", "done", "impossible"]
#: Bounds on the cost of the rest of a lesson. The incumbent is the next column, if one is needed.
type _NextExample = Bounds[int]


@dataclass(frozen=True, repr=False, kw_only=True)
class Advice(Displayable):
    """What a tutor should do next.

    Attributes
    ----------
    status : str
        - ``show``: show the example.
        - ``repeat``: the student contradicts this earlier example, so show it again.
        - ``no_fit``: the answers are consistent with no row. The example, if any, corrects a wrong answer.
        - ``done``: nothing remains to be taught.
        - ``impossible``: no permitted examples lead to the target from here.
    column, label : str or None
        The example.
    candidates : tuple of str
        The rows that the student may hold.
    nearest : tuple of str
        For ``no_fit``, the rows that contradict the fewest answers.
    lower, upper : number or None
        For ``show``, bounds on the examples still needed, including this one; with costs, on their cost.
    posterior : dict or None
        With an error rate, the probability that the student holds each row. ``candidates`` are the likeliest.
    """

    status: AdviceStatus
    column: str | None = None
    label: str | None = None
    candidates: tuple[str, ...] = ()
    nearest: tuple[str, ...] = ()
    lower: Number | None = None
    upper: Number | None = None
    posterior: dict[str, float] | None = None

    def iter_lines(self) -> Iterator[str]:
        example = f"{self.column} = {self.label}"
        match self.status:
            case "show":
                yield f"Show {example}. Examples needed, with this one: {self._format_bounds()}"
            case "repeat" if self.posterior is not None:
                yield f"Show {example} again: the student may have missed it."
            case "repeat":
                yield f"Show {example} again: the answers go against it."
            case "no_fit":
                yield f"The answers fit no row. Nearest: {', '.join(self.nearest)}."
            case "done":
                yield "Done: there is nothing left to teach."
            case "impossible" if self.posterior is not None:
                yield "No examples reach the confidence from here."
            case "impossible":
                yield "No yes-labelled examples reach the target from here."

    def iter_records(self) -> list[Json]:
        converted_fields = {
            "candidates": ", ".join(self.candidates),
            "nearest": ", ".join(self.nearest),
            "lower": to_json_number(self.lower),
            "upper": to_json_number(self.upper),
        }
        return [{name: value for name, value in vars(self).items() if name != "posterior"} | converted_fields]

    def _format_bounds(self) -> str:
        if self.lower == self.upper:
            return str(self.lower)
        return f"{self.lower} or more" if self.upper is None else f"{self.lower} to {self.upper}"


class Student:
    """The examples shown to a student, the student's answers, and the rows consistent with them."""

    def __init__(self, lesson: Answer, shown: Iterable[Hashable], answers: Mapping[Any, Any]) -> None:
        hypotheses = lesson.question.hypotheses
        assert hypotheses is not None
        hypotheses.require_single_valued("tutor")
        self.lesson = lesson
        self.options = lesson.question.options
        self.hypotheses = hypotheses
        self.target = hypotheses.get_row_index(lesson.name)
        self.answers = _parse_answers(hypotheses, answers)
        self.shown = [hypotheses.get_column_index(key) for key in validate_keys("shown", shown)]
        codes = hypotheses.labels.take_columns(list(self.answers))
        answer_codes = np.array(list(self.answers.values()), codes.dtype)
        #: For each row, the number of answers that it contradicts.
        self.mismatch_counts = is_different(codes, answer_codes).sum(axis=1)
        #: Boolean masks of the rows consistent with the examples shown, and with the answers too.
        self.version_space: Any = ~self.find_eliminated_rows(self.shown).any(axis=1)
        self.candidates = self.version_space & (self.mismatch_counts == 0)

    def find_eliminated_rows(self, columns: list[int]) -> np.ndarray:
        """Return ``[row, index]``: whether the target's label on ``columns[index]`` contradicts the row."""
        codes = self.hypotheses.labels.take_columns(columns)
        return is_different(codes, codes[self.target])

    def find_wrong_answers(self, columns: Iterable[int]) -> list[int]:
        """Return those of ``columns`` on which the student's answer contradicts the target."""
        labels = self.hypotheses.labels
        return [
            column
            for column in columns
            if column in self.answers
            and is_different(labels.get_code(self.target, column), self.answers[column])
        ]

    def select_most_eliminating(self, columns: list[int], row_mask: np.ndarray) -> int:
        """Return the column that eliminates the most rows of ``row_mask``."""
        return columns[self.find_eliminated_rows(columns)[row_mask].sum(axis=0).argmax()]


def _parse_answers(hypotheses: HypothesisClass, answers: Any) -> dict[int, int]:
    """Return the label code of each answered column, from a mapping or a pandas Series."""
    if isinstance(answers, type) or not callable(getattr(answers, "items", None)):
        raise make_argument_error(
            "answers", 'a mapping from columns to labels, as in {"fur": "yes"}', answers
        )
    codes = {}
    seen_columns = set()
    for key, label in answers.items():
        column = hypotheses.get_column_index(validate_key("Each name in answers", key))
        name = hypotheses.instances[column]
        if column in seen_columns:
            raise InputError(f"answers contains {name!r} more than once.")
        seen_columns.add(column)
        if _is_missing(label):
            continue
        code = parse_label(label, hypotheses.values[column])
        if code is None:
            raise UnknownNameError(f"value of {name!r}", label, hypotheses.values[column])
        codes[column] = code
    return codes


def _is_missing(label: object) -> bool:
    """Return whether ``label`` is None, NaN or one of pandas' missing values, without importing pandas."""
    if isinstance(label, float | np.floating):
        return bool(np.isnan(label))
    return label is None or type(label).__name__ in ("NAType", "NaTType")


def compute_advice(student: Student, game: TeachingGame | None) -> Advice:
    """Implement `Lesson.next_example`. ``game`` is None if the lesson is a plain teaching set."""
    hypotheses = student.hypotheses
    target = student.target
    candidates = student.candidates
    fits_answers = student.mismatch_counts == 0

    correctable_columns = student.find_wrong_answers(student.answers)
    if student.options["positive"]:
        correctable_columns = [
            column for column in correctable_columns if hypotheses.get_label(target, column) == "yes"
        ]
    if contradicted_columns := student.find_wrong_answers(student.shown):
        return create_advice(student, "repeat", fits_answers, contradicted_columns[0])
    if not fits_answers.any():
        is_nearest = student.mismatch_counts == student.mismatch_counts.min()
        return create_advice(student, "no_fit", is_nearest, next(iter(correctable_columns), None))
    if not candidates.any():
        column = student.select_most_eliminating(student.shown, fits_answers)
        return create_advice(student, "repeat", fits_answers, column)
    if candidates[target] and candidates.sum() == 1 and student.answers:
        return create_advice(student, "done", candidates)

    if game is None or game.chooser.ranks is not None:
        bounds = _choose_by_teaching_set(student, None if game is None else game.chooser.ranks)
    else:
        bounds = _choose_by_search(game, student)
    if bounds.incumbent is not None:
        upper = None if bounds.upper == inf else bounds.upper
        return create_advice(student, "show", candidates, bounds.incumbent, bounds.lower, upper)
    if bounds.lower < inf and candidates[target]:
        return create_advice(student, "done", candidates)
    if bounds.lower < inf and correctable_columns:  # the student does not follow the assumed learner
        column = student.select_most_eliminating(correctable_columns, candidates)
        return create_advice(student, "show", candidates, column, lower=1)
    return create_advice(student, "impossible", candidates)


def create_advice(
    student: Student,
    status: AdviceStatus,
    row_mask: np.ndarray,
    column: int | None = None,
    lower: Number | None = None,
    upper: Number | None = None,
) -> Advice:
    hypotheses = student.hypotheses
    row_names = tuple(hypotheses.names[row] for row in np.flatnonzero(row_mask))
    return Advice(
        status=status,
        column=None if column is None else hypotheses.instances[column],
        label=None if column is None else hypotheses.get_label(student.target, column),
        candidates=() if status == "no_fit" else row_names,
        nearest=row_names if status == "no_fit" else (),
        lower=lower,
        upper=upper,
    )


def _choose_by_teaching_set(student: Student, ranks: np.ndarray | None) -> _NextExample:
    """Extend the examples shown to a teaching set, and select the one that eliminates the most candidates."""
    hypotheses = student.hypotheses
    lesson = student.lesson
    options = student.options
    column_options = ColumnOptions.from_arguments(
        hypotheses, options.get("costs") or None, options.get("margin", 1), options.get("require", ())
    )
    shown = set(student.shown)
    planned: set[int] = set()
    if isinstance(lesson.witness, TeachingSet):
        planned = set(map(hypotheses.get_column_index, lesson.witness))
    if planned and shown <= planned:
        columns = sorted(planned - shown)
        lower = max(
            0, (lesson.lower or 0) - column_options.to_user_cost(column_options.costs[list(shown)].sum())
        )
    else:
        columns, lower = _complete_teaching_set(student, column_options, ranks)
    if not columns:
        return Bounds(lower=lower, upper=lower)
    return Bounds(
        lower=lower,
        upper=column_options.to_user_cost(column_options.costs[columns].sum()),
        incumbent=student.select_most_eliminating(columns, student.candidates),
    )


def _complete_teaching_set(
    student: Student, column_options: ColumnOptions, ranks: np.ndarray | None
) -> tuple[list[int], Any]:
    """Return the cheapest columns found that complete a teaching set, and a lower bound on their cost."""
    hypotheses = student.hypotheses
    target = student.target
    is_shown = np.isin(np.arange(len(hypotheses.instances)), student.shown)
    solver = create_teaching_set_solver(
        hypotheses,
        student.options["positive"],
        ranks=ranks,
        costs=column_options.costs,
        margin=column_options.margin,
        given=column_options.required | is_shown,
    )
    with create_unlimited_budget():  # the advice needs a greedy set, even after the time limit
        solver.run_limited(np.array([target]), SearchLimits(INITIAL_WORK_LIMIT))
    solver.solve_targets(np.array([target]))
    if solver.bounds.lower[target] >= INFINITE_COST:
        return [], inf
    required_columns = [
        column
        for column in np.flatnonzero(column_options.required & ~is_shown).tolist()
        if hypotheses.get_label(target, column) is not None
    ]
    lower = column_options.to_user_cost(
        solver.bounds.lower[target] + column_options.costs[required_columns].sum()
    )
    return required_columns + solver.get_best_columns(target), lower


def _choose_by_search(game: TeachingGame, student: Student) -> _NextExample:
    """Find the example that minimizes the maximum cost over the rows that the student may hold."""
    target = student.target
    current_rows = _find_rows_to_correct(game, student)
    if not current_rows:
        return Bounds(upper=0)
    columns = _rank_first_columns(game, student, list_members(current_rows))
    if not columns:
        return Bounds(lower=inf)
    best = Bounds(lower=1, upper=_compute_greedy_cost(game, student, columns[0]), incumbent=columns[0])
    search = BestTeacherSearch(LearnerTables(game), _DEEPENING_WORK)
    if current_rows.bit_count() > 1 or game.chooser.forgetful:  # otherwise it is the lesson's own search
        search.restrict_first_column(columns)
    version_space = from_boolean_array(student.version_space)
    # An optimal lesson never visits a row twice in one version space.
    max_length = search.max_length * len(game.hypotheses) if search.allows_redundant else search.max_length
    max_depth = min(best.upper - 1, max_length)
    with suppress(Stopped):  # the time limit can expire inside an update of the learner
        result = search.find_plan(target, version_space, current_rows, 1, max_depth)
        search.work_limit = UNREACHABLE_COST
        while True:
            best.tighten_lower(result.lower)
            if result.incumbent:
                best.update_incumbent(result.upper, result.incumbent.get_first_column())
                max_depth = result.upper - 1
            if best.lower > max_depth:
                column = best.incumbent if best.upper < inf else None
                return Bounds(lower=best.upper, upper=best.upper, incumbent=column)
            if get_budget().expired or result.stop_reason:
                break
            # When deepening is slow, descending from the upper bound improves the advice soonest.
            min_depth = max_depth if best.upper < inf else best.lower
            result = search.find_plan(target, version_space, current_rows, min_depth, max_depth)
    return best


def _find_rows_to_correct(game: TeachingGame, student: Student) -> int:
    """Return the rows other than the target that the student may hold.

    There are none if the learner would hold the target by now and no answer contradicts it.
    """
    non_targets = game.all_rows ^ 1 << student.target
    candidates = from_boolean_array(student.candidates) & non_targets
    if not student.candidates[student.target]:
        return candidates
    with create_unlimited_budget():  # whether the lesson is done must not depend on the time limit
        predicted_rows = _simulate_learner(game, student) & non_targets
    return candidates if predicted_rows and student.answers else predicted_rows


def _simulate_learner(game: TeachingGame, student: Student) -> int:
    """Return the learner's possible rows after the examples shown. A play ends at the target."""
    target_bit = 1 << student.target
    version_space = game.all_rows
    current_rows = game.get_initial_rows(student.target)
    for column in student.shown:
        version_space &= game.get_consistent_rows(student.target, column)
        next_rows = current_rows & target_bit
        for row in list_members(current_rows & ~target_bit):
            next_rows |= game.update_learner(version_space, row)
        current_rows = next_rows
    return current_rows


def _rank_first_columns(game: TeachingGame, student: Student, current_rows: list[int]) -> list[int]:
    """Return the useful columns, by the current rows and then the other rows that they eliminate."""
    columns = game.find_allowed_columns(student.target)
    is_eliminated = student.find_eliminated_rows(columns.tolist())
    current_counts = is_eliminated[current_rows].sum(axis=0)
    total_counts = is_eliminated[student.version_space].sum(axis=0)
    if game.uses_queries:  # it must be a counterexample, and to every current row if such a column exists
        is_useful = current_counts >= (len(current_rows) if len(current_rows) in current_counts else 1)
    elif game.chooser.forgetful and student.shown:
        is_useful = total_counts > 0
    else:
        is_useful = np.ones(len(columns), bool)
    order = np.lexsort((-total_counts, -current_counts))
    return columns[order[is_useful[order]]].tolist()


def _compute_greedy_cost(game: TeachingGame, student: Student, first_column: int) -> float:
    """Return the size of a greedy teaching set that starts with ``first_column``, or infinity."""
    columns = game.find_allowed_columns(student.target).tolist()
    is_eliminated = student.find_eliminated_rows(columns)[student.version_space]
    is_eliminated = is_eliminated[~is_eliminated[:, columns.index(first_column)]]
    size = 1
    while is_eliminated.any():
        best_index = is_eliminated.sum(axis=0).argmax()
        is_eliminated = is_eliminated[~is_eliminated[:, best_index]]
        size += 1
    return size if len(is_eliminated) == 1 else inf
