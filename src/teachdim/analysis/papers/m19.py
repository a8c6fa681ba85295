"""Checks of M19.

Mansouri, Chen, Vartanian, Zhu and Singla, "Preference-Based Batch and Sequential Teaching: Towards a Unified
View of Models", NeurIPS 2019.
"""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement, permutations, product
from math import log2
from typing import Any

from teachdim.analysis.papers.checks import (
    ANSWERS,
    CORRECTS,
    FIVE_ROWS,
    OPEN,
    Check,
    check_equal,
    compute_dimension,
    compute_family_cost,
    compute_learner_cost,
    format_value,
    get_exact_value,
    load_sample_classes,
    make_check,
    parse_bit_strings,
)
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.games.teaching import teach_all
from teachdim.io.loader import load
from teachdim.io.products import product as build_product
from teachdim.learners.vc import VC, compact_distinguishable_set, partition
from teachdim.synthesis.learner_design import design

type _Rows = frozenset[int]

_DIMENSION_BY_BATCH_FAMILY = {"const": "td", "global": "rtd", "gvs": "nctd"}
#: With this class and column order, Algorithm 2 as printed needs more examples than the VC dimension.
_LINE_14_ROWS = "00010 10010 11111 11010 01011 10100 11100 11110 00100 01010 00111 10110 00101 11000 00110"
_LINE_14_ORDER = ["x3", "x1", "x2", "x4", "x5"]


def check_table_2a() -> Iterator[Check]:
    warmuth = load("warmuth")

    def compute_lengths(learner: Any) -> list[int]:
        return list(map(get_exact_value, teach_all(warmuth, learner=learner).values()))

    yield check_equal("const", paper=[3] * 10, computed=compute_lengths("const"))
    yield check_equal(
        "local: hamming", paper=[1, 1, 2, 2, 1, 1, 2, 2, 2, 2], computed=compute_lengths("hamming")
    )
    # The best learner is not unique, so only the maximum length must match the paper's.
    for family, published_cost in {"global": 3, "gvs": 2, "local": 2, "lvs": 1}.items():
        answer = design(warmuth, family=family)
        get_exact_value(answer)  # raises unless the witness is optimal
        lengths = compute_lengths(answer.witness)
        yield make_check(
            f"the best {family} learner",
            paper=f"at most {published_cost}",
            computed=lengths,
            holds=max(lengths) == published_cost,
        )


def check_theorem_1() -> Iterator[Check]:
    cases = [
        ("warmuth", load("warmuth"), {"td": 3, "rtd": 3, "nctd": 2}),
        (FIVE_ROWS, parse_bit_strings(FIVE_ROWS), {"td": 3, "rtd": 2, "nctd": 1}),
    ]
    for title, hypotheses, published in cases:
        for family, name in _DIMENSION_BY_BATCH_FAMILY.items():
            cost = compute_family_cost(hypotheses, family)
            dimension = compute_dimension(name, hypotheses)
            yield make_check(
                f"{family} on {title}",
                paper=f"{name}, {published[name]}",
                computed=f"{cost}, {name} {dimension}",
                holds=cost == dimension == published[name],
            )


def check_theorem_2() -> Iterator[Check]:
    five_rows = parse_bit_strings(FIVE_ROWS)
    local_costs = [compute_family_cost(five_rows, "local", start=name) for name in five_rows.names]
    gvs_cost = compute_family_cost(five_rows, "gvs")
    yield make_check(
        f"{FIVE_ROWS}, each start",
        paper="local > gvs",
        computed=f"{format_value(local_costs)} > {gvs_cost}",
        holds=min(local_costs) > gvs_cost,
    )

    powerset = load("powerset:n=5")
    local_cost = compute_family_cost(powerset, "local")
    gvs_cost = compute_family_cost(powerset, "gvs")
    yield make_check(
        "powerset:n=5, whose starts are alike",
        paper="local < gvs",
        computed=f"{local_cost} < {gvs_cost}",
        holds=local_cost < gvs_cost,
    )


def check_family_intersection() -> Iterator[Check]:
    """Theorem 2.1, by enumerating the learners of each family as maps from a version space to a choice."""
    for source in ("thresholds:n=2", "singletons:n=3"):
        codes = load(source).labels.codes
        rows = range(len(codes))
        spaces = [frozenset(rows)]
        for column in codes.T:
            spaces += [
                frozenset(row for row in space if column[row] == label)
                for space in spaces
                for label in (0, 1)
            ]
        spaces = list(dict.fromkeys(filter(None, spaces)))
        # A learner is a tuple of choice functions, one for each current row.
        ranked = {
            tuple(
                frozenset(row for row in space if ranks[row] == min(ranks[other] for other in space))
                for space in spaces
            )
            for ranks in product(rows, repeat=len(rows))
        }
        unranked = product(*map(_list_nonempty_subsets, spaces))
        families = {
            "global": [(choices,) * len(rows) for choices in ranked],
            "gvs": [(choices,) * len(rows) for choices in unranked],
            "local": list(product(ranked, repeat=len(rows))),
        }
        members = {
            family: {learner for learner in learners if _is_collusion_free(learner, spaces)}
            for family, learners in families.items()
        }
        common = members["gvs"] & members["local"]
        yield make_check(
            f"all learners on {source}",
            paper="gvs ∩ local = global",
            computed=f"{len(members['gvs'])} gvs, {len(members['local'])} local, {len(common)} both, "
            f"{len(members['global'])} global",
            holds=common == members["global"],
        )


def _list_nonempty_subsets(rows: _Rows) -> list[_Rows]:
    return [frozenset(subset) for size in range(1, len(rows) + 1) for subset in combinations(rows, size)]


def _is_collusion_free(learner: tuple[tuple[_Rows, ...], ...], spaces: list[_Rows]) -> bool:
    """Whether a row that ``learner[current][space index]`` picks alone is kept in each smaller space."""
    return all(
        kept == chosen
        for choices in learner
        for space, chosen in zip(spaces, choices, strict=True)
        if len(chosen) == 1
        for smaller, kept in zip(spaces, learner[min(chosen)], strict=True)
        if chosen <= smaller <= space
    )


def check_theorem_3() -> Iterator[Check]:
    for hypotheses in load_sample_classes():
        cost = compute_learner_cost(hypotheses, "vc")
        vcd = compute_dimension("vcd", hypotheses)
        yield make_check(
            f"Algorithm 2 on {hypotheses.title}",
            paper="lvs ≤ vcd",
            computed=f"{cost} ≤ {vcd}",
            holds=cost <= vcd,
        )
    for hypotheses in load_sample_classes():
        cost = compute_family_cost(hypotheses, "local")
        vcd = compute_dimension("vcd", hypotheses)
        yield make_check(
            f"local on {hypotheses.title}", paper="O(vcd²)", computed=f"{cost} ≤ {vcd}²", holds=cost <= vcd**2
        )


def check_lemma_4() -> Iterator[Check]:
    """Check that each part of the partition has a lower VC dimension on the columns after its own."""
    warmuth = load("warmuth")
    columns = compact_distinguishable_set(warmuth)
    parts = partition(warmuth)
    vcd = compute_dimension("vcd", warmuth)
    start = warmuth.names[0]
    for index, (column, names) in enumerate(parts.items()):
        row_indices = list(map(warmuth.get_row_index, names))
        later_column_indices = list(map(warmuth.get_column_index, columns[index + 1 :]))
        part = HypothesisClass.from_codes(warmuth.labels.codes[row_indices][:, later_column_indices])
        part_vcd = compute_dimension("vcd", part)
        differs_from_start = all(warmuth[name][column] != warmuth[start][column] for name in names)
        yield make_check(
            f"the part for {column}",
            paper=f"vcd < {vcd}",
            computed=f"{' '.join(names)}: vcd {part_vcd}",
            holds=differs_from_start and len(part) == len(names) and part_vcd < vcd,
        )
    assigned_names = {name for names in parts.values() for name in names}
    remaining_names = [name for name in warmuth.names if name not in assigned_names]
    yield check_equal("the last part", paper=[start], computed=remaining_names)
    yield check_equal("the cost of its learner", paper=2, computed=compute_learner_cost(warmuth, "vc"))


def check_open_questions() -> Iterator[Check]:
    costs = {n: compute_family_cost(load(f"powerset:n={n}"), "lvs") for n in range(1, 8)}
    # A counting bound: each of the 2^n rows needs a distinct sequence over the 2n examples.
    yield make_check(
        "lvs on powerset:n=1 to 7",
        paper="Ω(n / log n)",
        computed=f"{format_value(list(costs.values()))}  (≥ n / log2(2n+1))",
        holds=all(cost >= n / log2(2 * n + 1) for n, cost in costs.items()),
    )
    for first_source, second_source in [("powerset:n=3", "powerset:n=3"), ("warmuth", "powerset:n=3")]:
        product_source = f"{first_source}*{second_source}"
        first_cost = compute_family_cost(load(first_source), "lvs")
        second_cost = compute_family_cost(load(second_source), "lvs")
        product_cost = compute_family_cost(load(product_source), "lvs")
        yield make_check(
            f"lvs on {product_source}",
            paper="is it additive?",
            computed=f"{product_cost} < {first_cost} + {second_cost}",
            holds=product_cost < first_cost + second_cost,
            verdict=ANSWERS,
        )


def check_subadditivity() -> Iterator[Check]:
    """Search the products of small classes for one that costs more than its factors together."""
    for family, max_column_count in [("wsls", 2), ("lvs", 3)]:
        factors = [
            (hypotheses, get_exact_value(design(hypotheses, family=family)))
            for column_count in range(1, max_column_count + 1)
            for hypotheses in _list_classes_with_start(column_count)
        ]
        excesses = [
            get_exact_value(design(build_product(first, second), family=family)) - first_cost - second_cost
            for (first, first_cost), (second, second_cost) in combinations_with_replacement(factors, 2)
        ]
        violation_count = sum(excess > 0 for excess in excesses)
        is_proved = family == "wsls"  # docs/corrections.md has the proof
        yield make_check(
            f"{family}, factors of up to {max_column_count} columns",
            paper="is it subadditive?",
            computed=f"{violation_count} of {len(excesses):,} products exceed the sum",
            holds=violation_count == 0,
            verdict=ANSWERS if is_proved else OPEN,
        )


def _list_classes_with_start(column_count: int) -> list[HypothesisClass]:
    """Return each class of two or more rows with each start, up to permuting and flipping columns."""
    start, *others = product((0, 1), repeat=column_count)
    canonical_forms = {
        min(
            tuple(sorted(tuple(row[column] for column in order) for row in rows))
            for order in permutations(range(column_count))
        )
        for size in range(1, len(others) + 1)
        for rows in combinations(others, size)
    }
    return [HypothesisClass.from_codes([start, *rows]) for rows in sorted(canonical_forms)]


def check_line_14() -> Iterator[Check]:
    """Correction 2: line 14 of Algorithm 2 must recurse on the remaining columns."""
    hypotheses = parse_bit_strings(_LINE_14_ROWS)
    vcd = compute_dimension("vcd", hypotheses)

    def compute_max_length(as_printed: bool) -> Any:
        return compute_learner_cost(hypotheses, VC(_LINE_14_ORDER, as_printed=as_printed))

    claim = f"at most the vcd, {vcd}"
    length = compute_max_length(as_printed=True)
    yield make_check(
        "the longest lesson, as printed", paper=claim, computed=length, holds=length > vcd, verdict=CORRECTS
    )
    length = compute_max_length(as_printed=False)
    yield make_check("recursing on the columns left", paper=claim, computed=length, holds=length <= vcd)
