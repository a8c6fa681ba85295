"""Checks a clausal proof of unsatisfiability by reverse unit propagation, with two watched literals.

Reference: Goldberg and Novikov, *Verification of Proofs of Unsatisfiability for CNF Formulas*, DATE 2003.
"""

from collections import defaultdict
from collections.abc import Iterable

from teachdim.checker.control import Poll, refute_unless


def check_refutation(clauses: Iterable[list[int]], proof: Iterable[int], poll: Poll) -> None:
    """Each zero-terminated lemma of ``proof`` follows by unit propagation, and so does the empty clause."""
    formula = _Formula()
    for clause in clauses:
        poll()
        formula.add_clause(clause)
    lemma: list[int] = []
    for literal in proof:
        if literal:
            lemma.append(literal)
            continue
        poll()
        refute_unless(formula.is_implied(lemma), "a lemma does not follow by unit propagation")
        formula.add_clause(lemma)
        lemma = []
    refute_unless(formula.is_unsatisfiable, "its lemmas do not give a contradiction")


class _Formula:
    def __init__(self) -> None:
        self.is_unsatisfiable = False
        self._true_literals: set[int] = set()
        #: For each literal, the clauses that have it at index 0 or 1.
        self._watches: dict[int, list[list[int]]] = defaultdict(list)

    def add_clause(self, clause: list[int]) -> None:
        if self.is_unsatisfiable or not self._true_literals.isdisjoint(clause):
            return
        literals = [literal for literal in dict.fromkeys(clause) if -literal not in self._true_literals]
        if len(literals) >= 2:
            self._watches[literals[0]].append(literals)
            self._watches[literals[1]].append(literals)
        else:
            self.is_unsatisfiable = not literals or self._propagate_units(literals)

    def is_implied(self, lemma: list[int]) -> bool:
        if self.is_unsatisfiable or not self._true_literals.isdisjoint(lemma):
            return True
        trail = [-literal for literal in dict.fromkeys(lemma) if -literal not in self._true_literals]
        has_conflict = self._propagate_units(trail)
        self._true_literals.difference_update(trail)
        return has_conflict

    def _propagate_units(self, trail: list[int]) -> bool:
        """Assign the literals in ``trail`` and append their consequences. Return True on a conflict."""
        true_literals = self._true_literals
        true_literals.update(trail)
        for assigned in trail:
            watching = self._watches[-assigned]
            for clause_index in reversed(range(len(watching))):
                clause = watching[clause_index]
                if clause[0] == -assigned:
                    clause[0], clause[1] = clause[1], clause[0]
                if clause[0] in true_literals:
                    continue
                for index in range(2, len(clause)):
                    if -clause[index] not in true_literals:
                        clause[1], clause[index] = clause[index], clause[1]
                        self._watches[clause[1]].append(clause)
                        watching[clause_index] = watching[-1]
                        watching.pop()
                        break
                else:
                    if -clause[0] in true_literals:
                        return True
                    true_literals.add(clause[0])
                    trail.append(clause[0])
        return False
