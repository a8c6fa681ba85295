"""DRUP proofs of unsatisfiability, logged by Glucose.

Reference: Heule, Hunt and Wetzler, *Trimming while Checking Clausal Proofs*, FMCAD 2013.
"""

from array import array
from collections.abc import Iterable

from pysat.solvers import Glucose4

from teachdim.core.errors import Stopped
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible


def find_refutation(clauses: Iterable[list[int]], conflict_limit: int) -> array[int] | None:
    """Return zero-terminated lemmas without deletions, or None for a model or at the limit."""
    budget = get_budget()
    solver = Glucose4(with_proof=True)
    for clause in clauses:
        budget.raise_if_expired()
        solver.add_clause(clause)

    def interrupt_search() -> None:
        solver.interrupt()
        raise Stopped

    solver.conf_budget(conflict_limit)
    if run_interruptible(solver.solve_limited, [], True, halt=interrupt_search) is not False:
        return None
    lemmas = array("i")
    for line in solver.get_proof():
        budget.raise_if_expired()
        if not line.startswith("d"):
            lemmas.extend(map(int, line.split()))
    return lemmas
