"""Diagnoses: for each outcome, one set of characters that holds for all its rows and for no other row."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from teachdim.core.errors import InputError, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.names import format_value
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Question
from teachdim.core.validation import validate_keys
from teachdim.core.value_sets import StateSets
from teachdim.dimensions.inseparable import MAX_PAIRS_LISTED
from teachdim.dimensions.solver_setup import ColumnOptions, Costs, get_packed_table
from teachdim.dimensions.teaching_sets import TargetAnswer, TeachingSet
from teachdim.solvers.diagnosis import DiagnosisSolver, DiagnosisState


class Diagnosis(TeachingSet):
    """A mapping from each chosen column to the union of an outcome's labels on it, such as ``A or G``."""

    kind = "diagnosis"

    def __init__(self, hypotheses: HypothesisClass, rows: np.ndarray, columns: Iterable[int]) -> None:
        self._examples = {}
        for column in columns:
            codes = np.unique(hypotheses.labels.codes[rows, column]).tolist()
            if UNKNOWN not in codes:
                self._examples[hypotheses.instances[column]] = _format_union(hypotheses, column, codes)


def _format_union(hypotheses: HypothesisClass, column: int, codes: list[int]) -> str:
    sets = hypotheses.labels.value_sets.get(column)
    if isinstance(sets, StateSets):
        return " or ".join(sorted({state for code in codes for state in sets.members[code]}))
    return " or ".join(hypotheses.values[column][code] for code in codes)


@dataclass(frozen=True, repr=False, eq=False)
class DiagnosisAnswer(TargetAnswer):
    def format_target(self) -> str:
        return self.name


class _InseparableRows(list[tuple[str, str]]):
    """Pairs of an outcome and a row of another outcome."""

    truncated = False


def compute_diagnoses(
    hypotheses: HypothesisClass,
    targets: Iterable[Hashable] | None,
    *,
    costs: Costs | None = None,
    margin: int = 1,
    require: Iterable[Hashable] = (),
    alternatives: int = 0,
) -> Answers:
    """Return a minimum diagnosis of each outcome in ``targets``. See `teaching_sets` for the options.

    A column on which one of the outcome's rows is unknown excludes nothing, and is left out even if required.
    """
    options = ColumnOptions.from_arguments(hypotheses, costs, margin, require, alternatives)
    states = {name: DiagnosisState(rows) for name, rows in _group_rows(hypotheses, targets).items()}
    solver = DiagnosisSolver(
        cells=hypotheses.labels.codes,
        table=get_packed_table(hypotheses),
        costs=options.costs,
        margin=options.margin,
        given=options.required,
    )
    solver.solve_states(list(states.values()), options.alternatives)
    question = Question(
        command="teach",
        hypotheses=hypotheses,
        options=options.options | {"per_label": True},
        inseparable=_list_inseparable_rows(hypotheses, states),
    )
    answers = [_build_answer(hypotheses, question, options, name, state) for name, state in states.items()]
    return Answers.from_answers(question, answers)


def _group_rows(hypotheses: HypothesisClass, targets: Iterable[Hashable] | None) -> dict[str, np.ndarray]:
    """Return the rows of each outcome in ``targets``, in order of first occurrence."""
    if not hypotheses.outcomes:
        raise InputError(
            f"{format_parameter('per_label', True)} needs {format_parameter('label')}, the outcome column."
        )
    rows_by_outcome: dict[str, list[int]] = {}
    for row, outcome in enumerate(hypotheses.outcomes):
        rows_by_outcome.setdefault(outcome, []).append(row)
    names = set(rows_by_outcome if targets is None else map(format_value, validate_keys("targets", targets)))
    if unknown_names := names - rows_by_outcome.keys():
        raise UnknownNameError("outcome", min(unknown_names), rows_by_outcome)
    return {name: np.array(rows) for name, rows in rows_by_outcome.items() if name in names}


def _list_inseparable_rows(
    hypotheses: HypothesisClass, states: dict[str, DiagnosisState]
) -> _InseparableRows:
    rows = {
        name: state.inseparable_rows for name, state in states.items() if state.inseparable_rows is not None
    }
    all_pairs = ((name, hypotheses.names[row]) for name in rows for row in rows[name].tolist())
    pairs = _InseparableRows(islice(all_pairs, MAX_PAIRS_LISTED))
    pairs.truncated = len(rows) < len(states) or len(pairs) < sum(map(len, rows.values()))
    return pairs


def _build_answer(
    hypotheses: HypothesisClass, question: Question, options: ColumnOptions, name: str, state: DiagnosisState
) -> Answer:
    required = np.flatnonzero(options.required)
    required = required[(hypotheses.labels.codes[np.ix_(state.rows, required)] != UNKNOWN).all(axis=0)]
    required_cost = int(options.costs[required].sum())
    bounds = state.bounds
    lower = options.to_user_cost(bounds.lower + required_cost)
    if bounds.incumbent is None:
        return DiagnosisAnswer(question=question, name=name, lower=lower, upper=None)
    witness, *other_witnesses = (
        Diagnosis(hypotheses, state.rows, sorted(required.tolist() + columns))
        for columns in (bounds.incumbent, *state.alternatives)
    )
    return DiagnosisAnswer(
        question=question,
        name=name,
        lower=lower,
        upper=options.to_user_cost(bounds.upper + required_cost),
        witness=witness,
        alternatives=other_witnesses,
    )
