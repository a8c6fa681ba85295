"""An incremental CDCL solver, Glucose with native cardinality constraints, that a budget can stop.

Its work is counted in conflicts, so that results do not depend on the clock.

Reference: Audemard and Simon, *Predicting Learnt Clauses Quality in Modern SAT Solvers*, IJCAI 2009.
"""

from collections.abc import Sequence

from pysat.solvers import Gluecard4

from teachdim.core.errors import Stopped
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible


class SatSolver:
    """Clauses and at-most-k constraints over variables numbered from 1. More may be added between calls.

    >>> sat = SatSolver()
    >>> a, b = sat.create_variable(), sat.create_variable()
    >>> sat.add_clause([a, b])
    >>> sat.add_at_most(1, [a, b])
    >>> sat.check_satisfiability([a]), sat.get_model_value(b), sat.check_satisfiability([a, b])
    (True, False, False)
    """

    def __init__(self) -> None:
        self._solver = Gluecard4()
        self._model: list[int] = []
        self.variable_count = 0

    def create_variable(self) -> int:
        self.variable_count += 1
        return self.variable_count

    def add_clause(self, clause: Sequence[int]) -> None:
        get_budget().raise_if_expired()
        self._solver.add_clause(clause)

    def add_at_most(self, max_count: int, literals: Sequence[int]) -> None:
        get_budget().raise_if_expired()
        if len(literals) > max_count:
            self._solver.add_atmost(literals, max_count)

    @property
    def conflict_count(self) -> int:
        """The number of conflicts in all calls so far."""
        return int(self._solver.accum_stats()["conflicts"])

    @property
    def propagation_count(self) -> int:
        """The number of propagations in all calls so far."""
        return int(self._solver.accum_stats()["propagations"])

    def check_satisfiability(
        self, assumptions: Sequence[int] = (), conflicts: int | None = None
    ) -> bool | None:
        """Return whether there is a model, or None after ``conflicts`` conflicts. May raise `Stopped`."""
        get_budget().raise_if_expired()
        self._solver.conf_budget(-1 if conflicts is None else max(1, conflicts))
        is_satisfiable = run_interruptible(
            self._solver.solve_limited, assumptions, True, halt=self._interrupt_search
        )
        if is_satisfiable is None:
            get_budget().raise_if_expired()
        elif is_satisfiable:
            self._model = self._solver.get_model()
        return is_satisfiable

    def _interrupt_search(self) -> None:
        """Stop without waiting: Glucose checks for an interrupt only at a restart, which can take seconds."""
        self._solver.interrupt()
        raise Stopped

    def get_core(self) -> list[int]:
        """Return assumptions of the last, unsatisfiable call that suffice for its conflict."""
        return self._solver.get_core() or []

    def get_model_value(self, literal: int) -> bool:
        """Return the value of ``literal`` in the last model."""
        is_true = abs(literal) <= len(self._model) and self._model[abs(literal) - 1] > 0
        return is_true == (literal > 0)
