"""Checks lessons for the ``bayes`` learner and for a group of learners, by replaying their examples."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from math import inf

from teachdim.checker.bitsets import list_members
from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.lessons.reference_learners import ReferenceLearner, create_reference_learner
from teachdim.checker.table import Examples


def check_bayes_examples(claim: Claim) -> str:
    """After the examples, the target's share of the weight is at least the confidence."""
    examples = claim.witness["examples"]
    claim.check_examples(claim.answer["name"], examples)
    refute_unless(_is_confidence_reached(claim, examples), "its examples leave it below the confidence")
    return claim.confirm_bound("upper", len(examples))


def check_impossible_bayes(claim: Claim) -> str:
    """Every example raises the target's share, so all of them together must fall short."""
    refute_unless(
        not _is_confidence_reached(claim, claim.get_allowed_examples()),
        "its status is impossible, but its examples reach the confidence",
    )
    claim.record_bound("lower", inf)
    return "that it is impossible"


def _is_confidence_reached(claim: Claim, examples: Examples) -> bool:
    table = claim.table
    learner = claim.options["learner"]
    error_rate = Fraction(learner["error_rate"])
    confidence = Fraction(learner["confidence"])
    prior = list(map(int, learner.get("prior", [1] * len(table.names))))
    refute_unless(0 < error_rate < Fraction(1, 2), "error_rate must be above 0 and below 1/2")
    refute_unless(0 < confidence < 1, "confidence must be above 0 and below 1")
    refute_unless(len(prior) == len(table.names) and any(prior), "the prior must weigh every row")
    contradiction_counts = Counter[int]()
    for column, label in examples.items():
        table.poll()
        contradiction_counts.update(list_members(table.all_rows ^ table.get_consistent_rows(column, label)))
    prior_by_count = Counter[int]()
    for row, weight in enumerate(prior):
        prior_by_count[contradiction_counts[row]] += weight
    discount = error_rate / (1 - error_rate)
    total_weight = sum(weight * discount**count for count, weight in prior_by_count.items())
    return prior[table.get_row_index(claim.answer["name"])] >= confidence * total_weight


def check_example_sequence(claim: Claim) -> str:
    """From every start and with any ties, every learner holds the target after the last example."""
    table = claim.table
    name = claim.answer["name"]
    version_spaces = [table.all_rows]
    for step in claim.witness["steps"]:
        example = {step["column"]: step["label"]}
        claim.check_examples(name, example)
        version_spaces.append(version_spaces[-1] & table.compute_version_space(example))
    if claim.get_allowed_examples():  # otherwise the learners update once without an example
        del version_spaces[0]
        refute_unless(version_spaces, "a learner updates only after an example")
    target_bit = 1 << table.get_row_index(name)
    is_confirmed = True
    for learner, rows in _iter_learners(claim):
        if learner.choose_rows is None:
            is_confirmed &= version_spaces[-1] == target_bit
            continue
        for version_space in version_spaces:
            current_rows = list_members(rows)
            rows = 0
            for row in current_rows[:1] if learner.is_memoryless else current_rows:
                table.poll()
                rows |= learner.choose_rows(version_space, row)
        wrong_rows = rows & ~target_bit
        refute_unless(not wrong_rows, f"a learner may end on {table.names[wrong_rows.bit_length() - 1]!r}")
    proved = claim.confirm_bound("upper", len(claim.witness["steps"]))
    if is_confirmed:
        return proved
    claim.proved_bounds["upper"] = inf
    return "nothing for a preference function, which is not saved"


def check_impossible_group(claim: Claim) -> str:
    """Confirm it if a ranking prefers a row that no example eliminates. Refute it if no such row exists."""
    table = claim.table
    target = table.get_row_index(claim.answer["name"])
    wrong_rows = table.compute_version_space(claim.get_allowed_examples()) ^ 1 << target
    is_decided = True
    for learner, _ in _iter_learners(claim):
        if learner.get_weakly_preferred_rows is None:
            is_decided = False
        elif wrong_rows & learner.get_weakly_preferred_rows(target):
            claim.record_bound("lower", inf)
            return "that it is impossible"
    refute_unless(wrong_rows and not is_decided, "its status is impossible, but the teacher can reach it")
    return "nothing, as it has no witness (impossible)"


def _iter_learners(claim: Claim) -> Iterator[tuple[ReferenceLearner, int]]:
    """Yield each learner with its initial rows. Only the preferences of ``vc`` depend on its start."""
    table = claim.table
    table.check_complete("a group")
    group = claim.options["learner"]
    for member in group["members"]:
        is_vc = member["name"] == "vc"
        for starts in [[start] for start in group["starts"]] if is_vc else [group["starts"]]:
            learner = create_reference_learner(table, member, table.get_row_index(starts[0]))
            yield learner, sum(1 << row for row in set(map(table.get_row_index, starts)))
