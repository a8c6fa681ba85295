"""Hunts with further measures, positive examples, predicates, logarithms, graphs and settled conditions."""

import json
from itertools import permutations
from pathlib import Path
from random import Random

import networkx as nx
import numpy as np
import pytest

import teachdim as td
from teachdim.analysis.class_search.conditions import Condition
from teachdim.analysis.class_search.graph_space import enumerate_graphs
from teachdim.analysis.class_search.measures import (
    POSITIVE_HUNT_MEASURES,
    compute_values,
    decode_class,
    get_inequalities,
    solve_measure,
)
from teachdim.checker.condition import evaluate_condition
from teachdim.io.serialization import to_document
from teachdim.solvers.hypercube.encoding import find_containing_rows

SAVED_PATH = Path(__file__).parents[1] / "saved" / "format-1-hunt-graphs.json"


def draw_words(column_count, count):
    rng = Random(column_count)
    vertices = range(1 << column_count)
    samples = [rng.sample(vertices, rng.randint(1, min(len(vertices), 16))) for _ in range(count)]
    return np.array([sum(1 << vertex for vertex in sample) for sample in samples], object)


@pytest.mark.parametrize("column_count", [1, 4, 6])
@pytest.mark.parametrize("name", ["tdmin", "xtd", "star", "sdc"])
def test_kernels_match_public_solvers(name, column_count):
    words = draw_words(column_count, 12)
    expected = [solve_measure(name, decode_class(word, column_count), 0).value for word in words]
    assert compute_values(name, words, column_count, 0).tolist() == expected


@pytest.mark.parametrize("name", ["tdmin", "td", "rtd"])
def test_positive_kernels_match_public_solvers(name):
    words = draw_words(6, 40)
    expected = [td.dims(decode_class(word, 6), name, positive=True)[name].value for word in words]
    if name == "td":
        is_antichain = find_containing_rows(words, 6) == 0
        assert is_antichain.tolist() == [value is not None for value in expected]
        words = words[is_antichain]
    values = compute_values(name, words, 6, 0, positive=True)
    assert values.tolist() == [value for value in expected if value is not None]


@pytest.mark.parametrize(("positive", "column_count"), [(False, 4), (True, 3)])
def test_inequalities_hold_on_every_small_class(positive, column_count):
    words = np.arange(1, 1 << (1 << column_count))
    names = {*POSITIVE_HUNT_MEASURES, "xtd"} - {"ucs"}
    values = {name: compute_values(name, words, column_count, 0, positive=positive) for name in names}
    for small, large in get_inequalities(positive):
        assert not {small, large} <= names or (values[small] <= values[large]).all()


@pytest.mark.parametrize("instances", [5, 16])
@pytest.mark.parametrize("condition", ["nctd > rtd", "rtd > littlestone", "pbtd != rtd", "tdmin > key"])
def test_theorem_decides_condition(condition, instances):
    found = td.hunt(condition, instances=instances)
    assert (found.settled, found.complete, found.searched, found.classes) == (True, True, 0, [])
    assert "hunt" in td.verify(found).proved


def test_conjecture_is_not_assumed():
    found = td.hunt("nctd > vcd", instances=3)
    assert (found.settled, found.searched) == (False, 21)
    assert td.hunt("littlestone > log2(hypotheses)", instances=5).settled


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("log2(hypotheses) > 2", True),
        ("log2(hypotheses) < 13 / 5", True),
        ("log2(hypotheses) == 1 + log2(3)", True),
        ("log2(hypotheses ** 3) > 3 * log2(hypotheses)", False),
        ("log2(48 / hypotheses) // 1 == 3", True),
        ("log2(hypotheses - 6) < 9", False),
    ],
)
def test_log2(condition, expected):
    assert (Condition.parse(condition).compute_violation({"hypotheses": 6}) == 0) == expected
    assert evaluate_condition(condition, {"hypotheses": 6}) == expected


def test_positive_hunt_visits_each_class_up_to_permutation():
    found = td.hunt(instances=3, all=True, positive=True, witnesses=0)
    images = {
        frozenset("".join(row[column] for column in order) for row in rows)
        for rows in found.classes
        for order in permutations(range(3))
    }
    assert (len(found.classes), len(images)) == (79, 255)
    assert td.hunt(instances=4, census=["vcd"], positive=True, witnesses=0).searched == 3_983  # OEIS A000612


@pytest.mark.parametrize("instances", [3, 6])
@pytest.mark.parametrize("condition", ["rtd > littlestone", "td > vcd", "nctd > vcd"])
def test_positive_hunt_verifies(condition, instances):
    found = td.hunt(condition, instances=instances, positive=True, restarts=2)
    document = to_document(found)
    assert "class 1" in td.verify(document).proved
    del document["options"]["positive"]
    with pytest.raises(td.Refuted):
        td.verify(document)


def test_further_measures_verify_in_a_hunt():
    found = td.hunt("tdmin + std + xtd + star + sdc + ucs + natarajan > 12", instances=3)
    assert "std = 2, xtd ≥ 2" in td.verify(found).proved["class 1"]


def test_predicate_matches_text_condition():
    found = td.hunt(lambda each: td.dims(each, "td")["td"] > 2, instances=3, all=True)
    assert sorted(found.classes) == sorted(td.hunt("td > 2", instances=3, all=True).classes)
    assert "predicate is not saved" in td.verify(found).proved["hunt"]
    assert len(td.hunt(lambda each: len(each) == 3, instances=7, restarts=4).classes[0]) == 3


def test_predicate_errors_reach_the_caller_unless_stopped():
    with pytest.raises(ZeroDivisionError):
        td.hunt(lambda _: 1 / 0, instances=2)
    with td.Budget() as budget:
        assert td.hunt(lambda _: budget.cancel() > 0, instances=2).stopped


def test_graph_counts():
    assert [len(enumerate_graphs(count)) for count in range(1, 8)] == [1, 2, 4, 11, 34, 156, 1_044]


@pytest.mark.parametrize(("instances", "radius"), [(5, 1), (5, 2), (5, "all"), (9, 1)])
def test_graph_hunt_matches_load(instances, radius):
    found = td.hunt("vcd == 2", instances=instances, graphs=True, radius=radius, all=True, restarts=1)
    assert found.classes
    assert found.complete == (instances == 5)
    td.verify(found)
    for rows, edges in zip(found.classes, found.graphs, strict=True):
        graph = nx.empty_graph(range(1, instances + 1))
        graph.add_edges_from(edges)
        codes = td.load(graph, radius=radius).labels.codes
        assert sorted("".join(map(str, row)) for row in codes) == rows


def test_damaged_graph_is_refuted():
    document = json.loads(SAVED_PATH.read_text())
    document["graphs"][0].pop()
    with pytest.raises(td.Refuted, match="not the balls"):
        td.verify(document)


@pytest.mark.parametrize("variant", [{"positive": True}, {"graphs": True}])
def test_checkpoint_records_the_search_space(tmp_path, variant):
    options = {"instances": 3, "census": ["rtd"], "checkpoint": tmp_path}
    assert str(td.hunt(**options, **variant)) == str(td.hunt(**options, **variant))
    with pytest.raises(td.InputError, match="another hunt"):
        td.hunt(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"condition": "lvs > 1", "positive": True}, "cannot use lvs"),
        ({"census": ["xtd"], "positive": True}, "cannot use xtd"),
        ({"radius": 2}, "needs graphs"),
        ({"graphs": True, "symmetry": "cyclic"}, "symmetry cannot"),
        ({"condition": "ucs > 1", "instances": 10}, "at most 9"),
        ({"condition": bool, "checkpoint": "unused"}, "needs a condition as text"),
        ({"condition": lambda _: None}, "result of the predicate"),
    ],
)
def test_invalid_combinations(options, message):
    with pytest.raises(td.InputError, match=message):
        td.hunt(**{"instances": 3} | options)
