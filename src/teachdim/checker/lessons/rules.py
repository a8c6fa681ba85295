"""The rules of a teaching game, as the options of a lesson or of a designed learner state them."""

from collections import Counter
from fractions import Fraction
from functools import cached_property, partial
from math import lcm

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.lessons.reference_learners import ReferenceLearner, create_reference_learner
from teachdim.checker.table import Examples
from teachdim.core.errors import Refuted
from teachdim.core.label_matrix import YES_NO

#: The column of an example, or None for the binary teacher's "no".
type Response = str | None


class Game:
    """The rules that do not depend on the learner or the target."""

    def __init__(self, claim: Claim) -> None:
        self.table = claim.table
        self.options = claim.options
        self.poll = claim.poll
        #: By column name, the integer weight with which the teacher draws it. A weight of 0 excludes it.
        self.weights = self.table.get_shared("weights", partial(_read_weights, claim))
        self.teacher = self.options["teacher"]
        self.positive = bool(self.options.get("positive"))
        self.uses_queries = self.options["protocol"] == "queries"
        self.start_row = self.table.get_row_index(self.options["start"])
        self.all_rows = self.table.all_rows

    @property
    def allows_all_examples(self) -> bool:
        """Whether the teacher may show any example, and so has a counterexample to every wrong query."""
        return not self.positive and (not self.options.get("weights") or all(self.weights.values()))

    def get_allowed_examples(self, name: str) -> Examples:
        """Return the examples of the row ``name`` that the teacher may show."""
        examples = self.table.get_examples(name, positive=self.positive)
        return {column: label for column, label in examples.items() if self.weights[column]}

    def get_column_lengths(self) -> np.ndarray:
        """Return the length of each column's word, which the teacher ``shortest`` minimizes."""
        if self.table.hypotheses.column_coordinates is None:
            raise Refuted("the columns have no length")
        return self.table.hypotheses.column_coordinates[:, 0]


def check_rules(claim: Claim) -> None:
    """The options define a game on the table, as they must for the solvers."""
    options = claim.options
    hypotheses = claim.table.hypotheses
    claim.table.check_complete("a game")
    refute_unless(options.keys() >= {"protocol", "teacher", "start"}, "the options name no game")
    refute_unless(
        options["protocol"] == "queries" or options["teacher"] == "best", "samples has only one teacher"
    )
    is_yes_no = set(hypotheses.values) <= {YES_NO}
    refute_unless(is_yes_no or not options.get("positive"), "positive needs yes/no columns")
    if weights := options.get("weights"):
        refute_unless(options["teacher"] == "random", "weights need the random teacher")
        refute_unless(weights.keys() == set(hypotheses.instances), "weights must have exactly the columns")


def _read_weights(claim: Claim) -> dict[str, int]:
    check_rules(claim)
    columns = claim.table.hypotheses.instances
    if not claim.options.get("weights"):
        return dict.fromkeys(columns, 1)
    weights = {column: Fraction(claim.options["weights"][column]) for column in columns}
    scale = lcm(*(weight.denominator for weight in weights.values()))
    return {column: int(weight * scale) for column, weight in weights.items()}


class TargetGame(Game):
    """The game of one learner for the target that the claim's answer names."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        self.learner = self.table.get_shared("learner", self._create_learner)
        self.target_name = claim.answer["name"]
        self.target_row = self.table.get_row_index(self.target_name)
        self.target_bit = 1 << self.target_row
        self._target_codes = self.table.hypotheses.labels.codes[self.target_row]
        self._consistent_rows: dict[str, int] = {}

    def _create_learner(self) -> ReferenceLearner:
        return create_reference_learner(self.table, self.options["learner"], self.start_row, self.weights)

    @cached_property
    def root_space(self) -> int:
        """The rows that the learner may ever choose: with a ranking, those not after the target."""
        get_rows = self.learner.get_weakly_preferred_rows
        return get_rows(self.target_row) if get_rows else self.all_rows

    def is_teacher_first(self) -> bool:
        """Whether an example precedes the learner's first update."""
        has_example = self._target_codes.any() if self.positive else len(self._target_codes)
        return not self.uses_queries and bool(has_example)

    def restrict_rows(self, version_space: int, query: int, response: Response) -> int:
        """Return the version space after the teacher's ``response`` to the row ``query``."""
        if response is None:
            return version_space & ~(1 << query)
        if response not in self._consistent_rows:
            label = self.table.get_label(self.target_name, response)
            self._consistent_rows[response] = self.table.get_consistent_rows(response, label)
        return version_space & self._consistent_rows[response]

    def find_competing_rows(self, version_space: int) -> int:
        """Return the wrong rows of ``version_space`` that the learner may choose."""
        wrong_rows = version_space ^ self.target_bit
        return wrong_rows and wrong_rows & self.root_space

    def get_response_weights(self, query: int) -> dict[Response, int]:
        """Return the responses that the teacher may give to the row ``query``, each with its weight."""
        self.poll()
        if self.teacher == "binary":
            return {None: 1}
        hypotheses = self.table.hypotheses
        is_counterexample = hypotheses.labels.codes[query] != self._target_codes
        if self.positive:
            is_counterexample &= self._target_codes == 1
        columns = is_counterexample.nonzero()[0]
        if self.teacher == "shortest":
            lengths = self.get_column_lengths()[columns]
            columns = columns[lengths == min(lengths, default=0)]
        names = map(hypotheses.instances.__getitem__, columns.tolist())
        return {name: weight for name in names if (weight := self.weights[name])}

    def find_responses(self, query: int) -> Counter[int]:
        """Return the subsets of `root_space` that the responses to ``query`` leave, with their weights."""
        responses = Counter[int]()
        for response, weight in self.get_response_weights(query).items():
            responses[self.restrict_rows(self.root_space, query, response)] += weight
        return responses
