"""Minimum teaching sets, and the witness that gives each row such a set, as td, rtd and nctd do."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Question, Witness
from teachdim.core.validation import validate_boolean, validate_key, validate_keys
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.inseparable import find_inseparable_pairs
from teachdim.dimensions.ranks import validate_ranks
from teachdim.dimensions.resuming import CheckpointPath, open_answer_store
from teachdim.dimensions.solver_setup import ColumnOptions, Costs, create_teaching_set_solver
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget
from teachdim.solvers.status import INFINITE_COST

_NO_POSITIVE_SET = "Yes-labelled examples do not rule out the other rows."


class TeachingSet(Witness, Mapping[str, str]):
    """Examples, as a mapping from each column to the target's label on it."""

    kind = "teaching_set"

    def __init__(self, hypotheses: HypothesisClass, row: int, columns: Iterable[int]) -> None:
        self._examples = hypotheses.get_examples(row, columns)

    def __getitem__(self, column: str) -> str:
        return self._examples[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._examples)

    def __len__(self) -> int:
        return len(self._examples)

    def format_summary(self) -> str:
        return ", ".join(map(" = ".join, self._examples.items())) or "no examples"

    def iter_lines(self) -> list[str]:
        return [self.format_summary()]

    def iter_records(self) -> list[Json]:
        return [{"instance": column, "label": label} for column, label in self._examples.items()]

    def to_json(self) -> Json:
        return {"examples": dict(self._examples)}


@dataclass(frozen=True, repr=False, eq=False)
class ChosenAnswer(Answer):
    """An answer whose witness is a set of columns. ``alternatives`` are other optimal witnesses."""

    alternatives: Sequence[Any] = ()

    def iter_lines(self) -> Iterator[str]:
        yield from super().iter_lines()
        yield from (f"  or {other.format_summary()}" for other in self.alternatives)

    def to_json(self) -> Json:
        document = super().to_json()
        if self.alternatives:
            document["alternatives"] = [other.serialize() for other in self.alternatives]
        return document


class TargetAnswer(ChosenAnswer):
    """The teaching set of one target, which prints as ``zebra: stripes = yes, hooves = yes``."""

    def format_target(self) -> str:
        hypotheses = self.question.hypotheses
        assert hypotheses is not None
        name = " = ".join([self.name, *hypotheses.merged.get(self.name, ())])
        if hypotheses.outcomes:
            name += f" ({hypotheses.outcomes[hypotheses.get_row_index(self.name)]})"
        return name

    def format_line(self) -> str:
        name = self.format_target()
        if self.witness is None:
            return f"{name}: {self.figure()}" + (f". {self.reason}" if self.reason else "")
        sets = "; or ".join(map(TeachingSet.format_summary, (self.witness, *self.alternatives)))
        if self.question.options["costs"]:
            return f"{name}: {sets}  (cost {self.figure()})"
        return f"{name}: {sets}" + ("" if self.status == "exact" else f"  (the fewest is {self.figure()})")

    def iter_lines(self) -> Iterator[str]:
        yield self.format_line()


@accept_certify
def teaching_set(
    hypotheses: HypothesisClass,
    target: Hashable,
    *,
    ranks: Any = None,
    positive: bool = False,
    costs: Costs | None = None,
    margin: int = 1,
    require: Iterable[Hashable] = (),
    alternatives: int = 0,
    certify: bool = False,
    scheduler: str | None = None,
    checkpoint: CheckpointPath | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Find a minimum set of examples that eliminates every row but the target.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    target : str
        The name of a row, or its index value in a DataFrame.
    ranks : list, dict or Series, optional
        A number for every row, in row order or by row name. Rows ranked higher than the target need not be
        eliminated. A Series is matched by its index, or by position if that index does not refer to rows.
    positive : bool, default False
        Use only yes-labelled examples, which may be impossible.
    costs : dict or Series, optional
        A cost for each column, 1 if not listed. The answer is then the minimum total cost.
    margin : int, default 1
        Two rows must differ on this many chosen columns, or on all the columns where they differ.
    require : str or list of str, optional
        Columns that are always chosen.
    alternatives : int, default 0
        Also find up to this many other optimal sets, in the answer's ``alternatives``.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers run the long parts of the search.
    checkpoint : path, optional
        A directory in which finished work is saved, and from which the search resumes.
    time_limit : float, optional
        Seconds, after which the result has bounds instead of a value. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answer
        The size or cost, as in `teaching_sets`. The witness maps each chosen column to the target's label.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teaching_set("thresholds:n=7", "h4")
    h4: x3 = yes, x4 = no
    """
    target = validate_key("target", target)
    answers = teaching_sets(
        hypotheses,
        [target],
        ranks=ranks,
        positive=positive,
        costs=costs,
        margin=margin,
        require=require,
        alternatives=alternatives,
        scheduler=scheduler,
        checkpoint=checkpoint,
        time_limit=time_limit,
        threads=threads,
    )
    return answers[target]


@accept_any_source
@accept_certify
def teaching_sets(
    hypotheses: HypothesisClass,
    targets: Iterable[Hashable] | None = None,
    *,
    ranks: Any = None,
    positive: bool = False,
    costs: Costs | None = None,
    margin: int = 1,
    require: Iterable[Hashable] = (),
    alternatives: int = 0,
    certify: bool = False,
    scheduler: str | None = None,
    checkpoint: CheckpointPath | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answers:
    """Find a minimum teaching set (Goldman and Kearns, 1995) for each target.

    Rows that are inseparable from the target, or have its outcome, need not be eliminated. A required column
    is left out where the target's cell is unknown.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    targets : str or list of str, optional
        Row names, or index values in a DataFrame. All rows by default.
    ranks : list, dict or Series, optional
        A number for every row, in row order or by row name. Rows ranked higher than the target need not be
        eliminated. A Series is matched by its index, or by position if that index does not refer to rows.
    positive : bool, default False
        Use only yes-labelled examples, which may be impossible.
    costs : dict or Series, optional
        A cost for each column, 1 if not listed. The answer is then the minimum total cost.
    margin : int, default 1
        Two rows must differ on this many chosen columns, or on all the columns where they differ.
    require : str or list of str, optional
        Columns that are always chosen.
    alternatives : int, default 0
        Also find up to this many other optimal sets, in the answer's ``alternatives``.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers run the long parts of the search.
    checkpoint : path, optional
        A directory in which finished work is saved, and from which the search resumes.
    time_limit : float, optional
        Seconds, after which the result has bounds instead of a value. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answers
        An answer for each target, in row order. Each is exact unless the search was stopped.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teaching_sets("mammals")["zebra"].value
    2
    """
    column_options = ColumnOptions.from_arguments(hypotheses, costs, margin, require, alternatives)
    positive = validate_boolean("positive", positive)
    if positive and column_options.required.any():
        raise InputError(
            f"{format_parameter('require')} cannot be used with {format_parameter('positive', True)}: "
            "a required cell may be a no."
        )
    rows = resolve_targets(hypotheses, targets)
    options = column_options.options | {"positive": positive}
    if ranks is not None:
        ranks = validate_ranks(hypotheses, ranks)
        options["ranks"] = ranks.tolist()
    saved_options = options | {
        "targets": None if targets is None else [hypotheses.names[row] for row in rows]
    }
    with (
        Budget(time_limit, threads),
        open_answer_store("teach", hypotheses, saved_options, scheduler, checkpoint) as store,
    ):
        solver = create_teaching_set_solver(
            hypotheses,
            positive,
            ranks=ranks,
            costs=column_options.costs,
            margin=column_options.margin,
            given=column_options.required,
        )
        store.solve_targets(solver, rows)
        lower = solver.bounds.lower
        upper = solver.bounds.upper
        max_alternatives = column_options.alternatives
        solved_rows = rows[lower[rows] == upper[rows]].tolist() if max_alternatives else []
        other_sets = {
            row: list(islice(solver.iter_alternatives(row), max_alternatives)) for row in solved_rows
        }
        impossible_rows = rows[lower[rows] >= INFINITE_COST]
        reasons = _describe_impossible_rows(hypotheses, impossible_rows, ranks, column_options.margin)
    question = Question(
        command="teach",
        hypotheses=hypotheses,
        options=options,
        inseparable=find_inseparable_pairs(hypotheses, rows),
    )
    required = np.flatnonzero(column_options.required).tolist()
    required_costs = (hypotheses.labels.take_columns(required) != UNKNOWN) @ column_options.costs[required]

    def build_witness(row: int, columns: list[int]) -> TeachingSet:
        return TeachingSet(hypotheses, row, sorted(required + columns))

    template = TargetAnswer(question=question, name="", lower=0, upper=None)

    def build_answer(index: int) -> Answer:
        row = rows.item(index)
        name = hypotheses.names[row]
        if lower.item(row) >= INFINITE_COST:
            return TargetAnswer.create_impossible(question, name, reasons[row])
        lower_cost = column_options.to_user_cost(lower.item(row) + required_costs.item(row))
        if upper.item(row) >= INFINITE_COST:
            return template.replace_unchecked(name=name, lower=lower_cost, details={})
        return template.replace_unchecked(
            name=name,
            lower=lower_cost,
            upper=column_options.to_user_cost(upper.item(row) + required_costs.item(row)),
            witness=build_witness(row, solver.get_best_columns(row)),
            alternatives=[build_witness(row, columns) for columns in other_sets.get(row, ())],
            details={},
        )

    names = hypotheses.names if targets is None else [hypotheses.names[row] for row in rows]
    return Answers(question, names, build_answer)


def _describe_impossible_rows(
    hypotheses: HypothesisClass, rows: np.ndarray, ranks: np.ndarray | None, margin: int
) -> dict[int, str]:
    """Return why each row has no positive teaching set: because of the examples, or only of ``margin``."""
    if margin == 1 or len(rows) == 0:
        return dict.fromkeys(rows.tolist(), _NO_POSITIVE_SET)
    solver = create_teaching_set_solver(hypotheses, True, ranks=ranks)
    solver.solve_targets(rows, target_cost=INFINITE_COST - 1)  # any set shows that a margin of 1 is feasible

    def get_reason(row: int) -> str:
        if solver.bounds.lower[row] >= INFINITE_COST:
            return _NO_POSITIVE_SET
        if solver.bounds.upper[row] < INFINITE_COST:
            return f"Yes-labelled examples rule out the other rows, but not with a margin of {margin}."
        return f"No set of yes-labelled examples has a margin of {margin}."  # the budget expired

    return {row: get_reason(row) for row in rows.tolist()}


def resolve_targets(hypotheses: HypothesisClass, targets: Iterable[Hashable] | None) -> np.ndarray:
    """Return the sorted, distinct row indices of ``targets``. None stands for all rows."""
    if targets is None:
        return np.arange(len(hypotheses))
    keys = validate_keys("targets", targets)
    return np.array(sorted(set(map(hypotheses.get_row_index, keys))), np.int64)


def create_dimension_question(hypotheses: HypothesisClass, positive: bool = False) -> Question:
    options = {"positive": validate_boolean("positive", positive)}
    return Question(
        command="dims", hypotheses=hypotheses, options=options, inseparable=find_inseparable_pairs(hypotheses)
    )


class RowSets(Witness):
    """A set of examples for each row, built on access.

    Other solvers read it by index: ``order`` lists the rows, and ``get_columns(row)`` returns a row's set.
    """

    def __init__(
        self, hypotheses: HypothesisClass, rows: np.ndarray, get_columns: Callable[[int], list[int]]
    ) -> None:
        self._hypotheses = hypotheses
        self.order = rows
        self.get_columns = get_columns

    @cached_property
    def sets(self) -> dict[str, TeachingSet]:
        """Each row's examples, by row name."""
        return dict(self._iter_named_sets())

    def convert_to(self, witness_type: type[RowSets]) -> RowSets:
        """Return the same sets as another witness: teaching sets are a plan, and a plan is non-clashing."""
        return witness_type(self._hypotheses, self.order, self.get_columns)

    def iter_lines(self) -> Iterator[str]:
        return (f"{name}: {examples.format_summary()}" for name, examples in self._iter_named_sets())

    def iter_records(self) -> Iterator[Json]:
        for name, examples in self._iter_named_sets():
            yield {"row": name, "size": len(examples), "examples": examples.format_summary()}

    def to_json(self) -> Json:
        # The indices come from a solver, so the validation of `get_examples` would only double the time.
        names, instances, values = self._hypotheses.names, self._hypotheses.instances, self._hypotheses.values
        get_known_codes = self._hypotheses.labels.get_known_codes
        sets = []
        for row in self.order.tolist():
            codes = get_known_codes(row, self.get_columns(row))
            examples = {instances[column]: values[column][code] for column, code in codes}
            sets.append({"row": names[row], "examples": examples})
        return {"sets": sets}

    def _iter_named_sets(self) -> Iterator[tuple[str, TeachingSet]]:
        return ((self._hypotheses.names[row], self._build_set(row)) for row in self.order.tolist())

    def _build_set(self, row: int) -> TeachingSet:
        return TeachingSet(self._hypotheses, row, self.get_columns(row))
