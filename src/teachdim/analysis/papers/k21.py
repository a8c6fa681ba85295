"""Checks of K21.

Kumar, Chen and Singla, "Teaching via Best-Case Counterexamples in the Learning-with-Equivalence-Queries
Paradigm", NeurIPS 2021.

No finite computation proves an asymptotic bound, so each O and Ω is checked as an explicit inequality.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import log2
from operator import eq, ge, le
from typing import Any

from teachdim.analysis.papers.checks import (
    AGREES,
    ANSWERS,
    CORRECTS,
    FIVE_ROWS,
    Check,
    Plot,
    check_equal,
    compute_dimension,
    compute_family_cost,
    compute_learner_cost,
    compute_query_cost,
    format_value,
    get_exact_value,
    load_sample_classes,
    make_check,
    parse_bit_strings,
)
from teachdim.core.errors import Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.games.rules import GameRules
from teachdim.io.loader import load
from teachdim.learners.max_min import elimination_graph
from teachdim.runtime.budget import Budget
from teachdim.synthesis.learner_design import design
from teachdim.synthesis.query_problem import QueryProblem
from teachdim.synthesis.random_teacher.lower_bound import iter_lower_bounds

#: The parameters (n, d) of a built-in class. A class without d has d = 1.
type Size = tuple[int, int]

_LOWER_BOUND_WORK_LIMIT = 2_000
_MAX_ROWS_FOR_WEIGHTED_BOUND = 16
_OPERATOR_BY_SYMBOL = {"=": eq, "≥": ge, "≤": le}
_ONE_PARAMETER_CLASSES = ("monomials", "thresholds")


@dataclass(frozen=True, kw_only=True)
class _CostClaim:
    """A published cost, and the relation that is checked in its place at each (n, d)."""

    paper: str
    #: For display. Its first character is the operator, and ``bound`` evaluates the rest.
    relation: str
    bound: Callable[[int, int], float]
    verdict: str = AGREES

    def check_costs(self, subject: str, sizes: Sequence[Size], costs: list[Any]) -> Check:
        compare = _OPERATOR_BY_SYMBOL[self.relation[0]]
        holds = all(compare(cost, self.bound(*size)) for size, cost in zip(sizes, costs, strict=True))
        are_integers = all(cost == int(cost) for cost in costs)
        computed = format_value(costs if are_integers else list(map(float, costs)))
        if self.relation != f"= {self.paper}":
            computed += f"  ({self.relation})"
        return make_check(subject, paper=self.paper, computed=computed, holds=holds, verdict=self.verdict)


def _make_constant_claim(cost: int) -> _CostClaim:
    return _CostClaim(paper=str(cost), relation=f"= {cost}", bound=lambda n, d: cost)


def _make_exhaustive_claim(paper: str, verdict: str = AGREES) -> _CostClaim:
    """Return the claim that the learner queries every hyperplane but the target."""
    return _CostClaim(
        paper=paper, relation="= d(n−1) + 1", bound=lambda n, d: d * (n - 1) + 1, verdict=verdict
    )


def _make_logarithmic_claim(paper: str) -> _CostClaim:
    return _CostClaim(paper=paper, relation="≤ d log2(n+1)", bound=lambda n, d: d * log2(n + 1))


_BINARY_SEARCH_CLAIM = _CostClaim(
    paper="Ω(d log(n+1))", relation="≥ d log2(n+1) / 2", bound=lambda n, d: d * log2(n + 1) / 2
)
_SIZES_BY_CLASS = {
    "hyperplanes": [(3, 2), (4, 2), (5, 2), (7, 2), (3, 3), (4, 3)],
    "monomials": [(2, 1), (3, 1), (4, 1), (5, 1), (6, 1)],
    "rectangles": [(2, 2), (3, 2), (4, 2), (2, 3), (2, 4)],
}
#: By learner and teacher, on hyperplanes.
_TABLE_2 = {
    "const": {
        "binary": _make_exhaustive_claim("d(n+1)", verdict=CORRECTS),
        "worst": _make_exhaustive_claim("Ω(d(n+1))"),
        "random": _make_logarithmic_claim("O(d log(n+1))"),
        "best": _make_constant_claim(2),
    },
    "fewest-positives": {
        "binary": _make_exhaustive_claim("the target's rank"),
        "worst": _make_exhaustive_claim("Ω(the target's rank)"),
        "random": _make_logarithmic_claim("O(d log n)"),
        "best": _make_constant_claim(1),
    },
    "max-min": {
        "worst": _BINARY_SEARCH_CLAIM,
        "random": _CostClaim(
            paper="O(log(d(n+1)))", relation="≤ log2(d(n+1))", bound=lambda n, d: log2(d * (n + 1))
        ),
        "best": _make_constant_claim(2),
    },
}
#: By class and teacher, for the best learner.
_TABLE_3 = {
    "hyperplanes": {
        "binary": _make_exhaustive_claim("Ω(d(n+1))"),
        "worst": _CostClaim(
            paper="Ω(d + log(n+1))", relation="≥ d + log2(n+1) − 2", bound=lambda n, d: d + log2(n + 1) - 2
        ),
        "random": _CostClaim(paper="Ω(log d)", relation="≥ log2 d", bound=lambda n, d: log2(d)),
        "best": _make_constant_claim(1),
    },
    "monomials": {
        "binary": _CostClaim(paper="Ω(2^n)", relation="= 2^n − 1", bound=lambda n, d: 2**n - 1),
        "worst": _CostClaim(paper="Ω(n)", relation="= n", bound=lambda n, d: n),
        "random": _CostClaim(
            paper="Ω(n)", relation="≤ 1 + log2 n", bound=lambda n, d: 1 + log2(n), verdict=CORRECTS
        ),
        "best": _make_constant_claim(1),
    },
    "rectangles": {
        "binary": _CostClaim(
            paper="Ω((n(n+1))^d)", relation="= (n(n+1)/2)^d", bound=lambda n, d: (n * (n + 1) // 2) ** d
        ),
        "worst": _BINARY_SEARCH_CLAIM,
        "random": _CostClaim(
            paper="Ω(d)",
            relation="≤ 2 + log2(d(n−1)²)",
            bound=lambda n, d: 2 + log2(d * (n - 1) ** 2),
            verdict=CORRECTS,
        ),
        "best": _make_constant_claim(2),
    },
}
#: By teacher, for the learner const on thresholds.
_THEOREM_6 = {
    "worst": _CostClaim(paper="Ω(n+1)", relation="= n", bound=lambda n, d: n),
    "random": _CostClaim(paper="O(log(n+1))", relation="≤ 2 log2(n+1)", bound=lambda n, d: 2 * log2(n + 1)),
    "best": _make_constant_claim(2),
}
#: By protocol, for the learner manhattan on the lattice.
_THEOREM_11 = {
    "samples": _CostClaim(paper="O(n d²)", relation="≤ n d²", bound=lambda n, d: n * d * d),
    "queries": _CostClaim(paper="Ω(n^d)", relation="= n^d − 1", bound=lambda n, d: n**d - 1),
}


def check_table_2() -> Iterator[Check | Plot]:
    sizes = _SIZES_BY_CLASS["hyperplanes"]
    classes = _load_classes("hyperplanes", sizes)
    yield _make_heading(classes)
    for learner, claims in _TABLE_2.items():
        costs = {}
        for teacher, claim in claims.items():
            costs[teacher] = [compute_query_cost(hypotheses, learner, teacher) for hypotheses in classes]
            yield claim.check_costs(f"{learner}, {teacher}", sizes, costs[teacher])
        yield _make_plot(learner, f"The learner {learner} on hyperplanes, d = 2", sizes, costs)


def check_table_3() -> Iterator[Check | Plot]:
    for class_name, claims in _TABLE_3.items():
        sizes = _SIZES_BY_CLASS[class_name]
        classes = _load_classes(class_name, sizes)
        yield _make_heading(classes)
        costs: dict[str, list[Any]] = {}
        for teacher, claim in claims.items():
            learner, costs[teacher] = _compute_table_3_costs(classes, teacher, claim)
            yield claim.check_costs(f"{learner}, {teacher}", sizes, costs[teacher])
        title_suffix = "" if class_name in _ONE_PARAMETER_CLASSES else ", d = 2"
        yield _make_plot(class_name, f"Table 3 on {class_name}{title_suffix}", sizes, costs)


def check_theorem_4() -> Iterator[Check]:
    for hypotheses in load_sample_classes():
        for family, name in {"const": "td", "global": "rtd"}.items():
            cost = compute_family_cost(hypotheses, family, protocol="queries")
            dimension = compute_dimension(name, hypotheses)
            yield make_check(
                f"{family} on {hypotheses.title}",
                paper=name,
                computed=f"{cost}, {name} {dimension}",
                holds=cost == dimension,
            )


def check_theorem_5() -> Iterator[Check]:
    yield _check_gvs_exceeds_nctd()
    for title, hypotheses in {"warmuth": load("warmuth"), FIVE_ROWS: parse_bit_strings(FIVE_ROWS)}.items():
        td = compute_dimension("td", hypotheses)
        for family in ("local", "lvs"):
            sample_cost = compute_family_cost(hypotheses, family, protocol="samples")
            query_cost = compute_family_cost(hypotheses, family, protocol="queries")
            yield make_check(
                f"{family} on {title}",
                paper="samples ≤ queries ≤ td",
                computed=f"{sample_cost} ≤ {query_cost} ≤ {td}",
                holds=sample_cost <= query_cost <= td,
            )


def check_theorem_6() -> Iterator[Check | Plot]:
    sizes = [(3, 1), (7, 1), (11, 1), (15, 1)]
    classes = _load_classes("thresholds", sizes)
    yield _make_heading(classes)
    costs = {}
    for teacher, claim in _THEOREM_6.items():
        costs[teacher] = [compute_query_cost(hypotheses, "const", teacher) for hypotheses in classes]
        yield claim.check_costs(f"const, {teacher}", sizes, costs[teacher])
    yield _make_plot("thresholds", "The learner const on thresholds", sizes, costs)


def check_theorem_10() -> Iterator[Check]:
    """Check the bound by the VC dimension, under weights that concentrate on a shattered set."""
    classes = [load(f"monomials:n={n}") for n in range(1, 7)]
    vcds = [compute_dimension("vcd", hypotheses) for hypotheses in classes]
    bounds = []
    costs = []
    for hypotheses in classes:
        heavy_weight = 100 * len(hypotheses.instances)
        weights = {point: heavy_weight if point.count("0") == 1 else 1 for point in hypotheses.instances}
        if len(hypotheses) <= _MAX_ROWS_FOR_WEIGHTED_BOUND:
            bounds.append(_compute_expected_cost_bound(hypotheses, weights))
        costs.append(
            compute_learner_cost(
                hypotheses, "fewest-positives", protocol="queries", teacher="random", weights=weights
            )
        )
    for subject, values in [
        ("a lower bound for any deterministic learner", bounds),
        ("fewest-positives", costs),
    ]:
        yield make_check(
            f"monomials:n=1 to {len(values)}, {subject}",
            paper="Ω(vcd)",
            computed=f"{format_value(list(map(float, values)))}  (≥ vcd / 2)",
            holds=all(2 * value >= vcd for value, vcd in zip(values, vcds, strict=False)),
        )


def check_theorem_11() -> Iterator[Check]:
    sizes = [(2, 2), (3, 2), (4, 2), (5, 2), (2, 3), (3, 3)]
    classes = _load_classes("lattice", sizes)
    yield _make_heading(classes)
    for protocol, claim in _THEOREM_11.items():
        costs = [
            compute_learner_cost(lattice, "manhattan", protocol=protocol, positive=True)
            for lattice in classes
        ]
        yield claim.check_costs(f"{protocol}, positive", sizes, costs)


def check_equation_18() -> Iterator[Check]:
    """Correction 1: under queries, no learner attains the non-clashing teaching dimension."""
    yield _check_gvs_exceeds_nctd()
    powerset = load("powerset:n=2")
    nctd = compute_dimension("nctd", powerset)
    cost = compute_family_cost(powerset, "lvs", protocol="queries")
    yield make_check(
        "any learner at all", paper="at most nctd", computed=cost, holds=cost > nctd, verdict=CORRECTS
    )
    cost = compute_family_cost(powerset, "gvs")
    yield make_check("gvs under samples", paper="equals nctd", computed=cost, holds=cost == nctd)


def check_lattice_examples() -> Iterator[Check]:
    """Correction 3: the gap of Theorem 11 exists only with positive examples."""
    lattice = load("lattice:n=4,d=2")
    for positive in (False, True):
        sample_cost = compute_learner_cost(lattice, "manhattan", protocol="samples", positive=positive)
        query_cost = compute_learner_cost(lattice, "manhattan", protocol="queries", positive=positive)
        yield make_check(
            f"lattice:n=4,d=2, {'positive' if positive else 'any'} examples",
            paper="samples ≪ queries",
            computed=f"samples {sample_cost}, queries {query_cost}",
            holds=sample_cost < query_cost if positive else sample_cost == query_cost == 1,
            verdict=AGREES if positive else CORRECTS,
        )


def check_uniform_counterexamples() -> Iterator[Check]:
    """Correction 4: the costs are strictly concave, whereas the paper claims a linear bound."""
    for prefix, parameter, max_value in [("monomials:", "n", 8), ("rectangles:n=2,", "d", 4)]:
        classes = [load(f"{prefix}{parameter}={value}") for value in range(1, max_value + 1)]
        costs = [compute_query_cost(hypotheses, "fewest-positives", "random") for hypotheses in classes]
        increments = [later - earlier for earlier, later in pairwise(costs)]
        yield make_check(
            f"{prefix}{parameter}=1 to {max_value}",
            paper=f"Ω({parameter})",
            computed=costs,
            holds=all(later < earlier for earlier, later in pairwise(increments)),
            verdict=CORRECTS,
        )


def check_harmonic_number() -> Iterator[Check]:
    """Correction 5: H(n) is the expected cost of fewest-positives, not of const."""
    sizes = [2, 3, 4, 7]
    classes = [load(f"thresholds:n={n}") for n in sizes]
    published_costs = [_compute_harmonic_number(n) for n in sizes]
    corrected_costs = [_compute_harmonic_number(n // 2) + _compute_harmonic_number(n - n // 2) for n in sizes]
    claim = f"H(n): {format_value(published_costs)}"

    costs = [compute_query_cost(hypotheses, "const", "random") for hypotheses in classes]
    yield make_check(
        f"const, n = {format_value(sizes)}",
        paper=claim,
        computed=f"H(⌊n/2⌋) + H(⌈n/2⌉): {format_value(costs)}",
        holds=costs == corrected_costs and costs != published_costs,
        verdict=CORRECTS,
    )
    costs = [compute_query_cost(hypotheses, "fewest-positives", "random") for hypotheses in classes]
    yield make_check("fewest-positives", paper=claim, computed=costs, holds=costs == published_costs)


def check_class_sizes() -> Iterator[Check]:
    """Correction 6: the number of distinct hypotheses is below the number of parameter choices."""
    sizes = [(3, 2), (4, 2), (3, 3)]
    cases = [
        ("hyperplanes", "d(n+1)", "d(n−1) + 2", [d * (n - 1) + 2 for n, d in sizes]),
        ("rectangles", "Ω((n(n+1))^d)", "(n(n+1)/2)^d + 1", [(n * (n + 1) // 2) ** d + 1 for n, d in sizes]),
    ]
    for class_name, published_formula, corrected_formula, expected_counts in cases:
        row_counts = list(map(len, _load_classes(class_name, sizes)))
        yield make_check(
            f"{class_name}, (n, d) = {format_value(sizes)}",
            paper=published_formula,
            computed=f"{corrected_formula}: {format_value(row_counts)}",
            holds=row_counts == expected_counts,
            verdict=CORRECTS,
        )


def check_protocol_gap() -> Iterator[Check]:
    """Correction 7: the best lvs learner can need more queries than samples."""
    warmuth = load("warmuth")
    sample_cost = compute_family_cost(warmuth, "lvs", protocol="samples")
    query_cost = compute_family_cost(warmuth, "lvs", protocol="queries")
    yield make_check(
        "lvs on warmuth",
        paper="is there a gap?",
        computed=f"samples {sample_cost}, queries {query_cost}",
        holds=sample_cost < query_cost,
        verdict=ANSWERS,
    )


def check_elimination_entry() -> Iterator[Check]:
    """Correction 8: the entry E(h2, hn) of the elimination graph of thresholds in Appendix B.2."""
    sizes = range(3, 7)
    first_entries = []
    second_entries = []
    for n in sizes:
        thresholds = load(f"thresholds:n={n}")
        graph = elimination_graph(thresholds)
        names = thresholds.names  # the paper's h_j is row j, counted from 0
        first_entries.append(graph[names[1]][names[n]])
        second_entries.append(graph[names[2]][names[n]])
    yield check_equal(
        "E(h1, hn), n = 3 to 6",
        paper=[Fraction(n, 2 * (n - 1)) - Fraction(1, (n - 1) * (n + 1)) for n in sizes],
        computed=first_entries,
    )
    published = [Fraction(n, 2 * (n - 2)) - Fraction(1, (n - 2) * (n + 1)) for n in sizes]
    yield make_check(
        "E(h2, hn), n = 3 to 6",
        paper=published,
        computed=second_entries,
        holds=published != second_entries == [Fraction(n + 3, 2 * (n + 1)) for n in sizes],
        verdict=CORRECTS,
    )


def _check_gvs_exceeds_nctd() -> Check:
    powerset = load("powerset:n=2")
    cost = compute_family_cost(powerset, "gvs", protocol="queries")
    nctd = compute_dimension("nctd", powerset)
    return make_check(
        "gvs on powerset:n=2",
        paper="equals nctd",
        computed=f"{cost}, nctd {nctd}",
        holds=cost > nctd,
        verdict=CORRECTS,
    )


def _compute_table_3_costs(
    classes: Sequence[HypothesisClass], teacher: str, claim: _CostClaim
) -> tuple[str, list[Any]]:
    """Return a description of the learner that decides ``claim``, and its cost on each class.

    One learner's cost suffices to refute an Ω, and a lower bound for all learners to confirm one.
    """
    if claim.verdict == CORRECTS:
        learner = "fewest-positives"
        return learner, [compute_query_cost(hypotheses, learner, teacher) for hypotheses in classes]
    if teacher == "random":
        return "a lower bound for any", list(map(_compute_expected_cost_bound, classes))
    family = "global" if teacher == "best" else "lvs"
    costs = [
        get_exact_value(design(hypotheses, family=family, protocol="queries", teacher=teacher))
        for hypotheses in classes
    ]
    return f"the best {family}", costs


def _compute_expected_cost_bound(
    hypotheses: HypothesisClass, weights: dict[str, int] | None = None
) -> Fraction:
    """Return the initial lower bound of `design` for the random teacher, without searching for a learner."""
    with Budget():
        problem = QueryProblem(GameRules(hypotheses, "queries", "random", weights=weights), "lvs")
        lower_bounds: list[Fraction] = []
        with problem.limit_work(_LOWER_BOUND_WORK_LIMIT):
            lower_bounds.extend(iter_lower_bounds(problem))
    if not lower_bounds:
        raise Stopped
    return lower_bounds[-1]


def _compute_harmonic_number(n: int) -> Fraction:
    return sum((Fraction(1, term) for term in range(1, n + 1)), Fraction())


def _load_classes(class_name: str, sizes: Sequence[Size]) -> list[HypothesisClass]:
    if class_name in _ONE_PARAMETER_CLASSES:
        return [load(f"{class_name}:n={n}") for n, _ in sizes]
    return [load(f"{class_name}:n={n},d={d}") for n, d in sizes]


def _make_heading(classes: Sequence[HypothesisClass]) -> Check:
    class_name = classes[0].title.partition(":")[0]
    parameters = [hypotheses.title.partition(":")[2] for hypotheses in classes]
    return Check(subject=f"{class_name}: {'; '.join(parameters)}")


def _make_plot(name: str, title: str, sizes: Sequence[Size], costs_by_teacher: dict[str, list[Any]]) -> Plot:
    """Return the plot of cost against n, for the sizes that share the first size's d."""
    _, plotted_d = sizes[0]
    curves = {}
    for teacher, costs in costs_by_teacher.items():
        points = zip(sizes, costs, strict=True)
        curves[teacher] = [(float(n), float(cost)) for (n, d), cost in points if d == plotted_d]
    return Plot(name=name, title=title, x_label="n", curves=curves)
