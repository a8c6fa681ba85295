from itertools import product

import pytest

from teachdim import InputError
from teachdim.analysis.class_search.conditions import Condition
from teachdim.checker.condition import evaluate_condition


@pytest.mark.parametrize(
    ("text", "predicate"),
    [
        ("rtd > vcd", lambda r, v: r > v),
        ("RTD ≥ 2×vcd − 1", lambda r, v: r >= 2 * v - 1),
        ("1 < rtd <= vcd != 3", lambda r, v: 1 < r <= v != 3),
        ("not (rtd == 1 or vcd < 2) and not 0 < vcd < rtd", lambda r, v: r != 1 and v >= max(2, r)),
        ("rtd / 49 * 49 == vcd", lambda r, v: r == v),
        ("rtd / vcd > 3/2", lambda r, v: v > 0 and 2 * r > 3 * v),
        ("not rtd // vcd == 1", lambda r, v: v == 0 or r // v != 1),
        ("2^rtd % 3 == max(1, abs(-vcd), min(rtd, 0))", lambda r, v: 2**r % 3 == max(1, v)),
        ("vcd ** -1 < +rtd", lambda r, v: v * r > 1),
    ],
)
def test_evaluation_matches_checker(text, predicate):
    condition = Condition.parse(text)
    assert Condition.parse(condition.text) == condition
    for rtd, vcd in product(range(5), repeat=2):
        values = {"rtd": rtd, "vcd": vcd}
        assert (
            (condition.compute_violation(values) == 0)
            == evaluate_condition(condition.text, values)
            == predicate(rtd, vcd)
        )


def test_violation_grows_with_distance():
    condition = Condition.parse("global > 3 and hypotheses == 10")
    values = [{"global": cost, "hypotheses": rows} for cost, rows in [(4, 10), (3, 10), (2, 10), (2, 12)]]
    assert list(map(condition.compute_violation, values)) == [0, 1, 2, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Cannot read"),
        ("rtd >", "Cannot read"),
        ("rtd = vcd", "=="),
        ("rdt > vcd", "Did you mean 'rtd'"),
        ("rtd", "not a comparison"),
        ("rtd and vcd > 1", "not a comparison"),
        ("rtd is vcd", "not a comparison"),
        ("(rtd > 1) + 1 > 1", "not a number"),
        ("rtd > 1.5", "3/2"),
        ("rtd > 1e3", "Cannot read"),
        ("rtd << 2 > 1", "not a number"),
        ("print(1) > 0", "not a number"),
        ("max(rtd) > 0", "not a number"),
        ("open('x', 'w') > 0", "cannot contain"),
        ("9**9**9 > rtd", "too large"),
        ("rtd ** (1/2) > 1", "not an integer"),
        ("(" * 250 + "rtd", "Cannot read"),
        ("-" * 390 + "1 > rtd", "nested"),
        ("rtd + " * 100 + "1 > 0", "at most 400"),
    ],
)
def test_malformed_condition_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        Condition.parse(text)
