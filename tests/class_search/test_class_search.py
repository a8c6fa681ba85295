import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from math import nan

import naive
import pytest
from classes import from_words

import teachdim as td
from teachdim.analysis.class_search import filtering
from teachdim.io.serialization import to_document


def parse_class(rows):
    return from_words(" ".join(rows))


@pytest.mark.parametrize(("instances", "count"), [(1, 2), (2, 5), (3, 21), (4, 401), (5, 1_228_157)])
def test_every_class_is_searched_once(instances, count):
    found = td.hunt(instances=instances, census=["vcd"], witnesses=0)
    assert found.complete
    assert found.searched == sum(entry["count"] for entry in found.census) == count


def test_warmuth_class_is_smallest_with_rtd_above_vcd():
    assert repr(td.hunt("rtd > vcd", instances=4)).startswith("None")
    found = td.hunt("rtd > vcd", instances=5)
    (rows,) = found.classes
    assert (
        len(rows),
        naive.compute_rtd(parse_class(rows)),
        naive.compute_vcd(parse_class(rows)),
        found.complete,
    ) == (
        10,
        3,
        2,
        True,
    )
    assert td.verify(found).proved["class 1"].startswith("rtd = 3, vcd = 2")


@pytest.fixture(scope="module")
def classes_with_dimensions():
    """Every class on three instances, with its dimensions."""
    classes = td.hunt(instances=3, all=True).classes
    return [
        (rows, {name: answer.value for name, answer in td.dims(parse_class(rows)).items()})
        for rows in classes
    ]


@pytest.mark.parametrize(
    ("condition", "predicate"),
    [
        ("td > rtd + 1 or nctd < vcd", lambda d: d["td"] > d["rtd"] + 1 or d["nctd"] < d["vcd"]),
        ("not littlestone == vcd", lambda d: d["littlestone"] != d["vcd"]),
        ("global == const", lambda d: d["rtd"] == d["td"]),
        ("gvs > nctd", lambda d: d["nctd"] == 0),
    ],
)
def test_finds_all_matches_or_a_smallest(classes_with_dimensions, condition, predicate):
    expected = [rows for rows, values in classes_with_dimensions if predicate(values)]
    all_matches = td.hunt(condition, instances=3, all=True)
    assert all_matches.classes == expected != []
    assert td.hunt(condition, instances=3).classes == expected[:1]
    assert len(td.verify(all_matches).proved) == len(expected) + 1


def test_local_and_gvs_are_separated():
    found = td.hunt("local > gvs", instances=3)
    assert {name: answer.value for name, answer in found.answers[0].items()} == {"local": 2, "gvs": 1}
    assert len(found.classes[0]) <= 5
    td.verify(found)


def test_witnesses_of_every_measure_verify():
    found = td.hunt("key + panel + lvs_queries + const > 7", instances=3)
    assert re.match("key ≤ ., panel = ., lvs_queries ≤ ., const ≤ .", td.verify(found).proved["class 1"])


def test_bounds_skip_expensive_measures(monkeypatch):
    computed = Counter()
    compute_values = filtering.compute_values

    def count_calls(name, words, *others, **options):
        computed[name] += len(words)
        return compute_values(name, words, *others, **options)

    monkeypatch.setattr(filtering, "compute_values", count_calls)
    assert td.hunt("lvs > vcd > 0 or nctd > vcd", instances=4, all=True, threads=1).classes == []
    assert computed["vcd"] > 0
    assert computed["nctd"] == computed["lvs"] == 0


def test_census_counts_each_combination(classes_with_dimensions):
    found = td.hunt("hypotheses > 1", instances=3, census=["vcd", "td"])
    expected = Counter(
        (values["vcd"], values["td"]) for rows, values in classes_with_dimensions if len(rows) > 1
    )
    assert {tuple(cell["values"].values()): cell["count"] for cell in found.census} == expected
    assert sorted(cell["smallest"] for cell in found.census) == sorted(found.classes)
    assert found.to_frame()["classes"].sum() == 20
    td.verify(found)


@pytest.mark.parametrize(
    ("condition", "instances", "symmetry"),
    [
        ("td >= 5 * rtd", 6, None),
        ("nctd == 2 and hypotheses < 7", 7, None),
        ("rtd > vcd", 6, "cyclic"),
        ("vcd == 3 and rtd == 4", 9, "cyclic"),
    ],
)
def test_result_is_independent_of_thread_count(condition, instances, symmetry):
    one, three = (
        td.hunt(condition, instances=instances, symmetry=symmetry, restarts=2, threads=threads)
        for threads in (1, 3)
    )
    assert (one.classes, one.searched) == (three.classes, three.searched)
    assert len(one.classes) == 1
    assert not one.complete
    td.verify(one)


@pytest.mark.parametrize(("instances", "symmetry"), [(4, "cyclic"), (6, None), (7, "cyclic")])
def test_partial_search_does_not_claim_nonexistence(instances, symmetry):
    found = td.hunt("rtd == 2 and vcd == 1", instances=instances, symmetry=symmetry, restarts=1)
    assert (found.classes, found.complete) == ([], False)
    assert repr(found).startswith("Not found")
    assert "none" not in repr(found).lower()


def test_stopped_search_is_reported():
    found = td.hunt("rtd > vcd", instances=4, time_limit=0)
    assert (found.complete, found.stopped, found.searched) == (False, True, 0)
    assert "stopped" in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"instances": 0}, "from 1 to 16"),
        ({"instances": 17}, "from 1 to 16"),
        ({"instances": 6, "symmetry": "cyclical"}, "cyclic"),
        ({"instances": 6, "census": ["td"]}, "at most 5"),
        ({"instances": 3, "census": ["vc"]}, "vcd"),
        ({"instances": 3, "executor": ThreadPoolExecutor(), "scheduler": "unused"}, "not both"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(td.InputError, match=message):
        td.hunt("td > 1", **options)


def overstate_rtd(document):
    answer = document["evidence"][0]["rtd"]["dimensions"]["rtd"]
    answer.update(value=3, lower=3, upper=3)
    (entry,) = (entry for entry in answer["witness"]["sets"] if entry["row"] == "h1")
    entry["examples"] = {"x1": "no", "x2": "no", "x3": "no"}


def exchange_evidence(document):
    results = document["evidence"][0]
    results["td"], results["rtd"] = results["rtd"], results["td"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda document: document["classes"][0].pop(), "another class"),
        (lambda document: document["classes"][0].append("2"), "digits"),
        (lambda document: document["options"].update(condition="td < rtd"), "is false"),
        (lambda document: document["options"].update(condition="vcd > 0"), "no evidence"),
        (lambda document: document["options"].update(symmetry="cyclic"), "not exhaustive"),
        (lambda document: document.update(searched=0), "than searched"),
        (overstate_rtd, "at most 2"),
        (exchange_evidence, "another question"),
    ],
)
def test_edited_result_is_refuted(edit, message):
    document = json.loads(json.dumps(to_document(td.hunt("td > rtd + 1", instances=3))))
    edit(document)
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)


def test_hunt_command(cli, tmp_path):
    document = cli("hunt", "td > rtd", "--instances", 3, "--all", "--json", "-o", "found.json").json
    assert (document["searched"], document["complete"], document["classes"][0]) == (
        21,
        True,
        ["000", "001", "010"],
    )
    assert "td = 2, rtd = 1" in cli("verify", "found.json").stdout
    assert "Cannot read" in cli("hunt", "td >", "--instances", 3, "--checkpoint", "kept", status=2).stderr
    assert not (tmp_path / "kept").exists()


INVALID_VALUES = {
    "condition": [None, 3, ["td > 1"]],
    "instances": [0, 17, 2.0, nan, "2", True, None],
    "all": ["no", 1, None],
    "census": [3, None, [["td"]], {"td": 1}, b"td"],
    "symmetry": [True, ["cyclic"], "cyclical"],
    "restarts": [0, nan, "1"],
    "witnesses": [-1, 1.5, None],
    "seed": [nan, 1.5, "1", None],
    "checkpoint": [3, "", "a\0b", True],
    "executor": ["threads", 2, ThreadPoolExecutor],
    "scheduler": [8786, b""],
    "time_limit": [-1, nan, "1"],
    "threads": [0, 1.5, "1"],
}


@pytest.mark.parametrize(
    ("parameter", "value"), [(name, value) for name, values in INVALID_VALUES.items() for value in values]
)
def test_invalid_argument_is_named(parameter, value):
    with pytest.raises(td.InputError, match=f"{parameter} must be "):
        td.hunt(**{"condition": "td > 1", "instances": 2, parameter: value})
