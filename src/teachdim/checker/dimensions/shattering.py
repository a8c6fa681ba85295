"""Checks the witnesses of lower bounds by shattering: a set of columns, or a mistake tree."""

from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless


def check_shattered_set(claim: Claim) -> str:
    """The witness of vcd and natarajan: the rows have two labels on each column, in every combination."""
    columns = claim.witness["columns"]
    names_by_pattern: dict[tuple[str, ...], str] = {}
    for name in claim.witness["rows"]:
        examples = claim.table.get_examples(name, columns)
        refute_unless(examples.keys() == set(columns), f"{name!r} is unknown on one of the columns")
        pattern = tuple(examples[column] for column in columns)
        duplicate = names_by_pattern.get(pattern)
        refute_unless(duplicate is None, f"{duplicate!r} and {name!r} show the same pattern")
        names_by_pattern[pattern] = name
    pattern_count = len(names_by_pattern)
    refute_unless(
        pattern_count == 2 ** len(columns), f"{pattern_count} patterns do not shatter {len(columns)} columns"
    )
    for column, labels in zip(columns, zip(*names_by_pattern, strict=True), strict=True):
        refute_unless(len(set(labels)) == 2, f"{column!r} needs two known labels")
    return claim.confirm_bound("lower", len(columns))


def check_mistake_tree(claim: Claim) -> str:
    """The tree, stored in heap order, is complete, and each leaf's row has every label on its path."""
    columns = claim.witness["columns"]
    labels = claim.witness["labels"]
    leaves = claim.witness["rows"]
    depth = len(leaves).bit_length() - 1
    is_complete = leaves and len(leaves) == 2**depth == len(columns) + 1 == len(labels) + 1
    refute_unless(is_complete, "the tree is not complete")
    for column, pair in zip(columns, labels, strict=True):
        refute_unless(
            len(set(pair)) == len(pair) == 2, f"the branches of {column!r} need two different labels"
        )
    for node, name in enumerate(leaves, len(columns)):
        claim.table.get_row_index(name)  # a tree of depth 0 must also name an existing row
        while node:
            node, branch = divmod(node - 1, 2)
            column = columns[node]
            label = labels[node][branch]
            refute_unless(
                claim.table.get_label(name, column) == label, f"{name!r} is not {label} on {column!r}"
            )
    return claim.confirm_bound("lower", depth)
