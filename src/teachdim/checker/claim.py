"""The input of a check function: one saved answer, its options and its hypothesis class."""

from collections.abc import Collection
from dataclasses import dataclass, field
from fractions import Fraction
from math import inf

from teachdim.checker.control import Poll, refute_unless, skip_poll
from teachdim.checker.table import BitsetClass, Examples
from teachdim.core.certificates import Side
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.results import parse_fraction, to_json_number

#: A float is either infinite or an upper bound on an expectation.
type Cost = int | Fraction | float


def round_cost(cost: Cost) -> int | float:
    """Round as a saved answer does."""
    return cost if isinstance(cost, (int, float)) else to_json_number(cost) or 0


def compute_column_cost(columns: Collection[str], options: Json) -> Fraction | int:
    costs = options.get("costs")
    if not costs:
        return len(columns)
    return sum(Fraction(costs.get(column, 1)) for column in columns)


@dataclass(frozen=True)
class Claim:
    """One answer of a saved result, with the options and the class that it refers to."""

    #: None for a result without a class, such as that of `automaton`.
    optional_table: BitsetClass | None
    options: Json
    answer: Json
    poll: Poll = skip_poll
    #: The number of targets in the result, which share the work that `verify` spends on implicit bounds.
    target_count: int = 1
    #: The best bounds that the checks have proved so far.
    proved_bounds: dict[Side, Cost] = field(default_factory=lambda: {"lower": 0, "upper": inf}, init=False)

    @property
    def table(self) -> BitsetClass:
        if self.optional_table is None:
            raise Refuted("the result has no class")
        return self.optional_table

    @property
    def witness(self) -> Json:
        return self.answer["witness"]

    @property
    def certificate(self) -> Json:
        return self.answer["certificate"]

    @property
    def all_witnesses(self) -> list[Json]:
        """The witness, followed by its alternatives."""
        return [self.witness, *self.answer.get("alternatives", ())]

    def get_allowed_examples(self) -> Examples:
        """Return the examples of the row that the answer names, or with ``positive`` those labelled yes."""
        return self.table.get_examples(self.answer["name"], positive=self.options.get("positive", False))

    def check_examples(self, name: str, examples: Examples) -> None:
        """The examples have the labels of the row ``name``, and the options allow them."""
        expected = self.table.get_examples(name, examples)
        for column, label in examples.items():
            if expected.get(column) != label:
                raise Refuted(f"{name!r} does not have {column} = {label}")
            if label != "yes" and self.options.get("positive"):
                raise Refuted(f"{column} = {label} is not a positive example")

    def record_bound(self, side: Side, cost: Cost) -> None:
        """Record that ``cost`` is a proved bound."""
        select = max if side == "lower" else min
        self.proved_bounds[side] = select(self.proved_bounds[side], cost)

    def confirm_bound(self, bound: Side, cost: Cost) -> str:
        """Check that the witness's ``cost`` is within the stated bounds, and describe the proved bound."""
        lower = self.answer["lower"]
        upper = self.answer["upper"]
        number = round_cost(cost)
        if self.answer[bound] is None:
            raise Refuted(f"there is a witness but no {bound} bound")
        if upper is not None and not number <= upper:
            raise Refuted(f"the witness gives {number:.15g}, above the stated {upper}")
        if not number >= lower:
            raise Refuted(f"the witness gives {number:.15g}, below the stated {lower}")
        if "fraction" in self.answer and not isinstance(cost, float):
            fraction = parse_fraction(self.answer["fraction"])
            refute_unless(fraction == cost, "the witness gives another fraction")
        self.record_bound(bound, cost)
        return f"the {bound} bound"
