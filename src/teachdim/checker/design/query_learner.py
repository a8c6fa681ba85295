"""Checks a witness of kind ``questioner``: a learner with membership or improper equivalence queries."""

from dataclasses import replace

from teachdim.checker.bitsets import list_members
from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.dimensions.shattering import check_mistake_tree
from teachdim.checker.lessons.rules import check_rules
from teachdim.core.display import Json
from teachdim.core.parameters import format_parameter

#: The labels of an equivalence query, or the column of a membership query.
type Query = tuple[str, ...] | str
#: A version space and the last equivalence query, which is None if the rule does not depend on it.
type State = tuple[int, Query | None]
type Policy = dict[State, Query]


def check_query_learner(claim: Claim) -> str:
    """Every query of the learner is allowed, and its rules achieve the stated cost."""
    options = claim.options
    check_rules(claim)
    refute_unless(options.get("teacher") in ("best", "worst"), "the teacher must be best or worst")
    refute_unless(
        options["protocol"] == "queries" and not options["positive"], "it needs queries, and any example"
    )
    refute_unless(options["family"] == "lvs", "a questioner is a learner of the family lvs only")
    if tree := claim.witness.get("mistake_tree"):  # the teacher can answer every query along this tree
        is_applicable = options["teacher"] == "worst" and not options["membership"]
        refute_unless(
            is_applicable, "a mistake tree bounds only equivalence queries against the worst teacher"
        )
        tree_claim = replace(claim, answer=claim.answer | {"witness": tree})
        proved = check_mistake_tree(tree_claim)
        claim.record_bound("lower", tree_claim.proved_bounds["lower"])
        return proved
    policy = _read_policy(claim)
    if policy and options["teacher"] == "best":
        return claim.confirm_bound("upper", _compute_best_teacher_cost(claim, policy))
    return claim.confirm_bound("upper", _compute_worst_teacher_cost(claim, policy))


def _read_policy(claim: Claim) -> Policy:
    policy: Policy = {}
    for rule in claim.witness["rules"]:
        version_space = claim.table.compute_version_space(rule["examples"])
        last_query = _read_query(claim, rule["after"], claim.table.all_rows) if "after" in rule else None
        state = (version_space, last_query)
        refute_unless(state not in policy, f"there are two rules given {rule['examples']}")
        policy[state] = _read_query(claim, rule["ask"], version_space)
    return policy


def _read_query(claim: Claim, entry: Json, version_space: int) -> Query:
    table = claim.table
    options = claim.options
    if "column" in entry:
        column = entry["column"]
        refute_unless(
            options["membership"], f"it asks for {column!r} without {format_parameter('membership', True)}"
        )
        table.get_column_index(column)  # refutes an unknown column
        return column
    if "row" in entry:
        name = entry["row"]
        is_proper = version_space >> table.get_row_index(name) & 1
        refute_unless(is_proper or options["improper"], f"it queries {name!r}, which its examples rule out")
        return tuple(table.get_examples(name).values())
    refute_unless(options["improper"], f"it queries a labelling without {format_parameter('improper', True)}")
    labels = entry["labels"]
    values = table.hypotheses.values
    is_valid = len(labels) == len(values) and all(map(tuple.__contains__, values, labels))
    refute_unless(is_valid, f"{labels} is not a label for each column")
    return tuple(labels)


def _find_successors(claim: Claim, version_space: int, query: Query) -> set[int]:
    """Return the non-empty version spaces that can follow ``query``."""
    claim.poll()
    table = claim.table
    hypotheses = table.hypotheses
    predictions = (
        {query: None} if isinstance(query, str) else dict(zip(hypotheses.instances, query, strict=True))
    )
    return {
        version_space & table.get_consistent_rows(column, label)
        for column, prediction in predictions.items()
        for label in hypotheses.values[table.get_column_index(column)]
        if label != prediction
    } - {0}


def _compute_best_teacher_cost(claim: Claim, policy: Policy) -> int:
    """Find the shortest path to each target by breadth-first search, and return the longest."""
    table = claim.table
    depths: dict[State, int] = {(table.all_rows, None): 0}
    target_depths: dict[int, int] = {}
    queue = list(depths)
    for state in queue:
        if state not in policy:
            continue
        version_space, last_query = state
        query = policy[state]
        if not isinstance(query, str):
            last_query = query
            examples = dict(zip(table.hypotheses.instances, query, strict=True))
            for row in list_members(version_space & table.compute_version_space(examples)):
                target_depths.setdefault(row, depths[state])
        for successor in _find_successors(claim, version_space, query):
            next_state = (successor, last_query)
            if next_state not in depths:
                depths[next_state] = depths[state] + 1
                queue.append(next_state)
    for row, name in enumerate(table.names):
        refute_unless(row in target_depths, f"no replies lead it to query {name!r}")
    return max(target_depths.values())


def _compute_worst_teacher_cost(claim: Claim, policy: Policy) -> int:
    """A version space without a rule has the default cost, provided that no rule exceeds that cost."""
    table = claim.table
    costs: dict[int, int] = {}

    def get_cost(version_space: int) -> int:
        return costs.get(version_space, _get_default_cost(claim, version_space))

    for version_space, last_query in sorted(policy, key=lambda state: state[0].bit_count()):
        names = [table.names[row] for row in list_members(version_space)[:8]]
        location = f"with {', '.join(names)} left"
        refute_unless(
            last_query is None, f"against the worst teacher the rule {location} must hold after any query"
        )
        successors = _find_successors(claim, version_space, policy[version_space, last_query])
        refute_unless(version_space not in successors, f"its question {location} may rule out nothing")
        cost = max((1 + get_cost(successor) for successor in successors), default=0)
        refute_unless(
            cost <= _get_default_cost(claim, version_space), f"its question {location} is worse than no rule"
        )
        costs[version_space] = cost
    return min(get_cost(table.all_rows), len(table.hypotheses.instances))


def _get_default_cost(claim: Claim, version_space: int) -> int:
    """A counterexample to the first row eliminates it. One to the majority vote halves the version space."""
    claim.poll()
    row_count = version_space.bit_count()
    return row_count.bit_length() - 1 if claim.options["improper"] else row_count - 1
