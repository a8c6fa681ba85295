"""Checks that the parts of a result agree with each other: bounds, targets and inseparable pairs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import combinations

import numpy as np

from teachdim.checker.claim import Claim, compute_column_cost
from teachdim.checker.conflict_graph import get_conflict_graph
from teachdim.checker.control import refute_unless
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.results import parse_fraction

#: The measures whose witness proves the lower bound. All other witnesses prove the upper bound.
LOWER_BOUND_MEASURES = ("vcd", "littlestone", "xtd", "star", "natarajan")
#: In each chain, a measure is at most the later ones. A family of learners contains the later families.
_INEQUALITY_CHAINS = [
    ("nctd", "rtd", "td", "key", "panel"),
    ("vcd", "littlestone", "key", "panel"),
    ("tdmin", "rtd", "td"),
    ("std", "td", "xtd", "key"),
    ("vcd", "ucs", "littlestone"),
    ("vcd", "natarajan", "star"),
    ("natarajan", "vcd"),
    ("sdc", "littlestone"),
    ("lvs", "gvs", "global", "const"),
    ("lvs", "local", "global", "const"),
    ("lvs", "wsls"),
    ("lvs_queries", "gvs_queries", "global_queries", "const_queries"),
    ("lvs_queries", "local_queries", "global_queries", "const_queries"),
    ("lvs_queries", "wsls_queries"),
]
#: The other options have no effect if they are empty or false.
_OPTION_DEFAULTS = {"margin": 1, "objective": "worst", "protocol": "samples", "teacher": "best"}
#: Release 0.2.0 truncated ``inseparable`` at this length without setting ``inseparable_truncated``.
_MAX_PAIR_COUNT = 1_000_000


def drop_default_options(options: Json) -> Json:
    return {name: value for name, value in options.items() if value and value != _OPTION_DEFAULTS.get(name)}


def check_bounds(answer: Json) -> None:
    """The value, the bounds and the fraction fit the status."""
    status = answer["status"]
    value = answer["value"]
    lower = answer["lower"]
    upper = answer["upper"]
    if status == "exact":
        is_consistent = value is not None and lower == value == upper
    elif status == "bounded":
        is_rounded = float in (type(lower), type(upper))  # two fractions can round to one float
        is_consistent = (
            value is None
            and lower is not None
            and (upper is None or lower < upper or (is_rounded and lower == upper))
        )
    else:
        is_consistent = value is None and lower is None and upper is None
        refute_unless(answer["witness"] is None, f"an answer that is {status} cannot have a witness")
    if not is_consistent:
        numbers = f"a value of {value} and bounds of {lower} and {upper}"
        raise Refuted(f"{numbers} are not those of an answer that is {status}")
    refute_unless(
        status == "exact" or not answer.get("alternatives"), "only an exact answer has alternatives"
    )
    if "fraction" in answer:
        is_equal = value is not None and float(parse_fraction(answer["fraction"])) == float(value)
        refute_unless(is_equal, "its fraction is not its value")


def check_bounds_without_witness(claim: Claim, question: str) -> None:
    """A stopped search states the bound that a witness proves only if it has that witness."""
    lower = claim.answer["lower"]
    if question in LOWER_BOUND_MEASURES:
        refute_unless(lower == 0, "a lower bound above 0 must have a witness")
    elif question != "automaton":
        refute_unless(claim.answer["upper"] is None, "an upper bound must have a witness")
        if question in ("test-suite", "design", "group"):
            return
        sum_costs = partial(compute_column_cost, claim.table.hypotheses.instances, claim.options)
        total_cost = claim.table.get_shared("total_cost", sum_costs)
        can_repeat_columns = question == "key" and (
            claim.options.get("two_way") or claim.table.hypotheses.labels.value_sets
        )
        refute_unless(
            can_repeat_columns or lower <= float(total_cost),
            f"all the columns cost less than {lower}",
        )


def check_alternatives(claim: Claim) -> None:
    """The alternatives are distinct, and of the same kind as the witness."""
    witnesses = claim.all_witnesses
    if len(witnesses) == 1:
        return
    kind = claim.witness["kind"]
    refute_unless(all(witness["kind"] == kind for witness in witnesses), "its witnesses differ in kind")
    refute_unless(
        kind in ("teaching_set", "diagnosis", "panel"), f"a witness of kind {kind} has no alternatives"
    )
    column_sets = {frozenset(witness["columns" if kind == "panel" else "examples"]) for witness in witnesses}
    refute_unless(
        len(column_sets) == len(witnesses), "an alternative duplicates the witness or another alternative"
    )


def check_inequalities(
    lower_bounds: Mapping[str, float | None], upper_bounds: Mapping[str, float | None]
) -> None:
    """No lower bound exceeds the upper bound of a measure that is at least as large."""
    for chain in _INEQUALITY_CHAINS:
        for smaller, larger in combinations(chain, 2):
            lower = lower_bounds.get(smaller)
            upper = upper_bounds.get(larger)
            refute_unless(
                lower is None or upper is None or lower <= upper,
                f"{smaller} is at least {lower} and {larger} at most {upper}, but {smaller} ≤ {larger}",
            )


def check_targets(table: BitsetClass, document: Json) -> None:
    """The targets of `teach` are the requested ones."""
    names = [target["name"] for target in document["targets"]]
    rows = set(map(table.get_row_index, names))
    refute_unless(len(rows) == len(names), "targets lists a row twice")
    requested = document.get("requested_targets", names)
    for name in table.names if requested == "all" else requested:
        if table.get_row_index(name) not in rows:
            raise Refuted(f"the requested target {name!r} has no answer")
    refute_unless(
        requested == "all" or set(requested) == set(names), "targets lists a row that was not requested"
    )


def check_worst_target(document: Json) -> None:
    """``answer`` has the greatest bounds of ``targets``, and the witness of the one that it names."""
    worst = document["answer"]
    targets = document["targets"]
    check_bounds(worst)
    if any(target["lower"] is None for target in targets):
        refute_unless(worst["lower"] is None, "the worst target has a cost, though another cannot be taught")
    else:
        upper_bounds = [target["upper"] for target in targets]
        lower = max(target["lower"] for target in targets)
        upper = None if None in upper_bounds else max(upper_bounds)
        is_equal = worst["lower"] == lower and worst["upper"] == upper
        refute_unless(is_equal, f"the worst target costs {lower} to {upper}")
    entry: Json = next((target for target in targets if target["name"] == worst["name"]), {})
    refute_unless(entry, f"the worst target {worst['name']!r} is not among the targets")
    # Only the lower bound can come from another target, and with it the status, value and fraction.
    keys = ["witness", "upper", "alternatives", "curve"]
    if worst["lower"] is None:
        keys.append("status")
    if "fraction" in worst and "fraction" in entry:
        keys.append("fraction")
    for key in keys:
        refute_unless(worst.get(key) == entry.get(key), f"the worst target has another {key} in targets")


def is_pair_list_truncated(document: Json) -> bool:
    return document.get("inseparable_truncated") or len(document.get("inseparable", ())) >= _MAX_PAIR_COUNT


def check_inseparable_pairs(table: BitsetClass, document: Json, names: Iterable[str]) -> None:
    """Each pair is inseparable. Unless the list is truncated, it has every pair with a row in ``names``."""
    hypotheses = table.hypotheses
    pairs = [sorted(map(table.get_row_index, pair)) for pair in document.get("inseparable", [])]
    rows = np.array(pairs, int).reshape(-1, 2)
    outcomes = hypotheses.outcomes or table.names

    def format_pair(pair: list[int]) -> str:
        return " and ".join(repr(table.names[row]) for row in pair)

    for chunk in table.iter_chunks(len(pairs)):
        is_separable = table.find_differences(rows[chunk, 0], rows[chunk, 1]).any(axis=1)
        if is_separable.any():
            raise Refuted(f"{format_pair(pairs[chunk][is_separable.argmax()])} are not inseparable")
    for (first, second), count in Counter(map(tuple, pairs)).items():
        if outcomes[first] == outcomes[second]:
            raise Refuted(f"{format_pair([first, second])} need not be told apart")
        if count > 1:
            raise Refuted(f"inseparable lists {format_pair([first, second])} twice")
    graph = get_conflict_graph(table)
    if is_pair_list_truncated(document) or graph.is_complete:
        return
    pair_counts = np.bincount(rows.ravel(), minlength=len(hypotheses))
    for name in names:
        row = table.get_row_index(name)
        expected_count = graph.count_inseparable_rows(row)
        refute_unless(
            pair_counts[row] == expected_count,
            f"inseparable lists {pair_counts[row]} of the {expected_count} pairs that contain {name!r}",
        )
