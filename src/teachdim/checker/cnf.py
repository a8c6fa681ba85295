"""Plain CNF formulas for ``verify --dimacs``: each is unsatisfiable if and only if a stated bound holds."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import combinations, permutations, product
from math import ceil, inf

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.conflict_graph import get_conflict_graph
from teachdim.checker.control import Poll
from teachdim.checker.sets.branching_tree import CoverProblem
from teachdim.checker.sets.cover_problems import CoverBuilder, get_cover_builder
from teachdim.core.certificates import Side, read_bound
from teachdim.core.errors import InputError

MAX_LITERALS = 20_000_000


class Formula:
    """A formula under construction. A literal is a variable's number, negated for its complement."""

    def __init__(self, poll: Poll) -> None:
        self._poll = poll
        self._comments: list[str] = []
        self._clauses: list[str] = []
        self._variable_count = 0
        self._literal_count = 0

    def add_comment(self, text: str, *names: str) -> None:
        """Add a comment. Each ``{}`` in ``text`` takes a name, quoted as JSON to keep it on one line."""
        self._comments.append("c " + text.format(*map(json.dumps, names)))

    def add_variable(self, meaning: str | None = None, *names: str) -> int:
        """Return a new variable. One with a ``meaning`` gets a comment, as in `add_comment`."""
        self._variable_count += 1
        if meaning:
            self.add_comment(f"{self._variable_count}: {meaning}", *names)
        return self._variable_count

    def add_clause(self, literals: Sequence[int]) -> None:
        self._poll()
        self._literal_count += len(literals) + 1
        if self._literal_count > MAX_LITERALS:
            raise InputError(f"The limit for a CNF is {MAX_LITERALS:,} literals, and this one has more.")
        self._clauses.append(" ".join(map(str, [*literals, 0])))

    def add_at_least(self, literals: Sequence[int], count: int, unless: Sequence[int] = ()) -> None:
        """Require ``count`` of ``literals``, or one of ``unless``."""
        if count <= 1:
            if count == 1:
                self.add_clause([*unless, *literals])
            return
        counters: list[int] = []  # counters[n] implies that over n of the literals so far are true
        for literal in literals:
            previous = counters
            counters = [self.add_variable() for _ in range(min(count, len(previous) + 1))]
            for index, counter in enumerate(counters):
                self.add_clause([-counter, literal, *previous[index : index + 1]])
                if index:
                    self.add_clause([-counter, previous[index - 1]])
        self.add_clause([*unless, *counters[count - 1 :]])

    def add_at_most(self, literals: Sequence[int], limit: int, weights: Iterable[int] | None = None) -> None:
        """Limit the total weight of the true ``literals``, with a sequential counter (Sinz, 2005)."""
        if limit < 0:
            self.add_clause([])
            return
        sums: dict[int, int] = {}  # sums[total] is true if some true literals so far have that weight
        for literal, weight in zip(
            literals, [1] * len(literals) if weights is None else weights, strict=True
        ):
            previous = sums
            totals = sorted({*previous, *(total + weight for total in [0, *previous])})
            sums = {total: self.add_variable() for total in totals if total <= limit}
            for total, variable in previous.items():
                self.add_clause([-variable, sums[total]])
            for total, premise in [(0, []), *((total, [-variable]) for total, variable in previous.items())]:
                conclusion = [sums[total + weight]] if total + weight <= limit else []
                self.add_clause([-literal, *premise, *conclusion])

    def format_dimacs(self) -> str:
        header = f"p cnf {self._variable_count} {len(self._clauses)}"
        return "\n".join([*self._comments, header, *self._clauses, ""])


def encode_teaching_set(claim: Claim, formula: Formula) -> None:
    builder = get_cover_builder(claim, "teaching_set")
    name = claim.answer["name"]
    if claim.answer.get("nonempty"):
        examples = claim.get_allowed_examples()
        columns = np.array([claim.table.get_column_index(column) for column in examples], np.int64)
        problem = CoverProblem(
            sets=np.ones((1, len(columns)), bool),
            demands=np.array([min(1, len(columns))]),
            columns=columns,
            costs=builder.costs[columns],
            fixed_cost=0,
        )
    else:
        problem = builder.build_row_problem(claim.table.get_row_index(name))
    _encode_cover(claim, builder, formula, problem)


def encode_diagnosis(claim: Claim, formula: Formula) -> None:
    builder = get_cover_builder(claim, "diagnosis")
    problem = builder.build_outcome_problem(claim.answer["name"], np.arange(len(claim.table.names)))
    _encode_cover(claim, builder, formula, problem)


def encode_panel(claim: Claim, formula: Formula) -> None:
    builder = get_cover_builder(claim, "panel")
    columns = _add_columns(claim, builder, formula)
    for column in builder.required.tolist():
        formula.add_clause([columns[column]])
    for row, outcome in enumerate(builder.outcomes):
        rows = np.flatnonzero(builder.outcomes[:row] != outcome)
        problem = builder.build_pair_problem(np.full(len(rows), row), rows)
        for literals, demand in _iter_demands(problem, columns):
            formula.add_at_least(literals, demand)


def encode_td(claim: Claim, formula: Formula) -> None:
    """Every row has a smaller set. With a certificate, its hard row is enough."""
    builder = get_cover_builder(claim, "td")
    rows = [claim.certificate["row"]] if _is_certified(claim) else range(len(claim.table.names))
    for row in rows:
        formula.add_comment("The set of the row {}:", claim.table.names[row])
        _encode_cover(claim, builder, formula, builder.build_row_problem(row))


def encode_rtd(claim: Claim, formula: Formula) -> None:
    """Some row of the certificate's subclass has a smaller set. Without one, the class has a better plan."""
    builder = get_cover_builder(claim, "rtd")
    names = claim.table.names
    if not _is_certified(claim):
        _encode_plan(claim, builder, formula)
        return
    rows = np.unique([tree["row"] for tree in claim.certificate["trees"]])
    columns = _add_columns(claim, builder, formula)
    selectors = [formula.add_variable("the row {} is removed first", names[row]) for row in rows]
    formula.add_clause(selectors)
    for row, selector in zip(rows.tolist(), selectors, strict=True):
        problem = builder.build_row_problem(row, rows)
        for literals, demand in _iter_demands(problem, columns):
            formula.add_at_least(literals, demand, unless=[-selector])


def _encode_plan(claim: Claim, builder: CoverBuilder, formula: Formula) -> None:
    """The rows have a strict partial order, and each one's set eliminates all but the earlier rows."""
    names = claim.table.names
    rows = np.arange(len(names))
    if len(names) ** 3 > MAX_LITERALS:
        raise InputError("The CNF of rtd is too large without a certificate. Certify the result first.")
    precedes = {
        (first, second): formula.add_variable("{} is removed before {}", names[first], names[second])
        for first, second in permutations(range(len(names)), 2)
    }
    for first, second in precedes:
        formula.add_clause([-precedes[first, second], -precedes[second, first]])
    for first, second, third in permutations(range(len(names)), 3):
        formula.add_clause([-precedes[first, second], -precedes[second, third], precedes[first, third]])
    for row, name in enumerate(names):
        columns = _add_columns(claim, builder, formula, "the set of {} has {}", name)
        competitors = builder.find_competitors(row, rows)
        demands = _iter_demands(builder.build_target_problem(row, competitors), columns)
        for other, (literals, demand) in zip(competitors.tolist(), demands, strict=True):
            formula.add_at_least(literals, demand, unless=[precedes[other, row]])


def _is_certified(claim: Claim) -> bool:
    lower = claim.answer["lower"]
    return "certificate" in claim.answer and read_bound(claim.certificate) >= (
        inf if lower is None else lower
    )


def _get_cost_limit(claim: Claim, builder: CoverBuilder) -> int:
    """Return the greatest cost below the stated lower bound, which may be a rounded multiple of the unit."""
    lower = claim.answer["lower"]
    if lower is None:
        return builder.get_cost_limit(inf)
    nearest = round(Fraction(lower) / builder.unit) * builder.unit
    return builder.get_cost_limit(nearest if float(nearest) == lower else Fraction(lower))


def _add_columns(
    claim: Claim, builder: CoverBuilder, formula: Formula, meaning: str = "{} is chosen", *names: str
) -> list[int]:
    """Return a variable for each column. The true ones cost less than the stated lower bound."""
    variables = [formula.add_variable(meaning, *names, name) for name in claim.table.hypotheses.instances]
    formula.add_at_most(variables, _get_cost_limit(claim, builder), builder.costs.tolist())
    return variables


def _encode_cover(claim: Claim, builder: CoverBuilder, formula: Formula, problem: CoverProblem) -> None:
    names = claim.table.hypotheses.instances
    variables = {
        column: formula.add_variable("{} is chosen", names[column]) for column in problem.columns.tolist()
    }
    limit = _get_cost_limit(claim, builder) - problem.fixed_cost
    formula.add_at_most(list(variables.values()), limit, problem.costs.tolist())
    for literals, demand in _iter_demands(problem, variables):
        formula.add_at_least(literals, demand)


def _iter_demands(
    problem: CoverProblem, variables: list[int] | dict[int, int]
) -> Iterator[tuple[list[int], int]]:
    """Yield each set's literals and demand, given the variable of each column of the table."""
    literals = np.array([variables[column] for column in problem.columns.tolist()], np.int64)
    for members, demand in zip(problem.sets, problem.demands.tolist(), strict=True):
        yield literals[members].tolist(), demand


def encode_shattering(claim: Claim, formula: Formula, *, is_tree: bool) -> None:
    """A mistake tree exceeds the upper bound. For vcd, the nodes of each level are one node."""
    hypotheses = claim.table.hypotheses
    row_count, column_count = hypotheses.shape
    depth = min(int(claim.answer["upper"]), row_count.bit_length()) + 1
    leaf_count = 2**depth
    node_count = leaf_count - 1 if is_tree else depth
    _check_literal_estimate(claim, 3 * row_count * (node_count * column_count + leaf_count * depth))
    has_label = {}
    for node in range(node_count):
        columns = [formula.add_variable(f"node {node} is {{}}", name) for name in hypotheses.instances]
        formula.add_clause(columns)
        for label, (row, name) in product((0, 1), enumerate(hypotheses.names)):
            variable = formula.add_variable(f"{{}} has label {label} at node {node}", name)
            has_label[node, label, row] = variable
            for column in np.flatnonzero(hypotheses.labels.codes[row] != label).tolist():
                formula.add_clause([-variable, -columns[column]])
    for leaf in range(leaf_count):
        rows = [formula.add_variable(f"leaf {leaf} is {{}}", name) for name in hypotheses.names]
        formula.add_clause(rows)
        for level, (row, variable) in product(range(depth), enumerate(rows)):
            node = 2**level - 1 + (leaf >> depth - level) if is_tree else level
            label = leaf >> depth - level - 1 & 1
            formula.add_clause([-variable, has_label[node, label, row]])


def encode_nctd(claim: Claim, formula: Formula) -> None:
    """Every row has a smaller set, and of two conflicting rows, one has a column on which they differ."""
    table = claim.table
    row_count, column_count = table.hypotheses.shape
    # An impossible answer has no bound, and sets of any size clash.
    max_size = column_count if claim.answer["lower"] is None else ceil(claim.answer["lower"]) - 1
    _check_literal_estimate(claim, row_count * column_count * (row_count // 2 + 7 * max_size))
    sets = []
    for name in table.names:
        examples = table.get_examples(name, positive=claim.options.get("positive", False))
        variables = {
            table.get_column_index(column): formula.add_variable("the set of {} has {}", name, column)
            for column in examples
        }
        formula.add_at_most(list(variables.values()), max_size)
        sets.append(variables)
    graph = get_conflict_graph(table)
    for first, second in combinations(range(row_count), 2):
        if graph.get_neighbors(first) >> second & 1:
            columns = np.flatnonzero(table.find_differences(first, np.array([second]))).tolist()
            cells = product((first, second), columns)
            formula.add_clause([sets[row][column] for row, column in cells if column in sets[row]])


def _check_literal_estimate(claim: Claim, literal_count: int) -> None:
    """Refuse a formula that is too large before building it."""
    if literal_count > MAX_LITERALS:
        raise InputError(
            f"The limit for a CNF is {MAX_LITERALS:,} literals, and that of {claim.answer['name']} "
            f"would have about {literal_count:,}."
        )


#: For each problem, the side that its witness does not prove, and a function that adds clauses which are
#: satisfiable if and only if the answer's stated bound on that side is false.
CNF_ENCODERS: dict[str, tuple[Side, Callable[[Claim, Formula], None]]] = {
    "teaching_set": ("lower", encode_teaching_set),
    "diagnosis": ("lower", encode_diagnosis),
    "panel": ("lower", encode_panel),
    "td": ("lower", encode_td),
    "rtd": ("lower", encode_rtd),
    "nctd": ("lower", encode_nctd),
    "vcd": ("upper", partial(encode_shattering, is_tree=False)),
    "littlestone": ("upper", partial(encode_shattering, is_tree=True)),
}


def encode_bound(claim: Claim, problem: str) -> tuple[Side, Formula] | None:
    """Return the side and the formula of a checked answer, or None if it has no formula."""
    answer = claim.answer
    if problem not in CNF_ENCODERS or answer["status"] == "not_applicable":
        return None
    side, encode = CNF_ENCODERS[problem]
    is_impossible = answer["status"] == "impossible"
    if answer[side] is None and not is_impossible:
        return None
    statement = (
        "impossible" if is_impossible else f"at {'least' if side == 'lower' else 'most'} {answer[side]}"
    )
    formula = Formula(claim.poll)
    formula.add_comment(f"Unsatisfiable if and only if the answer for {{}} is {statement}.", answer["name"])
    formula.add_comment("A variable without a comment belongs to a counter.")
    encode(claim, formula)
    return side, formula
