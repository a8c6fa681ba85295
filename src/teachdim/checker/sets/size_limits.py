"""Checks ``max_examples`` and ``max_columns``: what the witness and each point of the curve leave."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from math import comb

from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json


def check_best_examples(claim: Claim) -> str:
    """The examples are the target's, and leave the stated number of rows."""
    table = claim.table
    name = claim.answer["name"]

    def count_rows(witness: Json) -> int:
        claim.check_examples(name, witness["examples"])
        rows = table.compute_version_space(witness["examples"])
        return 1 + (rows & ~table.get_same_outcome_rows(name)).bit_count()

    claim.record_bound("lower", 1)
    return _check_curve(claim, claim.options["max_examples"], "examples", count_rows)


def check_best_columns(claim: Claim) -> str:
    """The columns leave the stated number of separable pairs together."""
    table = claim.table
    count_pairs = cache(lambda columns: _count_unseparated_pairs(table, columns))

    def count_separable_pairs(witness: Json) -> int:
        return count_pairs(tuple(witness["columns"])) - count_pairs(tuple(table.hypotheses.instances))

    return _check_curve(claim, claim.options["max_columns"], "columns", count_separable_pairs)


def _check_curve(claim: Claim, max_size: int, key: str, evaluate: Callable[[Json], int]) -> str:
    points = claim.answer.get("curve", ())
    refute_unless(points, "it has no curve")
    for point in points:
        witness = point["witness"]
        subject = f"the curve's point {point['size']}"
        refute_unless(witness["kind"] == claim.witness["kind"], f"{subject} has another kind of witness")
        refute_unless(len(witness[key]) <= point["size"] <= max_size, f"{subject} has too many {key}")
        value = evaluate(witness)
        refute_unless(point["lower"] <= value == point["upper"], f"{subject} leaves {value}")
    for smaller, larger in pairwise(points):
        refute_unless(smaller["size"] < larger["size"], "the curve's sizes must ascend")
        refute_unless(larger["lower"] <= smaller["upper"], "the curve cannot rise")
    is_last_point = all(points[-1][name] == claim.answer[name] for name in ("lower", "upper", "witness"))
    refute_unless(is_last_point, "the answer is not the last point of its curve")
    return claim.confirm_bound("upper", points[-1]["upper"])


def _count_unseparated_pairs(table: BitsetClass, columns: tuple[str, ...]) -> int:
    """Return the number of pairs of rows with different outcomes that differ on none of ``columns``."""
    hypotheses = table.hypotheses
    indices = list(map(table.get_column_index, columns))
    if not hypotheses.has_partial_cells:
        patterns = [codes.tobytes() for codes in hypotheses.labels.take_columns(indices)]
        pattern_counts = Counter(patterns).values()
        outcome_counts = Counter(zip(patterns, hypotheses.outcomes or table.names, strict=True)).values()
        return sum(comb(size, 2) for size in pattern_counts) - sum(comb(size, 2) for size in outcome_counts)
    ordered_pair_count = 0
    for name in table.names:
        rows = table.compute_version_space(table.get_examples(name, columns))
        ordered_pair_count += (rows & ~table.get_same_outcome_rows(name)).bit_count()
    return ordered_pair_count // 2
