"""The best examples or columns of a limited number, and the curve of their value over that number."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import comb

import numpy as np

from teachdim.core.display import Displayable, Json, format_count
from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Question, Witness
from teachdim.core.validation import validate_integer
from teachdim.dimensions.inseparable import find_inseparable_pairs
from teachdim.dimensions.solver_setup import encode_outcomes, get_packed_table
from teachdim.dimensions.teaching_sets import TeachingSet, resolve_targets
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import run_portfolio
from teachdim.solvers.bitset import count_bits_along_axis, pack_bits
from teachdim.solvers.coverage import UncoveredItems, UnseparatedPairs
from teachdim.solvers.packed_table import get_eliminated_rows
from teachdim.solvers.subset_search import SCHEDULE, CurveSolver, Objective

#: With unknown or overlapping cells, a panel's objective holds a bit for each pair of rows and each column.
MAX_PAIR_CELLS = 500_000_000
#: Up to this many, that objective is the faster one for any table.
_MAX_FAST_PAIR_CELLS = 20_000_000


class BestExamples(TeachingSet):
    """A limited number of examples, which may leave other rows than the target."""

    kind = "best_examples"


@dataclass(frozen=True, repr=False)
class ColumnSet(Witness):
    """The names of chosen columns. Unless they are a `Panel`, they may leave pairs of rows together."""

    kind = "best_columns"
    columns: tuple[str, ...]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def iter_lines(self) -> list[str]:
        return [", ".join(self.columns) or "no columns"]

    def iter_records(self) -> Iterable[Json]:
        return [{"column": column} for column in self.columns]

    def to_json(self) -> Json:
        return {"columns": list(self.columns)}


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """Bounds on the best value with at most ``size`` examples or columns. ``witness`` achieves ``upper``."""

    size: int
    lower: int
    upper: int
    witness: Witness

    def format_bounds(self) -> str:
        return str(self.upper) if self.lower == self.upper else f"{self.lower} to {self.upper}"


@dataclass(frozen=True, repr=False)
class Curve(Displayable):
    """The best value for each size from 0. It ends at the limit, or where a larger size cannot help."""

    points: tuple[CurvePoint, ...]
    #: The headings of the two axes, such as ``examples`` and ``rows left``.
    size_name: str
    value_name: str

    def iter_lines(self) -> Iterator[str]:
        values = [point.format_bounds() for point in self.points]
        width = max(map(len, [self.value_name, *values]))
        yield f"{self.size_name}  {self.value_name:>{width}}  best choice"
        for point, value in zip(self.points, values, strict=True):
            yield f"{point.size:>{len(self.size_name)}}  {value:>{width}}  {point.witness.format_summary()}"

    def iter_records(self) -> list[Json]:
        return [vars(point) | {"witness": point.witness.format_summary()} for point in self.points]


@dataclass(frozen=True, repr=False, eq=False)
class CurveAnswer(Answer):
    """The rows or pairs that the best set of a limited size leaves. It is the last point of ``curve``."""

    curve: Curve = field(kw_only=True)

    def format_line(self) -> str:
        return f"{self._format_heading()}  ({self.format_summary()})"

    def iter_lines(self) -> Iterator[str]:
        yield self._format_heading()
        yield from (f"  {line}" for line in self.curve.iter_lines())

    def iter_records(self) -> Iterable[Json]:
        return self.curve.iter_records()

    def to_json(self) -> Json:
        points = [vars(point) | {"witness": point.witness.serialize()} for point in self.curve.points]
        return super().to_json() | {"curve": points}

    def _format_heading(self) -> str:
        value_name = self.curve.value_name.replace("s ", " ") if self.upper == 1 else self.curve.value_name
        return f"{self.name}: {self.figure()} {value_name}"


def refuse_options(feature: str, is_given: Mapping[str, object]) -> None:
    """Raise `InputError` that names each parameter whose entry in ``is_given`` is true."""
    if names := [format_parameter(name) for name, flag in is_given.items() if flag]:
        raise InputError(f"{feature} cannot be used with {' or '.join(names)}.")


def compute_best_examples(
    hypotheses: HypothesisClass, targets: Iterable[Hashable] | None, max_examples: int, positive: bool
) -> Answers:
    """Return for each target the fewest rows that ``max_examples`` examples leave.

    The count includes the target, and no other row of its outcome.
    """
    max_examples = validate_integer("max_examples", max_examples, minimum=1)
    rows = resolve_targets(hypotheses, targets)
    outcomes = _get_outcomes(hypotheses)
    competitor_counts = (len(hypotheses) - np.bincount(outcomes)[outcomes]).tolist()
    solvers: dict[int, CurveSolver] = {}

    def get_solver(target: int) -> CurveSolver:
        return solvers.get(target) or CurveSolver(max_examples, 1 + competitor_counts[target], min_value=1)

    def build_objective(target: int) -> Objective:
        get_budget().raise_if_expired()
        masks = _find_eliminated_rows(hypotheses, target, outcomes != outcomes[target])
        if positive:
            masks[hypotheses.labels.codes[target] != 1] = 0
        return UncoveredItems(masks, 1 + competitor_counts[target])

    open_targets = rows.tolist()

    def run_round(work_limit: int) -> None:
        for index, target in enumerate(open_targets):
            get_budget().report_progress("choosing examples", index, len(open_targets))
            solvers[target] = get_solver(target)
            solvers[target].tighten_bounds(build_objective(target), work_limit)
        open_targets[:] = [target for target in open_targets if not solvers[target].is_solved]

    with suppress(Stopped):
        run_portfolio("max_examples", [run_round], SCHEDULE, is_finished=lambda: not open_targets)
    question = Question(
        command="teach",
        hypotheses=hypotheses,
        options={"max_examples": max_examples, "positive": positive},
        inseparable=find_inseparable_pairs(hypotheses, rows),
    )

    def build_answer(index: int) -> Answer:
        target = rows.item(index)
        points = _list_points(get_solver(target), lambda columns: BestExamples(hypotheses, target, columns))
        return _create_answer(question, hypotheses.names[target], Curve(points, "examples", "rows left"))

    return Answers(question, [hypotheses.names[row] for row in rows], build_answer)


def compute_best_columns(hypotheses: HypothesisClass, max_columns: int) -> CurveAnswer:
    """Return the fewest separable pairs of rows that ``max_columns`` columns leave together."""
    max_columns = validate_integer("max_columns", max_columns, minimum=1)
    greedy_objective, search_objective = _build_pair_objectives(hypotheses)
    solver = CurveSolver(max_columns, greedy_objective.get_value(greedy_objective.root), min_value=0)

    def run_round(work_limit: int) -> None:
        solver.tighten_bounds(search_objective if solver.has_all_sizes else greedy_objective, work_limit)

    run_portfolio("max_columns", [run_round], SCHEDULE, is_finished=lambda: solver.is_solved)
    question = Question(
        command="panel",
        hypotheses=hypotheses,
        options={"max_columns": max_columns},
        inseparable=find_inseparable_pairs(hypotheses),
    )
    points = _list_points(
        solver, lambda columns: ColumnSet(tuple(hypotheses.instances[column] for column in columns))
    )
    return _create_answer(question, "panel", Curve(points, "columns", "pairs left"))


def _get_outcomes(hypotheses: HypothesisClass) -> np.ndarray:
    outcomes = encode_outcomes(hypotheses)
    return np.arange(len(hypotheses)) if outcomes is None else outcomes


def _find_eliminated_rows(hypotheses: HypothesisClass, target: int, is_competitor: np.ndarray) -> np.ndarray:
    """Return ``[column, word]``: the competitors that the target's cell contradicts.

    ``is_competitor`` may cover only the first rows.
    """
    codes = hypotheses.labels.codes[target]
    masks = get_eliminated_rows(get_packed_table(hypotheses), np.arange(len(codes)), codes.clip(0))
    masks[codes == UNKNOWN] = 0
    competitors = pack_bits(is_competitor)
    return masks[:, : len(competitors)] & competitors


def _build_pair_objectives(hypotheses: HypothesisClass) -> tuple[Objective, Objective]:
    """Return the objectives for the greedy algorithm and for the search, which have equal values.

    Partition refinement has the better initial bounds, and bitsets of pairs search a small table faster.
    """
    labels = hypotheses.labels
    row_count, column_count = hypotheses.shape
    cell_count = comb(row_count, 2) * column_count
    if not hypotheses.has_partial_cells:
        # Equal rows remain in a class only if their outcomes differ.
        group_sizes = Counter(labels.encode_rows()).values() if hypotheses.outcomes else ()
        inseparable_count = sum(comb(size, 2) for size in group_sizes)
        partition = UnseparatedPairs(labels.codes, encode_outcomes(hypotheses), inseparable_count)
        return partition, _build_pair_bitsets(hypotheses) if cell_count <= _MAX_FAST_PAIR_CELLS else partition
    if cell_count > MAX_PAIR_CELLS:
        raise InputError(
            f"With unknown or set-valued cells, {format_parameter('max_columns')} allows at most "
            f"{MAX_PAIR_CELLS:,} pairs of rows times columns. This table has "
            f"{format_count(comb(row_count, 2), 'pair')} and {format_count(column_count, 'column')}."
        )
    bitsets = _build_pair_bitsets(hypotheses)
    return bitsets, bitsets


def _build_pair_bitsets(hypotheses: HypothesisClass) -> Objective:
    outcomes = _get_outcomes(hypotheses)
    masks = np.hstack(
        [_find_eliminated_rows(hypotheses, row, outcomes[:row] != each) for row, each in enumerate(outcomes)]
    )
    return UncoveredItems(masks, int(count_bits_along_axis(np.bitwise_or.reduce(masks))))


def _list_points(
    solver: CurveSolver, build_witness: Callable[[Sequence[int]], Witness]
) -> tuple[CurvePoint, ...]:
    points = [
        CurvePoint(
            size=size,
            lower=bounds.lower,
            upper=bounds.upper,
            witness=build_witness(sorted(bounds.incumbent or ())),
        )
        for size, bounds in enumerate(solver.points)
    ]
    if not solver.has_all_sizes:
        last = points[-1]
        points.append(
            CurvePoint(size=solver.max_size, lower=solver.min_value, upper=last.upper, witness=last.witness)
        )
    return tuple(points)


def _create_answer(question: Question, name: str, curve: Curve) -> CurveAnswer:
    last = curve.points[-1]
    return CurveAnswer(
        question=question, name=name, lower=last.lower, upper=last.upper, witness=last.witness, curve=curve
    )
