"""``scheduler`` and ``checkpoint`` for the public solvers, and the finished answers that a checkpoint holds.

The content of ``answer-NAME.json`` is part of checkpoint format 1. It refers to rows and columns by index or
name, and never to a solver's state, so that every later release can read it.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.display import Json
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Number
from teachdim.runtime.budget import get_budget
from teachdim.solvers.status import INFINITE_COST

if TYPE_CHECKING:
    from teachdim.runtime.checkpoint import SearchCheckpoint
    from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver

type CheckpointPath = str | PathLike[str]

#: The keys of a serialized class that do not affect an answer.
_DESCRIPTIVE_KEYS = ("title", "domain", "row_coordinates", "column_coordinates")


@dataclass(frozen=True)
class AnswerStore:
    """The finished answers in a checkpoint. Without one, its methods only solve."""

    checkpoint: SearchCheckpoint | None = None

    def load_or_solve(
        self,
        name: str,
        solve: Callable[[], Answer],
        encode: Callable[[Any], Any],
        restore: Callable[[Number, Any], Answer],
    ) -> Answer:
        """Return the saved answer, or solve and save it if exact. ``restore`` inverts ``encode``."""
        if self.checkpoint is None:
            return solve()
        if (content := self.checkpoint.load_answer(name)) is not None:
            value = Fraction(content["value"])
            return restore(int(value) if value.is_integer() else value, content["witness"])
        answer = solve()
        # After a stop, an exact answer may have another witness than a complete run gives.
        if answer.status == "exact" and not get_budget().expired:
            self.checkpoint.save_answer(name, {"value": str(answer.value), "witness": encode(answer)})
        return answer

    def solve_targets(self, solver: TeachingSetSolver, rows: np.ndarray) -> None:
        """Run ``solver`` on ``rows``, with the saved minimum sets.

        The choice among minimum sets depends on the other unsolved rows. So the rows that a stopped run
        solved are solved again, from its task results. Only the ``final_rows`` are skipped: those of a
        complete run, or of another release.
        """
        checkpoint = self.checkpoint
        if checkpoint is None:
            solver.solve_targets(rows)
            return
        content = checkpoint.load_answer("teach") or {"sets": [], "final_rows": []}
        sets = dict(content["sets"])
        if sets and not checkpoint.has_task_results:
            content["final_rows"] = list(sets)
            checkpoint.save_answer("teach", content)
        _merge_minimum_sets(solver, {row: sets[row] for row in content["final_rows"]})
        solver.solve_targets(rows)
        _merge_minimum_sets(solver, sets)
        upper = solver.bounds.upper[rows]
        solved_rows = rows[(solver.bounds.lower[rows] == upper) & (upper < INFINITE_COST)].tolist()
        content["sets"] = [[row, solver.get_best_columns(row)] for row in solved_rows]
        if not get_budget().expired:
            content["final_rows"] = solved_rows
        checkpoint.save_answer("teach", content)


def _merge_minimum_sets(solver: TeachingSetSolver, sets: dict[int, list[int]]) -> None:
    for row, columns in sets.items():
        cost = solver.compute_cost(columns)
        solver.merge_bounds(row, Bounds(lower=cost, upper=cost, incumbent=columns))


@contextmanager
def open_answer_store(
    command: str,
    hypotheses: HypothesisClass,
    options: Json,
    scheduler: str | None,
    checkpoint: CheckpointPath | None,
) -> Iterator[AnswerStore]:
    """Run the block's tasks on ``scheduler``, and save them in ``checkpoint``. Either may be None."""
    if scheduler is None and checkpoint is None:
        yield AnswerStore()
        return
    from teachdim.dimensions.solver_setup import build_sparse_table
    from teachdim.runtime.task_runner import open_task_runner

    question = {"command": command, **options}
    if checkpoint is not None:
        question["class"] = _compute_class_digest(hypotheses)
    with open_task_runner(question, scheduler, checkpoint) as runner:
        if command in ("teach", "dims") and build_sparse_table(hypotheses):
            warn_local_search("Most of the search on a large sparse table", scheduler, checkpoint)
        yield AnswerStore(runner.checkpoint)


def warn_local_search(subject: str, scheduler: str | None, checkpoint: CheckpointPath | None) -> None:
    """Warn that ``subject`` is not divided into tasks, if either option is given."""
    effects = [f"runs in this process, not on {format_parameter('scheduler')}"] if scheduler else []
    if checkpoint is not None:
        effects.append(f"starts again after a stop, despite {format_parameter('checkpoint')}")
    if effects:
        warnings.warn(f"{subject} {', and '.join(effects)}.", stacklevel=2)


def _compute_class_digest(hypotheses: HypothesisClass) -> str:
    from teachdim.io.serialization import serialize_class
    from teachdim.runtime.checkpoint import compute_digest

    document = serialize_class(hypotheses)
    return compute_digest({key: value for key, value in document.items() if key not in _DESCRIPTIVE_KEYS})
