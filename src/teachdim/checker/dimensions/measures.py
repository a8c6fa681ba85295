"""Checks the witnesses of tdmin, std, xtd, star, sdc and ucs.

std and xtd have no short proof, so their checks search up to a work limit, and then confirm no bound.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, count

from teachdim.checker.claim import Claim
from teachdim.checker.control import Poll, WorkLimitExceeded, add_work_limit, refute_unless
from teachdim.checker.sets.teaching_sets import check_teaching_set, get_max_set_size, read_row_sets
from teachdim.checker.table import BitsetClass, Examples

type ExampleSet = frozenset[tuple[str, str]]

#: The measures that need complete rows, at most two values a column, and no outcomes.
BINARY_MEASURES = ("std", "xtd", "star", "sdc", "ucs")
_MAX_SCHEME_COLUMNS = 12


def check_easiest_row(claim: Claim) -> str:
    """The examples are a teaching set for the row."""
    row_claim = replace(claim, answer=claim.answer | {"name": claim.witness["row"]})
    check_teaching_set(row_claim)
    return claim.confirm_bound("upper", len(claim.witness["examples"]))


def check_subset_teaching_sets(claim: Claim) -> str:
    """No set contains another. The bound follows from repeating the iteration, or from std ≤ td."""
    table = claim.table
    sets = read_row_sets(claim)
    containing = _build_example_index([frozenset(examples.items()) for examples in sets.values()])
    for name, examples in sets.items():
        claim.poll()
        supersets = _find_supersets(frozenset(examples.items()), containing, (1 << len(sets)) - 1)
        refute_unless(supersets.bit_count() == 1, f"the set of {name!r} lies in that of another row")
    size = get_max_set_size(claim.witness)
    refute_unless(size == claim.answer["upper"], f"the witness gives {size}, not the stated upper bound")
    with suppress(WorkLimitExceeded):
        value = _compute_subset_teaching_dimension(table, add_work_limit(table.hypotheses.shape, claim.poll))
        refute_unless(claim.answer["lower"] <= value <= size, f"the iteration gives {value}")
        claim.record_bound("lower", value)
        claim.record_bound("upper", value)
        return "both bounds, by repeating the iteration"
    if all(len(table.list_version_space(examples)) == 1 for examples in sets.values()):
        return claim.confirm_bound("upper", size)
    return "only that no set contains another, as the iteration is too long to repeat"


def _build_example_index(sets: list[ExampleSet]) -> dict[tuple[str, str], int]:
    """Return for each example the bitset of the indices of the sets that contain it."""
    containing: dict[tuple[str, str], int] = defaultdict(int)
    for index, examples in enumerate(sets):
        for example in examples:
            containing[example] |= 1 << index
    return containing


def _find_supersets(examples: ExampleSet, containing: dict[tuple[str, str], int], candidates: int) -> int:
    for example in examples:
        candidates &= containing[example]
    return candidates


def _compute_subset_teaching_dimension(table: BitsetClass, poll: Poll) -> int:
    sets = []
    for name in table.names:
        poll()
        sets.append({frozenset(table.get_examples(name).items())})
    while True:
        all_sets = [examples for row_sets in sets for examples in row_sets]
        containing = _build_example_index(all_sets)
        offset = 0
        next_sets = []
        for row_sets in sets:
            foreign = ((1 << len(all_sets)) - 1) ^ ((1 << len(row_sets)) - 1) << offset
            offset += len(row_sets)
            next_sets.append(_find_smallest_subsets(row_sets, containing, foreign, poll))
        if next_sets == sets:
            return max(map(len, all_sets))
        sets = next_sets


def _find_smallest_subsets(
    row_sets: set[ExampleSet], containing: dict[tuple[str, str], int], foreign: int, poll: Poll
) -> set[ExampleSet]:
    smallest: set[ExampleSet] = set()
    for size in count():
        for examples in row_sets:
            for subset in map(frozenset, combinations(examples, size)):
                poll()
                if not _find_supersets(subset, containing, foreign):
                    smallest.add(subset)
        if smallest:
            break
    return smallest


def check_hard_labeling(claim: Claim) -> str:
    """Fewer columns than the lower bound never leave at most one row that agrees with the labeling."""
    table = claim.table
    labeling = claim.witness["examples"]
    _check_labeling(table, labeling)
    lower = claim.answer["lower"]
    refute_unless(lower <= min(len(labeling), len(table.names) - 1), f"no labeling needs {lower} columns")
    upper = claim.answer["upper"]
    with suppress(WorkLimitExceeded):
        is_within_upper = upper is None or _has_specifying_set(table, labeling, upper)
        refute_unless(is_within_upper, f"the labeling needs more than the stated {upper} columns")
    with suppress(WorkLimitExceeded):
        is_below_lower = lower > 0 and _has_specifying_set(table, labeling, lower - 1)
        refute_unless(not is_below_lower, f"fewer than {lower} columns specify the labeling")
        return claim.confirm_bound("lower", lower)
    return "nothing, as the labeling has too many sets of columns to try"


def _has_specifying_set(table: BitsetClass, labeling: Examples, max_size: int) -> bool:
    poll = add_work_limit(table.hypotheses.shape, table.poll)
    agreeing = list(table.iter_consistent_sets(labeling))
    stack = [(table.all_rows, agreeing, max_size)]
    while stack:
        poll()
        rows, candidates, remaining_size = stack.pop()
        if rows.bit_count() <= 1:
            return True
        gains = sorted(((rows & ~kept).bit_count() for kept in candidates), reverse=True)
        if sum(gains[:remaining_size]) < rows.bit_count() - 1:
            continue
        # One of any two rows must be eliminated. Later branches exclude the earlier columns.
        pair = rows & -rows | 1 << rows.bit_length() - 1
        branches = [kept for kept in candidates if pair & ~kept]
        others = [kept for kept in candidates if not pair & ~kept]
        for index, kept in enumerate(branches):
            stack.append((rows & kept, others + branches[:index], remaining_size - 1))
    return False


def _check_labeling(table: BitsetClass, labeling: Examples) -> None:
    refute_unless(labeling.keys() == set(table.hypotheses.instances), "a labeling must have every column")
    table.compute_version_space(labeling)  # refutes a label that the column does not have


def check_star_set(claim: Claim) -> str:
    """Within the columns, each row differs from the centre on its own column alone."""
    table = claim.table
    columns = claim.witness["columns"]
    refute_unless(
        len(set(columns)) == len(columns) == len(claim.witness["rows"]), "each column needs one row"
    )
    centre = table.get_examples(claim.witness["centre"], columns)
    for column, name in zip(columns, claim.witness["rows"], strict=True):
        examples = table.get_examples(name, columns)
        differences = [other for other in columns if examples[other] != centre[other]]
        refute_unless(differences == [column], f"{name!r} does not differ on {column!r} alone")
    return claim.confirm_bound("lower", len(columns))


def check_prediction_tree(claim: Claim) -> str:
    """The predictions, in preorder with the mistake first, split the rows down to single ones."""
    table = claim.table
    steps = zip(claim.witness["columns"], claim.witness["labels"], strict=True)
    stack = [(table.all_rows, 0)]
    max_mistakes = 0
    while stack:
        claim.poll()
        rows, mistakes = stack.pop()
        max_mistakes = max(max_mistakes, mistakes)
        if rows.bit_count() == 1:
            continue
        step = next(steps, ())
        refute_unless(step, "the predictions end before the row is identified")
        predicted = rows & table.get_consistent_rows(*step)
        refute_unless(0 != predicted != rows, "a prediction does not split the remaining rows")
        stack += [(predicted, mistakes), (rows ^ predicted, mistakes + 1)]
    refute_unless(next(steps, None) is None, "there are predictions after every row is identified")
    return claim.confirm_bound("upper", max_mistakes)


def check_compression_scheme(claim: Claim) -> str:
    """Every partial row contains a set of columns whose labeling extends it."""
    table = claim.table
    columns = table.hypotheses.instances
    refute_unless(len(columns) <= _MAX_SCHEME_COLUMNS, "the table has too many columns for a listed scheme")
    scheme = {frozenset(entry["columns"]): entry["examples"] for entry in claim.witness["labelings"]}
    refute_unless(len(scheme) == len(claim.witness["labelings"]), "a set of columns has two labelings")
    for labeling in scheme.values():
        _check_labeling(table, labeling)
    rows = list(map(table.get_examples, table.names))
    for size in range(len(columns) + 1):
        for domain in combinations(columns, size):
            claim.poll()
            labelings = [labeling for kept, labeling in scheme.items() if kept.issubset(domain)]
            patterns = {tuple(map(labeling.get, domain)) for labeling in labelings}
            for name, row in zip(table.names, rows, strict=True):
                is_restored = tuple(map(row.get, domain)) in patterns
                refute_unless(is_restored, f"no set restores {name!r} on the columns {list(domain)}")
    return claim.confirm_bound("upper", max(map(len, scheme)))


def check_halving_scheme(claim: Claim) -> str:
    """The halving algorithm makes at most log2(rows) mistakes, and their columns determine the sample."""
    return claim.confirm_bound("upper", len(claim.table.names).bit_length() - 1)
