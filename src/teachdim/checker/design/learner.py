"""Checks a designed learner: it is collusion-free, belongs to its family, and achieves the stated cost."""

from contextlib import suppress
from functools import cache
from itertools import count
from math import ceil

from teachdim.checker.bitsets import list_members
from teachdim.checker.claim import Claim
from teachdim.checker.control import Poll, WorkLimitExceeded, add_work_limit, refute_unless
from teachdim.checker.design.query_cost import bound_query_cost
from teachdim.checker.lessons.preferences import Preference, read_preference
from teachdim.checker.lessons.rules import check_rules
from teachdim.checker.table import Examples
from teachdim.core.results import parse_fraction

_MAX_STATE_COUNT = 200_000
#: Keeps `_can_teacher_win` within Python's recursion limit.
_MAX_DEPTH = 150
_RELATIVE_TOLERANCE = 1e-9
_FORMS_BY_FAMILY = {
    "const": {"global"},
    "global": {"global"},
    "gvs": {"global", "gvs"},
    "local": {"global", "local"},
    "wsls": {"global", "gvs", "local", "lvs"},
    "lvs": {"global", "gvs", "local", "lvs"},
}


def check_designed_learner(claim: Claim, poll: Poll | None = None) -> str:
    """``poll`` replaces that of the claim, and is called only after the learner is known to be valid."""
    poll = poll or claim.poll
    table = claim.table
    upper = claim.answer["upper"]
    family = claim.options.get("family", "")
    refute_unless(family in _FORMS_BY_FAMILY, "the result names no family of learners")
    check_rules(claim)
    learner = read_preference(table, claim.witness)
    collusion = next(learner.iter_collusions(), None)
    refute_unless(collusion is None, f"the learner is not collusion-free: {collusion}")
    _check_family(learner, family)
    if claim.options["teacher"] == "best":
        refute_unless(upper is not None, "there is a witness but no upper bound")
        for target in table.names:
            poll()
            _check_lesson(claim, learner, target, poll)
        claim.record_bound("upper", upper)
        proved = "the upper bound"
    else:
        proved = claim.confirm_bound("upper", bound_query_cost(claim, learner, upper or 0, poll))
    if fraction := claim.answer.get("upper_fraction"):
        refute_unless(float(parse_fraction(fraction)) == upper, "its upper_fraction is not its upper")
    _check_lower_bound(claim, learner, poll)
    return f"{proved}, by a collusion-free learner of the family {family}"


def _check_lower_bound(claim: Claim, learner: Preference, poll: Poll) -> None:
    """The family's optimum is at most this learner's cost, which therefore cannot be below ``lower``."""
    lower = claim.answer["lower"]
    teacher = claim.options["teacher"]
    if not lower:
        return
    max_cost = lower * (1 - _RELATIVE_TOLERANCE) if teacher == "random" else ceil(lower) - 1
    poll = add_work_limit(claim.table.hypotheses.shape, poll)
    with suppress(WorkLimitExceeded):
        if teacher == "best":
            lessons = claim.witness["lessons"]
            longest_first = sorted(claim.table.names, key=lambda name: -len(lessons[name]))
            is_cheaper = all(_is_reachable(claim, learner, name, max_cost, poll) for name in longest_first)
        else:
            is_cheaper = bound_query_cost(claim, learner, max_cost, poll) <= max_cost
        refute_unless(not is_cheaper, f"its own learner costs less than the stated {lower}")


def _is_reachable(claim: Claim, learner: Preference, target: str, max_cost: int, poll: Poll) -> bool:
    """Whether the best teacher reaches ``target`` within ``max_cost``, by its lesson or other examples."""
    lesson = _read_lesson(claim, target)
    if len(lesson) <= max_cost and _is_taught_in_any_order(claim, learner, target, lesson):
        return True
    all_examples = claim.table.get_examples(target, positive=claim.options["positive"])
    return any(
        _can_teacher_win(claim, learner, target, examples, max_cost, poll)
        for examples in (lesson, all_examples)
    )


def _check_family(learner: Preference, family: str) -> None:
    form = learner.form
    all_rows = learner.table.all_rows
    refute_unless(
        form in _FORMS_BY_FAMILY[family], f"a learner of the form {form} is not in the family {family}"
    )
    if family == "const":
        refute_unless(learner.choose_rows(all_rows, 0) == all_rows, "a const learner ranks no rows")
    if family == "wsls":
        name = next(learner.iter_unstable_rows(), None)
        refute_unless(name is None, f"a wsls learner keeps a consistent row, and this one may leave {name!r}")


def _read_lesson(claim: Claim, target: str) -> Examples:
    refute_unless(target in claim.witness["lessons"], f"there is no lesson for {target!r}")
    return claim.table.get_examples(target, claim.witness["lessons"][target])


def _check_lesson(claim: Claim, learner: Preference, target: str, poll: Poll) -> None:
    max_cost = claim.answer["upper"]
    positive = claim.options["positive"]
    lesson = _read_lesson(claim, target)
    if positive:
        refute_unless(set(lesson.values()) <= {"yes"}, f"the lesson for {target!r} is not all positive")
    if not lesson and claim.options["protocol"] != "queries":
        all_examples = claim.table.get_examples(target, positive=positive)
        refute_unless(not all_examples, f"the lesson for {target!r} is empty")
    if len(lesson) <= max_cost and _is_taught_in_any_order(claim, learner, target, lesson):
        return
    refute_unless(
        _can_teacher_win(claim, learner, target, lesson, max_cost, poll),
        f"the lesson for {target!r} does not reach it at a cost of {max_cost}",
    )


def _is_taught_in_any_order(claim: Claim, learner: Preference, target: str, examples: Examples) -> bool:
    """A sufficient test, for learners whose final hypothesis depends only on the set of examples."""
    table = claim.table
    target_row = table.get_row_index(target)
    start_row = table.get_row_index(claim.options["start"])
    if learner.form == "gvs" and claim.options["protocol"] == "samples":
        return learner.choose_rows(table.compute_version_space(examples), start_row) == 1 << target_row
    if not learner.follows_ranking:
        return False
    version_space = table.compute_version_space(examples)
    if learner.form == "lvs" and version_space >> start_row & 1:
        return target_row == start_row
    return learner.ranking.is_unique_best(target_row, version_space)


def _can_teacher_win(
    claim: Claim, learner: Preference, target: str, examples: Examples, max_cost: int, poll: Poll
) -> bool:
    """Decide by AND-OR search whether ``examples`` lead the learner to ``target`` within ``max_cost``.

    Examples that shrink the version space are tried first, in their order, and then the others.
    """
    table = claim.table
    uses_queries = claim.options["protocol"] == "queries"
    target_row = table.get_row_index(target)
    example_rows = list(table.iter_consistent_sets(examples))
    state_counter = count()

    @cache
    def solve_learner_turn(version_space: int, current: int, depth: int) -> bool:
        poll()
        refute_unless(
            next(state_counter) < _MAX_STATE_COUNT, f"the lesson for {target!r} has too many plays to check"
        )
        wrong_rows = list_members(learner.choose_rows(version_space, current) & ~(1 << target_row))
        return all(solve_teacher_turn(version_space, row, depth) for row in wrong_rows)

    def solve_teacher_turn(version_space: int, current: int, depth: int) -> bool:
        poll()
        if depth < 1:
            return False
        successors = [
            version_space & rows for rows in example_rows if not (uses_queries and rows >> current & 1)
        ]
        successors.sort(key=lambda successor: successor == version_space)
        return any(solve_learner_turn(successor, current, depth - 1) for successor in successors)

    solve_root = solve_learner_turn if uses_queries or not examples else solve_teacher_turn
    return solve_root(table.all_rows, table.get_row_index(claim.options["start"]), min(max_cost, _MAX_DEPTH))
