"""Checks a bound that follows from the answer to another question about the same table.

The checker derives that question from the result's options. The certificate holds only its answer.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from math import inf

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.design.family_game import FamilyGame
from teachdim.checker.dimensions.shattering import check_mistake_tree
from teachdim.checker.lessons.rules import TargetGame
from teachdim.checker.lessons.strategy import check_strategy
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.hypothesis_class import HypothesisClass

#: Checks a claim's certificate for a problem, and records the bounds that are proved.
type BoundCheck = Callable[[Claim, str], object]

#: Mansouri et al. (2019), Theorem 1. The counterexamples of any play are a lesson under ``samples`` too.
_DIMENSION_BY_FAMILY = {"const": "td", "global": "rtd", "local": "rtd", "gvs": "nctd"}


def list_reductions(options: Json) -> dict[str, float]:
    """Return the problems that bound a family's cost from below, each with the most that it can prove."""
    family = options["family"]
    reductions = {}
    if family == "const" and options["teacher"] != "best":
        reductions["lesson"] = inf
    if family in _DIMENSION_BY_FAMILY and options["teacher"] != "binary":
        # At cost 1 a local learner uses only one ranking.
        reductions[_DIMENSION_BY_FAMILY[family]] = 2 if family == "local" else inf
    if options["teacher"] == "worst" and not options["positive"] and not options.get("membership"):
        reductions["littlestone"] = inf
    if options["teacher"] == "worst" and options.get("membership") and not options.get("improper"):
        reductions["teaching_set"] = inf
    return reductions


def get_rule_options(options: Json) -> Json:
    """Return the options that `design` shares with `teach`."""
    return {key: options.get(key) for key in ("protocol", "teacher", "start", "positive", "weights")}


def append_majority_row(hypotheses: HypothesisClass) -> HypothesisClass:
    """Return the class with a last row of each column's commonest label, which no row may have already.

    An adversary can answer membership and proper queries from that row. Once a single other row is left, one
    more example completes a teaching set for it.
    """
    codes = hypotheses.labels.codes
    majority_codes = np.array([np.bincount(column).argmax() for column in codes.T], codes.dtype)
    extended = HypothesisClass.from_codes(np.vstack([codes, majority_codes]), values=hypotheses.values)
    refute_unless(not (codes == majority_codes).all(axis=1).any(), "a row has all the majority labels")
    return extended


def compute_learner_ranks(game: TargetGame) -> list[int]:
    if game.learner.get_weakly_preferred_rows is None:
        raise Refuted("the learner has no fixed ranking")
    get_rows = game.learner.get_weakly_preferred_rows
    ranks = []
    for row in range(len(game.table.names)):
        game.table.poll()
        ranks.append(get_rows(row).bit_count())
    return ranks


def check_family_reduction(check_bounds: BoundCheck, claim: Claim, bound: Fraction | float) -> None:
    game = FamilyGame(claim)
    problem = claim.certificate["problem"]
    side = claim.certificate["side"]
    reductions = list_reductions(claim.options)
    refute_unless(
        problem in reductions and bound <= reductions[problem], f"{problem} does not bound this cost"
    )
    if problem == "littlestone":
        reason = game.table.hypotheses.describe_multivalued_column(problem)
        refute_unless(not reason, f"{reason}")
    if side == "upper":  # Littlestone's Standard Optimal Algorithm
        is_equal = problem == "littlestone" and game.improper
        refute_unless(is_equal, f"{problem} is only a lower bound on this cost")
    options: Json = {"positive": game.positive}
    if problem == "lesson":
        options = {"learner": {"name": "const"}, **get_rule_options(claim.options)}
    hypotheses = game.table.hypotheses
    if problem == "teaching_set":
        hypotheses = append_majority_row(hypotheses)
        name = claim.certificate["reduced_answer"]["name"]
        refute_unless(name == hypotheses.names[-1], "it is not for the row of majority labels")
        bound += 1
    _check_reduced_answer(check_bounds, claim, BitsetClass(hypotheses, poll=claim.poll), options, bound)


def check_lesson_reduction(check_bounds: BoundCheck, claim: Claim, bound: Fraction | float) -> None:
    """A learner with a fixed ranking is taught only once every row that is not ranked later is eliminated."""
    game = TargetGame(claim)
    is_applicable = claim.certificate["problem"] == "teaching_set" and game.teacher != "binary"
    refute_unless(is_applicable, "a lesson reduces only to a teaching set")
    refute_unless(bound > 1, "the protocols differ on whether a lesson may be empty")
    refute_unless(claim.certificate["reduced_answer"]["name"] == game.target_name, "it is for another target")
    table = game.table.get_shared(
        "ranked_table", lambda: BitsetClass(game.table.hypotheses, compute_learner_ranks(game), claim.poll)
    )
    _check_reduced_answer(
        check_bounds, claim, table, {"positive": game.positive, "ranks": table.ranks}, bound
    )


def _check_reduced_answer(
    check_bounds: BoundCheck, claim: Claim, table: BitsetClass, options: Json, bound: Fraction | float
) -> None:
    problem = claim.certificate["problem"]
    answer = claim.certificate["reduced_answer"]
    reduced = replace(claim, optional_table=table, options=options, answer=answer)
    if reduced.witness is not None:
        check_witness = {
            ("lesson", "strategy"): check_strategy,
            ("littlestone", "mistake_tree"): check_mistake_tree,
        }
        refute_unless(
            (problem, reduced.witness["kind"]) in check_witness, "its witness proves no lower bound"
        )
        check_witness[problem, reduced.witness["kind"]](reduced)
    check_bounds(reduced, problem)
    side = claim.certificate["side"]
    proved = reduced.proved_bounds[side]
    is_proved = proved >= bound if side == "lower" else proved <= bound
    refute_unless(is_proved, f"the {side} bound that is proved for {problem} is {proved}, not {bound}")
