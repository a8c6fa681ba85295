"""Published values of td, rtd, vcd and panels, and those of the real inputs."""

import pytest
from classes import from_words

import teachdim as td


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("warmuth", [3, 3, 2]),
        ("thresholds:n=7", [2, 1, 1]),
        ("hyperplanes:n=3,d=3", [2, 1, 3]),
        ("monomials:n=4", [4, 1, 4]),
        ("rectangles:n=3,d=2", [9, 2, 4]),
        ("powerset:n=9", [9, 9, 9]),
        (from_words("001 010 100 101 111"), [3, 2, 2]),
    ],
)
def test_classes_from_the_literature(source, expected):
    assert [answer.value for answer in td.dims(td.load(source), ["td", "rtd", "vcd"]).values()] == expected


SOLVERS = {
    "td": lambda table: td.teaching_dimension(table),
    "rtd": lambda table: td.recursive_teaching_dimension(table),
    "vcd": lambda table: td.vc_dimension(table),
    "sum": lambda table: td.teaching_sets(table),
    "panel": lambda table: td.panel(table),
}
APPLES = {"transpose": True, "unknown": ["-1", "T/C", "C/G"]}


@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("tables/guesswho.csv", {}, {"td": 4, "sum": 52, "rtd": 2, "vcd": 3, "panel": 9}),
        ("tables/zoo.csv", {"ignore": ["type"]}, {"td": 6, "sum": 185, "rtd": 3, "panel": 11}),
        ("tables/zoo.csv", {"label": "type"}, {"panel": 5}),
        ("tables/animals.csv", {}, {"td": 3, "sum": 98, "rtd": 2, "vcd": 4}),
        ("tables/birds.csv", {}, {"td": 5, "sum": 440, "rtd": 2, "vcd": 5}),
        ("tables/segments.cxt", {}, {"td": 6, "sum": 550, "rtd": 4, "vcd": 5}),
        ("tables/bob-ross.cxt", {}, {"td": 12, "sum": 1416, "rtd": 3, "vcd": 5}),
        ("tables/mushroom.cxt", {}, {"td": 9, "sum": 63175, "rtd": 9, "vcd": 9}),
        ("tables/chess.csv", {}, {"td": 15, "sum": 21445, "rtd": 6}),
        ("tables/chess.csv", {"one_hot": True}, {"vcd": 7}),
        ("tables/splice.csv", {}, {"td": 5, "sum": 12014, "rtd": 4}),
        ("tables/splice.csv", {"one_hot": True}, {"vcd": 8}),
        ("tables/house-votes-84.data", {}, {"td": 12, "sum": 2226}),
        ("tables/soybean.arff", {"label": "class"}, {"panel": 15}),
        ("tables/AppleGenotypes.csv", APPLES, {"panel": 16}),
        ("classes/rtd5_vc3.txt", {}, {"td": 5, "rtd": 5, "vcd": 3}),
        ("graphs/karate.dat", {"graph": True}, {"td": 3, "rtd": 2, "vcd": 3}),
        ("graphs/dolphins.dat", {"graph": True}, {"td": 3, "rtd": 2, "vcd": 3}),
        ("graphs/facebook_combined.txt", {"graph": True}, {"vcd": 6}),
        ("graphs/ca-HepPh_revise.txt", {"graph": True}, {"vcd": 5}),
    ],
)
def test_real_inputs(data, file, options, expected):
    table = td.load(data / file, **options)
    for name, value in expected.items():
        result = SOLVERS[name](table)
        assert (sum(answer.value for answer in result.values()) if name == "sum" else result.value) == value
        td.verify(result)


def test_only_two_apples_are_inseparable(data):
    apples = td.load(data / "tables/AppleGenotypes.csv", **APPLES)
    assert list(td.panel(apples).question.inseparable) == [("Willy", "Connie_2270")]
