"""Checks the classes that a hunt found. That it missed none has no short proof, and is not checked.

A separation rests on the bounds that witnesses do not prove, such as rtd from below and vcd from above.
The classes are small, so for td, rtd, vcd and panel those are checked by enumerating every set of columns.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import combinations, count
from math import comb
from typing import Any

from teachdim.checker.condition import evaluate_condition
from teachdim.checker.consistency import LOWER_BOUND_MEASURES, check_inequalities, drop_default_options
from teachdim.checker.control import Poll, refute_unless
from teachdim.core.display import Json
from teachdim.core.errors import Refuted

_ENUMERATION_WORK_LIMIT = 30_000_000
_DIMENSIONS = (*LOWER_BOUND_MEASURES, "td", "rtd", "nctd", "tdmin", "std", "sdc", "ucs")
#: The measures that a hunt's option ``positive`` changes.
_POSITIVE_MEASURES = ("tdmin", "td", "rtd", "nctd")
_ENUMERATED_MEASURES = ("td", "rtd", "vcd", "panel")
#: For the classes without evidence, in rows times sets of columns.
_RECOMPUTATION_WORK_LIMIT = 2_000_000


def check_hunt(document: Json, check_result: Callable[[Json], object], poll: Poll) -> dict[str, str]:
    """Return what is proved of each class. ``check_result`` checks the witnesses of a whole saved result."""
    options = document["options"]
    classes = document["classes"]
    evidence = document["evidence"]
    refute_unless(len(evidence) <= len(classes), "there is evidence for more classes than are listed")
    census_count = sum(entry["count"] for entry in document["census"])
    refute_unless(
        max(len(classes), census_count) <= document["searched"], "more classes were found than searched"
    )
    max_instances = 8 if options.get("graphs") else 5
    is_exhaustive = (
        options["instances"] <= max_instances and not options["symmetry"] and not document["stopped"]
    )
    is_decided_by_theorem = document.get("settled", False)
    refute_unless(not (is_decided_by_theorem and document["searched"]), "a settled hunt searches no class")
    refute_unless(
        is_exhaustive or is_decided_by_theorem or not document["complete"],
        "a search that is not exhaustive is called complete",
    )
    expected_count = document.get("evidence_count", len(evidence))
    refute_unless(
        len(evidence) == expected_count, f"{len(evidence)} classes have evidence, not {expected_count}"
    )
    _check_census(document)
    graph_count = len(classes) if options.get("graphs") else 0
    refute_unless(
        len(document.get("graphs", ())) == graph_count, f"the result must have {graph_count} graphs"
    )
    condition = "" if options.get("predicate") else options["condition"]
    identifiers = {*re.findall(r"[A-Za-z_]\w*", condition), *options["census"]}
    measures = identifiers - {"and", "or", "not", "min", "max", "abs", "log2", "hypotheses", "instances"}
    can_recompute = condition and measures <= set(_ENUMERATED_MEASURES)
    remaining_work = _RECOMPUTATION_WORK_LIMIT if can_recompute else -1
    proved = {}
    recomputed_count = 0
    for number, rows in enumerate(classes, 1):
        poll()
        try:
            _check_rows(rows, options)
            if graph_count:
                _check_balls(rows, document["graphs"][number - 1], options)
            if number <= len(evidence):
                results = evidence[number - 1]
                proved[f"class {number}"] = _check_class(rows, results, document, check_result, poll)
                continue
            remaining_work -= len(measures) * len(rows) * 2 ** len(rows[0])
            if remaining_work >= 0:
                _check_values(
                    rows, {name: _compute_measure(name, rows, options, poll) for name in measures}, document
                )
                recomputed_count += 1
        except Refuted as error:
            raise Refuted(f"class {number}: {error}") from None
    checked_count = len(evidence) + recomputed_count
    summary = f"{checked_count:,} of the {len(classes):,} classes listed"
    if recomputed_count:
        summary += f", {recomputed_count:,} of them by recomputing their values"
    if checked_count < len(classes):
        summary += f". The other {len(classes) - checked_count:,} have no evidence and are not confirmed"
    if not condition:
        summary += ". The predicate is not saved, so it is not checked"
    return proved | {"hunt": f"{summary}. That no class was missed cannot be checked"}


def _check_census(document: Json) -> None:
    """The classes and the census agree with each other and with the options."""
    options = document["options"]
    classes = document["classes"]
    census = document["census"]
    distinct_classes = {" ".join(sorted(rows)) for rows in classes}
    refute_unless(len(distinct_classes) == len(classes), "a class is listed twice")
    refute_unless(options["all"] or options["census"] or len(classes) <= 1, "only one class was requested")
    refute_unless(
        len({frozenset(entry["values"].items()) for entry in census}) == len(census),
        "the census has a duplicate",
    )
    for entry in census:
        refute_unless(
            entry["values"].keys() == set(options["census"]), "the census has other measures than requested"
        )
    if options["census"] and not document["stopped"]:
        expected_count = sum(entry["count"] for entry in census) if options["all"] else len(census)
        refute_unless(len(classes) == expected_count, f"the census implies {expected_count} listed classes")
        for entry in census:
            refute_unless(
                " ".join(sorted(entry["smallest"])) in distinct_classes, "a class of the census is not listed"
            )


def _check_rows(rows: list[str], options: Json) -> None:
    distinct_rows = set(rows)
    refute_unless(rows and len(distinct_rows) == len(rows), "it has no rows, or one of them twice")
    is_binary_matrix = set(map(len, rows)) == {options["instances"]} and set("".join(rows)) <= {"0", "1"}
    refute_unless(is_binary_matrix, f"its rows are not {options['instances']} digits 0 or 1")
    refute_unless(
        not options["symmetry"] or {row[1:] + row[0] for row in rows} == distinct_rows, "it is not cyclic"
    )


def _check_balls(rows: list[str], edges: list[list[int]], options: Json) -> None:
    """The rows are the balls of the graph, whose nodes are numbered from 1."""
    nodes = range(1, options["instances"] + 1)
    arcs = [(tail, head) for edge in edges for tail, head in (edge, edge[::-1])]
    refute_unless(all(tail in nodes for tail, _ in arcs), "its graph has an edge to no node")
    expected_rows = set()
    for centre in nodes:
        balls = [{centre}]
        for _ in nodes:
            balls.append(balls[-1] | {head for tail, head in arcs if tail in balls[-1]})
        for ball in balls if options["radius"] == "all" else balls[: options["radius"] + 1][-1:]:
            expected_rows.add("".join("1" if node in ball else "0" for node in nodes))
    refute_unless(set(rows) == expected_rows, "its rows are not the balls of its graph")


def _is_positive(name: str, options: Json) -> bool:
    return options.get("positive", False) and name in _POSITIVE_MEASURES


def _check_class(
    rows: list[str], results: Json, document: Json, check_result: Callable[[Json], Any], poll: Poll
) -> str:
    options = document["options"]
    values = {}
    proved = []
    for name, result in results.items():
        confirmation = check_result(result)
        values[name] = _read_exact_value(name, result, rows, _is_positive(name, options))
        witness_relation = "≥" if name in LOWER_BOUND_MEASURES else "≤"
        relation = "=" if _check_other_bound(name, values[name], rows, options, poll) else witness_relation
        if name in ("std", "xtd"):  # their checks have a work limit, so they prove no bound, one or both
            unchecked = confirmation.optimality[name].unchecked
            relation = {0: "=", 1: witness_relation, 2: "is stated as"}[len(unchecked)]
        proved.append(f"{name} {relation} {values[name]}")
    for is_positive in (False, True):
        comparable = {
            name: value for name, value in values.items() if _is_positive(name, options) == is_positive
        }
        check_inequalities(comparable, comparable)
    _check_values(rows, values, document)
    if options.get("predicate"):
        return ", ".join([*proved, "that it is a class of the search space"])
    return ", ".join([*proved, "that the stated values meet the condition"])


def _check_values(rows: list[str], values: dict[str, int], document: Json) -> None:
    for entry in document["census"]:
        is_consistent = entry["smallest"] != rows or entry["values"].items() <= values.items()
        refute_unless(is_consistent, "the census gives it other values")
    condition = document["options"]["condition"]
    sizes = {"hypotheses": len(rows), "instances": len(rows[0])}
    if document["options"].get("predicate"):
        return
    refute_unless(evaluate_condition(condition, values | sizes), f"{condition} is false for {values | sizes}")


def _read_exact_value(name: str, result: Json, rows: list[str], positive: bool) -> int:
    """Return the exact value in ``result``, which must be for ``rows``, with no option but ``positive``."""
    table = result.get("class", {})
    options = result["options"]
    is_same_class = table.get("cells") == rows and not {"values", "outcomes", "yes", "codes"} & table.keys()
    refute_unless(is_same_class, f"the evidence for {name} is about another class")
    command = name if name in ("key", "panel") else "dims" if name in _DIMENSIONS else "design"
    expected_options: Json = {"positive": positive}
    if command == "design":
        family, _, protocol = name.partition("_")
        expected_options |= {
            "family": family,
            "protocol": protocol or "samples",
            "start": options.get("start"),
        }
    is_same_options = drop_default_options(options) == drop_default_options(expected_options)
    is_same_question = result["command"] == command and is_same_options
    answer = result.get("dimensions", {}).get(name, {}) if command == "dims" else result.get("answer", {})
    refute_unless(is_same_question and answer, f"the evidence for {name} answers another question")
    refute_unless(type(answer["value"]) is int, f"{name} is not exact")
    return answer["value"]


def _check_other_bound(name: str, value: int, rows: list[str], options: Json, poll: Poll) -> bool:
    """Check the bound that the witness does not prove, and return whether that was feasible."""
    size = value + 1 if name == "vcd" else value - 1
    column_count = len(rows[0])
    if size < 0:
        return True
    set_count = 2**column_count if _is_positive(name, options) else comb(column_count, size)
    if name not in _ENUMERATED_MEASURES or set_count * len(rows) ** 2 > _ENUMERATION_WORK_LIMIT:
        return False
    if name == "vcd":
        refute_unless(not _is_attained(name, size, rows, options, poll), f"{size} columns refute its vcd")
    else:
        refute_unless(
            not _is_attained(name, min(size, column_count), rows, options, poll),
            f"its {name} is at most {size}, not {value}",
        )
    return True


def _compute_measure(name: str, rows: list[str], options: Json, poll: Poll) -> int:
    if name == "vcd":
        return next(size for size in count() if not _is_attained(name, size + 1, rows, options, poll))
    for size in range(len(rows[0]) + 1):
        if _is_attained(name, size, rows, options, poll):
            return size
    raise Refuted(f"its {name} is infinite")


def _is_attained(name: str, size: int, rows: list[str], options: Json, poll: Poll) -> bool:
    """Whether sets of ``size`` columns show that vcd is at least ``size``, or another measure at most."""
    column_sets = list(combinations(range(len(rows[0])), size))
    if name in ("vcd", "panel"):
        for columns in column_sets:
            poll()
            if len({_restrict_row(row, columns) for row in rows}) == (
                2**size if name == "vcd" else len(rows)
            ):
                return True
        return False
    positive = _is_positive(name, options)
    if positive:  # a smaller set may have no positive superset
        column_sets += [
            columns for fewer in range(size) for columns in combinations(range(len(rows[0])), fewer)
        ]
    remaining = _find_untaught_rows(rows, column_sets, positive, poll)
    while (
        name == "rtd"
        and (next_remaining := _find_untaught_rows(remaining, column_sets, positive, poll)) != remaining
    ):
        remaining = next_remaining
    return not remaining


def _restrict_row(row: str, columns: tuple[int, ...]) -> str:
    return "".join(row[column] for column in columns)


def _find_untaught_rows(
    rows: list[str], column_sets: list[tuple[int, ...]], positive: bool, poll: Poll
) -> list[str]:
    """Return the rows for which none of the column sets is a teaching set."""
    taught_rows = set()
    for columns in column_sets:
        poll()
        counts = Counter(_restrict_row(row, columns) for row in rows)
        unique = {
            pattern for pattern, total in counts.items() if total == 1 and not (positive and "0" in pattern)
        }
        taught_rows |= {row for row in rows if _restrict_row(row, columns) in unique}
    return [row for row in rows if row not in taught_rows]
