"""The extended teaching dimension, by counterexample-guided search over the labelings.

A *specifying set* of a labeling leaves at most one row. A SAT solver proposes a labeling that extends no
known specifying set. Either it has one within the lower bound, which becomes a clause, or the bound rises.

Reference: Hegedüs, *Generalized Teaching Dimensions and the Query Complexity of Learning*, COLT 1995.
"""

import logging

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_bits_along_axis, pack_bits
from teachdim.solvers.measures.elimination import EliminationSearch
from teachdim.solvers.measures.row_stack import pack_examples, to_examples
from teachdim.solvers.sat import SatSolver

logger = logging.getLogger(__name__)

#: A further specifying set costs far less than another call of the SAT solver.
_SETS_PER_LABELING = 8


def solve_extended_teaching(codes: Array, bounds: Bounds[list[int]]) -> None:
    """Tighten ``bounds``, whose incumbent is a labeling without a specifying set below the lower bound."""
    example_rows = pack_examples(codes)
    all_rows = pack_bits(np.ones(len(codes), bool))
    row_counts = count_bits_along_axis(example_rows).reshape(-1, 2)
    # The majority labeling eliminates the fewest rows per column, so it is tried first.
    majority = row_counts.argmax(axis=1)
    sat = SatSolver()
    deviates = np.array([sat.create_variable() for _ in majority], np.int64)  # from the majority
    contradicts = np.repeat(-deviates, 2)  # [example]: the literal for the opposite label
    contradicts[to_examples(majority)] = deviates
    for variable in deviates[row_counts.min(axis=1) == 0].tolist():  # the column may have no second label
        sat.add_clause([-variable])
    labeling = majority
    while not bounds.is_solved:
        search = EliminationSearch(example_rows, to_examples(labeling), all_rows, survivor_count=1)
        sets = run_interruptible(search.list_sets, bounds.lower, _SETS_PER_LABELING)
        if len(sets) == 0:
            bounds.update_incumbent(bounds.lower + 1, labeling.tolist())
            logger.debug("xtd: bounds %s after %d conflicts", bounds, sat.conflict_count)
            continue
        for examples in sets:
            sat.add_clause(contradicts[examples[examples >= 0]].tolist())
        if sat.check_satisfiability():
            labeling = majority ^ np.array(list(map(sat.get_model_value, deviates.tolist())))
        else:
            bounds.tighten_upper(bounds.lower)
