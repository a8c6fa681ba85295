"""Checks certificates, and decides which bounds of an answer are proved."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import inf
from typing import Literal

from teachdim.checker import reductions
from teachdim.checker.claim import Claim, Cost, round_cost
from teachdim.checker.control import refute_unless
from teachdim.checker.design import family_bounds
from teachdim.checker.design.family_encoding import check_family_refutation
from teachdim.checker.dimensions import key_bounds, non_clashing_bounds, shattering_bounds
from teachdim.checker.lessons import lesson_bounds
from teachdim.checker.sets import set_bounds
from teachdim.core.certificates import Side, read_bound
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.results import parse_fraction

#: Raises `Refuted` unless the claim's certificate proves the given bound.
type CertificateCheck = Callable[[Claim, Fraction | float], None]


def _check_implicit_bound(problem: str, claim: Claim, bound: Fraction | float) -> None:
    side = claim.certificate["side"]
    proved = IMPLICIT_BOUNDS[problem, side](claim)
    is_proved = proved >= bound if side == "lower" else proved <= bound
    refute_unless(is_proved, f"counting does not give the bound {bound}")


def _check_reduced_bounds(claim: Claim, problem: str) -> None:
    check_optimality(claim, problem)


#: For each problem, side and certificate kind, the check function.
CERTIFICATE_CHECKS: dict[tuple[str, Side, str], CertificateCheck] = {
    ("vcd", "upper", "counting"): partial(_check_implicit_bound, "vcd"),
    ("littlestone", "upper", "counting"): partial(_check_implicit_bound, "littlestone"),
    ("key", "lower", "counting"): partial(_check_implicit_bound, "key"),
    ("nctd", "lower", "counting"): partial(_check_implicit_bound, "nctd"),
    ("vcd", "upper", "branching"): shattering_bounds.check_vcd_branching,
    ("littlestone", "upper", "learner_strategy"): shattering_bounds.check_learner_strategy,
    ("key", "lower", "adversary_strategy"): key_bounds.check_adversary_strategy,
    ("key", "lower", "hard_row"): key_bounds.check_teaching_bound,
    ("nctd", "lower", "clique_weights"): non_clashing_bounds.check_clique_weights,
    ("nctd", "lower", "drup"): non_clashing_bounds.check_pair_refutation,
    ("lesson", "lower", "game_search"): lesson_bounds.check_lower_search,
    ("lesson", "upper", "game_search"): lesson_bounds.check_upper_search,
    ("lesson", "lower", "truncated_expectation"): lesson_bounds.check_truncated_expectation,
    ("lesson", "lower", "witness"): lesson_bounds.check_witness_bound,
    ("lesson", "lower", "reduction"): partial(reductions.check_lesson_reduction, _check_reduced_bounds),
    ("design", "lower", "reduction"): partial(reductions.check_family_reduction, _check_reduced_bounds),
    ("design", "upper", "reduction"): partial(reductions.check_family_reduction, _check_reduced_bounds),
    ("design", "lower", "counting"): family_bounds.check_counting,
    ("design", "lower", "hollow_star"): family_bounds.check_hollow_star,
    ("design", "lower", "adversary_search"): family_bounds.check_adversary_search,
    ("design", "lower", "priors"): family_bounds.check_priors,
    ("design", "lower", "drup"): check_family_refutation,
    ("teaching_set", "lower", "branching_tree"): set_bounds.check_teaching_set_tree,
    ("teaching_set", "lower", "nonempty"): set_bounds.check_nonempty_lesson,
    ("diagnosis", "lower", "branching_tree"): set_bounds.check_diagnosis_tree,
    ("panel", "lower", "branching_tree"): set_bounds.check_panel_tree,
    ("panel", "lower", "counting"): set_bounds.check_panel_counting,
    ("td", "lower", "hard_row"): set_bounds.check_hard_row,
    ("rtd", "lower", "hard_subclass"): set_bounds.check_hard_subclass,
}

#: For each problem and side, a cheap bound that needs no data, so the checker derives it for every result.
IMPLICIT_BOUNDS: dict[tuple[str, Side], Callable[[Claim], Cost]] = {
    ("vcd", "upper"): shattering_bounds.compute_shattering_bound,
    ("littlestone", "upper"): shattering_bounds.compute_shattering_bound,
    ("key", "lower"): key_bounds.compute_leaf_bound,
    ("nctd", "lower"): non_clashing_bounds.compute_pattern_bound,
    ("lesson", "lower"): lesson_bounds.compute_trivial_lower_bound,
    ("lesson", "upper"): lesson_bounds.compute_trivial_upper_bound,
    ("design", "lower"): family_bounds.compute_trivial_family_bound,
    ("teaching_set", "lower"): set_bounds.bound_teaching_set,
    ("diagnosis", "lower"): set_bounds.bound_diagnosis,
    ("panel", "lower"): set_bounds.bound_panel,
    ("td", "lower"): set_bounds.bound_td,
    ("rtd", "lower"): set_bounds.bound_rtd,
}


@dataclass(frozen=True)
class Optimality:
    """What is proved of one answer's bounds."""

    #: ``proved``: the value or the impossibility. ``bounded``: both stated bounds, which differ.
    status: Literal["proved", "bounded", "unchecked", "not_applicable"]
    #: The sides whose stated bound is not proved.
    unchecked: tuple[Side, ...] = ()
    #: The best proved bounds. None if there is none, or if the answer is impossible.
    lower: int | float | None = None
    upper: int | float | None = None

    def to_json(self) -> Json:
        return vars(self) | {"unchecked": list(self.unchecked)}

    def format_summary(self) -> str:
        if self.status != "unchecked":
            return {"proved": "optimal: proved", "bounded": "both bounds: proved"}.get(self.status, "")
        if len(self.unchecked) == 2:
            return "both bounds are unchecked"
        return f"the {self.unchecked[0]} bound is unchecked"


def check_optimality(claim: Claim, problem: str) -> Optimality:
    """Check the certificate, if any. The witness must be checked first, since that records its bound."""
    status = claim.answer["status"]
    if "certificate" in claim.answer:
        _check_certificate(claim, problem)
    if status == "not_applicable":
        return Optimality("not_applicable")
    unchecked = _list_unchecked_sides(claim)
    if unchecked and status != "impossible":
        for side in unchecked:
            if (problem, side) in IMPLICIT_BOUNDS:
                claim.record_bound(side, IMPLICIT_BOUNDS[problem, side](claim))
        unchecked = _list_unchecked_sides(claim)
    _check_stated_bounds(claim)
    lower = _to_json_bound(claim.proved_bounds["lower"])
    upper = _to_json_bound(claim.proved_bounds["upper"])
    if unchecked:
        return Optimality("unchecked", unchecked, lower, upper)
    return Optimality("bounded" if status == "bounded" else "proved", (), lower, upper)


def _check_certificate(claim: Claim, problem: str) -> None:
    side = claim.certificate["side"]
    kind = claim.certificate["kind"]
    refute_unless(claim.answer["status"] != "not_applicable", "it is not applicable, but has a certificate")
    refute_unless(
        (problem, side, kind) in CERTIFICATE_CHECKS,
        f"a certificate of kind {kind!r} does not prove the {side} bound of this question",
    )
    bound = read_bound(claim.certificate)
    try:
        CERTIFICATE_CHECKS[problem, side, kind](claim, bound)
    except Refuted as error:
        raise Refuted(f"its certificate is invalid: {error}") from None
    claim.record_bound(side, bound)


def _check_stated_bounds(claim: Claim) -> None:
    """No proved bound contradicts the stated bound on the other side."""
    lower = round_cost(claim.proved_bounds["lower"])
    upper = round_cost(claim.proved_bounds["upper"])
    stated_lower = inf if claim.answer["status"] == "impossible" else claim.answer["lower"]
    stated_upper = claim.answer["upper"]
    if not upper >= stated_lower:
        raise Refuted(f"it is at most {upper}, below the stated {stated_lower}")
    if stated_upper is not None and not lower <= stated_upper:
        raise Refuted(f"it is at least {lower}, above the stated {stated_upper}")


def _list_unchecked_sides(claim: Claim) -> tuple[Side, ...]:
    answer = claim.answer
    lower = claim.proved_bounds["lower"]
    upper = claim.proved_bounds["upper"]
    if answer["status"] == "impossible":
        return () if lower == inf else ("lower",)
    if answer["status"] == "exact" and lower >= upper:
        return ()
    if answer["status"] == "exact":  # exact arithmetic, since two fractions can round to one float
        value = parse_fraction(answer["fraction"]) if "fraction" in answer else answer["value"]
        has_lower = lower >= value
        has_upper = upper <= value
    else:
        has_lower = round_cost(lower) >= answer["lower"]
        has_upper = answer["upper"] is None or round_cost(upper) <= answer["upper"]
    sides: tuple[Side, ...] = () if has_lower else ("lower",)
    return sides if has_upper else (*sides, "upper")


def _to_json_bound(bound: Cost) -> int | float | None:
    return None if bound == inf else round_cost(bound)
