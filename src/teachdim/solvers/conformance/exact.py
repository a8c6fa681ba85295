"""A lower bound on the size of a complete test suite, and the minimum size for tiny machines.

The lower bound is a directed Chinese postman tour (Edmonds and Johnson, 1973). The exact search is
counterexample-guided: a SAT solver proposes a suite that detects the mutants found so far, and a backtracking
search finds a mutant that passes it.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible
from teachdim.solvers.conformance.specification import Specification, Suite, Word
from teachdim.solvers.sat import SatSolver

#: A partial machine: the next state and the output for each state and input that a test reaches.
type _Mutant = dict[tuple[int, int], tuple[int, int]]
#: A mutant's product with the specification: per state and input the next state, or None on detection.
type _Product = list[list[int | None]]


def compute_postman_bound(specification: Specification) -> int:
    """Return the least size of a suite that applies every word of k + 1 inputs in every state.

    A suite that omits one passes a mutant that tracks the word in its k extra states and then takes a wrong
    transition. If no output identifies a state, the word must also be followed by another input.
    """
    state_count = specification.state_count
    input_count = specification.input_count
    state_outputs = specification.state_outputs or [0] * state_count
    tail_length = int(np.unique_counts(state_outputs).counts.min() > 1)
    # An arc is a state and a word of k + 1 inputs, and a node is a state and a word of k inputs.
    word_count = input_count**specification.extra_states
    node_count = state_count * word_count
    arcs = np.arange(node_count * input_count)
    sources = arcs // input_count
    targets = np.ravel(specification.successors)[arcs // word_count] * word_count + arcs % word_count
    nodes = np.arange(node_count)
    reset = node_count
    start = node_count + 1
    test_cost = 1 + specification.extra_states + tail_length
    flow = SimpleMinCostFlow()
    for tails, heads, cost in [
        (sources, targets, 1),
        (nodes, reset, 0),
        (reset, nodes[:word_count], test_cost),
        (start, nodes[:word_count], 0),
    ]:
        flow.add_arcs_with_capacity_and_unit_cost(*np.broadcast_arrays(tails, heads, len(arcs) + 1, cost))
    # Each arc is traversed once in advance, and one test is started in advance.
    flow.set_nodes_supplies(nodes, np.bincount(targets, minlength=node_count) - input_count)
    flow.set_node_supply(start, 1)
    flow.set_node_supply(reset, -1)
    run_interruptible(flow.solve, halt=get_budget().raise_if_expired)
    return len(arcs) + flow.optimal_cost() + test_cost


class ExactSearch:
    """Tightens ``bounds`` by SAT queries for a suite of a given size. Its methods may raise `Stopped`.

    A suite is a sequence of inputs and resets. Fixing its first symbols to resets shortens it.
    """

    def __init__(self, specification: Specification, bounds: Bounds[Suite]) -> None:
        sat = SatSolver()
        self._specification = specification
        self._bounds = bounds
        self._sat = sat
        self._reset = specification.input_count
        #: For each position after the first reset, a variable per input and one for a reset.
        self._symbols = [
            [sat.create_variable() for _ in range(self._reset + 1)] for _ in range(bounds.upper - 2)
        ]
        for variables in self._symbols:
            sat.add_clause(variables)
            sat.add_at_most(1, variables)
        self._remaining_work = 0

    def improve_bounds(self, work: int) -> None:
        """Spend about ``work`` conflicts on a smaller suite, and as many on a greater lower bound."""
        for is_descending in (True, False):
            self._remaining_work = work
            while self._remaining_work > 0 and not self._bounds.is_solved:
                self._try_size(self._bounds.upper - 1 if is_descending else self._bounds.lower)

    def _try_size(self, size: int) -> None:
        padding = self._symbols[: len(self._symbols) + 1 - size]
        conflict_count = self._sat.conflict_count
        is_satisfiable = self._sat.check_satisfiability(
            [variables[-1] for variables in padding], self._remaining_work
        )
        self._remaining_work -= self._sat.conflict_count - conflict_count + 20
        if is_satisfiable is None:
            self._remaining_work = 0
        elif not is_satisfiable:
            self._bounds.tighten_lower(size + 1)
        else:
            suite = self._decode_suite()
            if product := self._find_passing_mutant(suite.tests):
                self._require_detection(product)
            else:
                self._bounds.update_incumbent(suite.size, suite)

    def _decode_suite(self) -> Suite:
        words: list[Word] = [()]
        for variables in self._symbols:
            letter = list(map(self._sat.get_model_value, variables)).index(True)
            if letter == self._reset:
                words.append(())
            else:
                words[-1] += (letter,)
        words.sort()
        tests = [word for word, following in pairwise(words) if following[: len(word)] != word]
        return Suite(tests=[*tests, words[-1]])

    def _require_detection(self, product: _Product) -> None:
        """Add a variable per position and product state: the rest of the suite detects the mutant from it."""
        sat = self._sat
        detects = {0: sat.create_variable()}
        sat.add_clause([detects[0]])
        for variables in self._symbols:
            next_detects: dict[int, int] = {}
            for state, variable in detects.items():
                for symbol, successor in zip(variables, [*product[state], 0], strict=True):
                    if successor is None:
                        continue
                    if successor not in next_detects:
                        next_detects[successor] = sat.create_variable()
                    sat.add_clause([-variable, -symbol, next_detects[successor]])
            detects = next_detects
        for variable in detects.values():
            sat.add_clause([-variable])

    def _find_passing_mutant(self, tests: Sequence[Word]) -> _Product | None:
        """Return an inequivalent machine that passes the tests, by backtracking over its transitions."""
        specification = self._specification
        steps = []
        for test in tests:
            state = 0
            for index, letter in enumerate(test):
                steps.append((index == 0, letter, specification.outputs[state][letter]))
                state = specification.successors[state][letter]
        max_states = specification.state_count + specification.extra_states
        state_outputs = specification.state_outputs
        budget = get_budget()

        def extend_mutant(start: int, state: int, mutant: _Mutant, labels: list[int]) -> _Product | None:
            budget.raise_if_expired()
            for index in range(start, len(steps)):
                is_first, letter, output = steps[index]
                key = (0 if is_first else state, letter)
                if key not in mutant:
                    break
                state, mutant_output = mutant[key]
                if mutant_output != output:
                    return None
            else:
                return self._build_product(mutant)
            for successor in range(min(len(labels) + 1, max_states)):
                next_labels = labels if successor < len(labels) else [*labels, output]
                if state_outputs and next_labels[successor] != output:
                    continue
                if found := extend_mutant(
                    index + 1, successor, mutant | {key: (successor, output)}, next_labels
                ):
                    return found
            return None

        return extend_mutant(0, 0, {}, [state_outputs[0] if state_outputs else 0])

    def _build_product(self, mutant: _Mutant) -> _Product | None:
        """Return None if the mutant is equivalent. An undefined transition has an inequivalent completion."""
        specification = self._specification
        pairs = [(0, 0)]
        product: _Product = []
        for state, mutant_state in pairs:
            product.append([])
            for letter, successor in enumerate(specification.successors[state]):
                mutant_successor, output = mutant.get((mutant_state, letter), (0, None))
                if output != specification.outputs[state][letter]:
                    product[-1].append(None)
                    continue
                if (successor, mutant_successor) not in pairs:
                    pairs.append((successor, mutant_successor))
                product[-1].append(pairs.index((successor, mutant_successor)))
        return product if any(None in row for row in product) else None
