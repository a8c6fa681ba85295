"""Checks the statuses ``impossible`` and ``not_applicable``, which have no witness, against the table."""

from contextlib import suppress
from dataclasses import replace
from math import inf

from teachdim.checker.bitsets import find_rows_below_margin, list_members
from teachdim.checker.claim import Claim
from teachdim.checker.control import WorkLimitExceeded, add_work_limit, refute_unless
from teachdim.checker.design.family_game import FamilyGame
from teachdim.checker.dimensions.measures import BINARY_MEASURES
from teachdim.checker.lessons.example_replay import check_impossible_bayes, check_impossible_group
from teachdim.checker.lessons.lesson_bounds import LessonSearch
from teachdim.checker.lessons.rules import TargetGame
from teachdim.checker.table import BitsetClass

_CONFIRMED = "that it is impossible"
_UNDECIDED = "nothing, as it has no witness (impossible)"


def check_applicability(claim: Claim, question: str) -> None:
    """The status is ``not_applicable`` if and only if a column has values that the question excludes."""
    learner_name = claim.options.get("learner", {}).get("name") if question == "teach" else None
    reason = None
    if question in ("vcd", "littlestone") or learner_name == "vc":
        reason = claim.table.hypotheses.describe_multivalued_column(learner_name or question)
    elif question in BINARY_MEASURES:
        is_positive = question in ("std", "xtd") and claim.options.get("positive")
        refute_unless(not is_positive, "the option positive does not apply to this question")
        hypotheses = claim.table.hypotheses
        reason = hypotheses.describe_multivalued_column(question)
        if hypotheses.has_unknown_cells or hypotheses.outcomes:
            reason = f"{question} needs complete rows without outcomes"
    elif question in ("nctd", "natarajan"):
        reason = claim.table.hypotheses.describe_set_valued_column(question)
    if claim.answer["status"] == "not_applicable":
        refute_unless(reason, "its status is not_applicable, but the question applies to this table")
    else:
        refute_unless(not reason, f"its status must be not_applicable: {reason}")


def check_impossibility(claim: Claim, question: str) -> str:
    """Refute the status ``impossible``, or return what is confirmed."""
    if question == "bayes":
        return check_impossible_bayes(claim)
    if question == "group":
        return check_impossible_group(claim)
    if question == "teach" and "learner" in claim.options:
        description = _check_impossible_game(claim)
    else:
        refute_unless(
            _is_impossible(claim, question), "its status is impossible, but the table has a finite answer"
        )
        description = _CONFIRMED
    if description == _CONFIRMED:
        claim.record_bound("lower", inf)
    return description


def _is_impossible(claim: Claim, question: str) -> bool:
    if question == "design":
        return _is_design_impossible(claim)
    if question not in ("teach", "td", "rtd", "tdmin") or not claim.options.get("positive"):
        return False
    if question == "teach":
        return not _has_positive_set(claim.table, claim.answer["name"], claim.options.get("margin", 1))
    if question == "tdmin":
        return not any(_has_positive_set(claim.table, name) for name in claim.table.names)
    if question == "td":
        return not all(_has_positive_set(claim.table, name) for name in claim.table.names)
    return not _has_positive_plan(claim.table)


def _find_blocking_rows(table: BitsetClass, name: str, margin: int = 1) -> int:
    """Return the rows that must be separated from ``name``, and are not by all its positive examples."""
    examples = table.get_examples(name)
    positive_examples = table.get_examples(name, positive=True)
    negative_examples = {column: examples[column] for column in examples.keys() - positive_examples.keys()}
    exempt_rows = table.get_same_outcome_rows(name) | table.compute_version_space(negative_examples)
    return find_rows_below_margin(
        table.all_rows & ~exempt_rows, table.iter_consistent_sets(positive_examples), margin
    )


def _has_positive_set(table: BitsetClass, name: str, margin: int = 1) -> bool:
    table, row_limit = table.sort_by_rank(name)
    return not _find_blocking_rows(table, name, margin) & ((1 << row_limit) - 1)


def _has_positive_plan(table: BitsetClass) -> bool:
    """Remove rows that no remaining row blocks, until a fixed point."""
    remaining = table.all_rows
    previous = 0
    while remaining != previous:
        previous = remaining
        for row in list_members(previous):
            if not _find_blocking_rows(table, table.names[row]) & remaining:
                remaining ^= 1 << row
    return not remaining


def _is_design_impossible(claim: Claim) -> bool:
    """Whether a row that every learner of the family may choose is consistent with another's examples."""
    table = claim.table
    game = FamilyGame(claim)
    if game.teacher == "binary" or game.allows_all_examples:
        return False
    unavoidable_rows = {"const": table.all_rows, "wsls": 1 << game.start_row}.get(game.family, 0)
    patterns = set()
    for row, name in enumerate(table.names):
        examples = game.get_allowed_examples(name)
        pattern = tuple(examples.items())
        if pattern in patterns or table.compute_version_space(examples) & unavoidable_rows & ~(1 << row):
            return True
        patterns.add(pattern)
    return False


def _check_impossible_game(claim: Claim) -> str:
    """A game can fail only on a row that none of the teacher's examples contradicts."""
    game = TargetGame(claim)
    message = "its status is impossible, but the teacher can reach it"
    version_space = claim.table.compute_version_space(game.get_allowed_examples(game.target_name))
    refute_unless(game.teacher != "binary" and game.find_competing_rows(version_space), message)
    if game.learner.get_weakly_preferred_rows:
        return _CONFIRMED
    if game.learner.choose_rows is not None:
        poll = add_work_limit(claim.table.hypotheses.shape, claim.poll)
        with suppress(WorkLimitExceeded):
            refute_unless(LessonSearch(replace(claim, poll=poll)).is_lower_bound(inf), message)
            return _CONFIRMED
    return _UNDECIDED
