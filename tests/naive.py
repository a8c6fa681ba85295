"""Teaching sets, panels and dimensions written straight from their definitions, by trying every subset."""

from itertools import combinations
from math import inf


def list_column_subsets(hypotheses):
    columns = range(len(hypotheses.instances))
    return [set(chosen) for size in range(len(columns) + 1) for chosen in combinations(columns, size)]


def is_distinguished(hypotheses, columns, first, second, margin=1):
    if hypotheses.outcomes and hypotheses.outcomes[first] == hypotheses.outcomes[second]:
        return True
    cells = zip(
        hypotheses.labels.codes[first].tolist(), hypotheses.labels.codes[second].tolist(), strict=True
    )
    differing = {column for column, (a, b) in enumerate(cells) if a != b and min(a, b) >= 0}
    return len(differing & columns) >= min(margin, len(differing))


def list_teaching_sets(hypotheses, target, competing_rows=None, margin=1, positive=False):
    competing_rows = range(len(hypotheses)) if competing_rows is None else competing_rows
    return [
        columns
        for columns in list_column_subsets(hypotheses)
        if all(hypotheses.labels.codes[target, column] >= positive for column in columns)
        and all(
            is_distinguished(hypotheses, columns, target, competing_row, margin)
            for competing_row in competing_rows
        )
    ]


def compute_teaching_size(*arguments, **options):
    return min(map(len, list_teaching_sets(*arguments, **options)), default=inf)


def list_panels(hypotheses, margin=1):
    pairs = list(combinations(range(len(hypotheses)), 2))
    return [
        columns
        for columns in list_column_subsets(hypotheses)
        if all(is_distinguished(hypotheses, columns, *pair, margin) for pair in pairs)
    ]


def compute_td(hypotheses, positive=False):
    return max(compute_teaching_size(hypotheses, row, positive=positive) for row in range(len(hypotheses)))


def compute_rtd(hypotheses, positive=False):
    left, worst = set(range(len(hypotheses))), 0
    while left:
        size, easiest = min(
            (compute_teaching_size(hypotheses, row, left, positive=positive), row) for row in left
        )
        left, worst = left - {easiest}, max(worst, size)
    return worst


def compute_vcd(hypotheses):
    def list_patterns(columns):
        return {tuple(row) for row in hypotheses.labels.codes[:, sorted(columns)].tolist() if -1 not in row}

    return max(
        len(columns)
        for columns in list_column_subsets(hypotheses)
        if len(list_patterns(columns)) == 2 ** len(columns)
    )
