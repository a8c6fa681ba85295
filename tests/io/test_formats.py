"""Each format other than delimited text, and Python's own objects."""

import io
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from samples import ARFF, CXT, NEXUS, make_npy, make_workbook

import teachdim as td
from teachdim.io.formats import delimited


@pytest.mark.parametrize(
    "text",
    [
        "001\n010\n1?0",
        "001 010 1?0\n",
        "My class\n# remark\n 001 \r\n\r\n010,\n1?0\n",
        "h1 001\nh2 010\nh3: 1?0",
    ],
)
def test_words(read, text):
    hypotheses = read(text, "class.txt")
    assert (hypotheses.names, hypotheses.labels.codes.tolist()) == (
        ("h1", "h2", "h3"),
        [[0, 0, 1], [0, 1, 0], [1, -1, 0]],
    )


@pytest.mark.parametrize("text", [CXT, CXT.replace("B\n\n", "B\nPets\n"), CXT.replace("\n\n", "\n")])
@pytest.mark.parametrize("name", ["pets.cxt", "pets"])
def test_cxt(read, text, name):
    assert read(text, name)["sea snake"] == {"fur": "no", "eggs": "yes", "swims": "yes"}
    assert read(text, name, transpose=True, ignore="cat").merged == {"eggs": ("swims",)}


def test_arff(read):
    pets = read(ARFF)
    assert pets["tom's cat"] == {"has fur": "yes", "coat": "spotted, brown", "legs": "4"}
    assert pets["hen"] == {"has fur": "no", "coat": None, "legs": "2"}
    assert pets["sea cow"] == {"has fur": "yes", "coat": "plain", "legs": "0"}
    assert "(see label)" in pets.provenance
    assert read(ARFF, label="class").outcomes == ("mammal", "bird", "mammal")
    assert "class" in read(ARFF, keep="class").instances


def test_nexus(read):
    taxa = read(NEXUS)
    assert taxa["cat"] == {"wings": "no", "eye colour": "red", "tail": "0 or 1", "horn": "yes"}
    assert taxa["sea snake"] == {"wings": "no", "eye colour": "green", "tail": None, "horn": None}
    assert taxa["hen"]["tail"] == "0 or 1"


def test_interleaved_dna(read):
    taxa = read(
        "#nexus\nbegin data; dimensions ntax=2 nchar=4; format datatype=dna interleave matchchar=.;\n"
        "matrix\none AC\ntwo .g\n\none TN\ntwo AC\n;\nend;"
    )
    assert taxa.labels.codes.tolist() == [[0, 0, 1, -1], [0, 1, 0, 0]]
    assert taxa.instances == ("x1", "x2", "x3", "x4")


def test_a_merged_cell_fills_its_range(read):
    book = openpyxl.Workbook()
    for row in [["Pets"], ["name", "fur", "tail", "legs"], ["cat", 1, None, 4], ["ape", None, None, 2]]:
        book.active.append(row)
    book.active.merge_cells("A1:D1")
    book.active.merge_cells("B3:C4")
    book.save(file := io.BytesIO())
    assert read(file.getvalue())["ape"] == {"fur": "yes", "tail": "yes", "legs": "2"}


def test_opendocument(read):
    def format_cell(text):
        span = 'table:number-rows-spanned="2"' if text == "yes" else ""
        cell = (
            f'<table:table-cell office:value-type="string" {span}><text:p>{text}</text:p></table:table-cell>'
        )
        return "<table:covered-table-cell/>" if text == "^" else cell

    lines = ["".join(map(format_cell, row.split())) for row in ["name fur", "hen no", "cat yes", "ape ^"]]
    rows = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    rows += "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Pets">{rows}</table:table>')
    assert read(file.getvalue())["cat"] == read(file.getvalue())["ape"] == {"fur": "yes"}


def test_an_old_excel_file():
    """Under a title, with booleans, and with one cell merged down two rows."""
    pets = td.load(Path(__file__).with_name("pets.xls"))
    assert (pets.names, pets["rené"]) == (("cat", "rené", "eel"), {"fur": "no", "legs": "2", "kind": "land"})


def test_workbook(read):
    rows = [["Pets"], [], [None, "pet", "fur", 2024], [None, "cat", True, 4], [None, "hen", False, "#N/A"]]
    pets = read(make_workbook([["About this file"]], rows), "pets.xlsx")
    assert (pets["cat"], pets["hen"]) == ({"fur": "yes", "2024": "4"}, {"fur": "no", "2024": None})
    assert "sheet 'Sheet2' of 2" in pets.provenance


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("001\n01\n100", "a.txt", "Line 2"),
        ("cat 0121\nhen 0101\neel 1100", "a.txt", "Line 1"),
        ("001\n012\n100", "a.txt", "Line 2"),
        (CXT.replace("X..", "X."), "a.cxt", "Line 11"),
        (CXT.replace("X..", "X.é"), "a.cxt", "Line 11"),
        (CXT.replace("fur\n", ""), "a.cxt", "declares"),
        ("cat,1", "a.cxt", "starts with"),
        (ARFF.replace("hen,no", "hen,never"), "a.arff", "Line 10.*never"),
        (ARFF.replace("hen,no,?,2.0,bird,{3}", "hen,no"), "a.arff", "Line 10"),
        (ARFF.replace("bird}", "bird" + ", b" * 50), "a.arff", "Line 7"),
        (NEXUS.replace("NTAX=3", "NTAX=4"), "a.nex", "3 rows, but the file declares 4"),
        (NEXUS.replace("NCHAR=4", "NCHAR=99999999999"), "a.nex", "DIMENSIONS"),
        (NEXUS.replace("01?-", "01?"), "a.nex", "line 9"),
        (b"PK\x03\x04 and no more", "a.xlsx", "workbook"),
        (make_npy(np.zeros((2, 2, 2))), "a.npy", "shape"),
        (make_npy(np.array([[None]])), "a.npy", "not an array"),
        (make_npy(np.random.default_rng(0).random((5, 2))), "a.npy", "measurements"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused(read, content, name, message):
    with pytest.raises(td.InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    "source",
    [
        [[0, 1], [1, None]],
        [(False, True), (True, None)],
        [["n", "y"], ["y", "?"]],
        ["01", "1?"],
        np.array([[-1, 1], [1, np.nan]]),
        np.ma.masked_equal([[0, 1], [1, 7]], 7),
        np.array([["no", "yes"], ["yes", ""]]),
        pd.DataFrame([[0, 1], [1, None]]),
        pd.DataFrame({"x1": [False, True], "x2": pd.array([1, None], "Int64")}),
        [{"x1": 0, "x2": 1}, {"x1": 1}],
        {"h1": {"x1": "no", "x2": "yes"}, "h2": {"x1": "yes"}},
    ],
)
def test_python_objects(source):
    hypotheses = td.load(source)
    assert (hypotheses.names, hypotheses.instances) == (("h1", "h2"), ("x1", "x2"))
    assert hypotheses.labels.codes.tolist() == [[0, 1], [1, -1]]


def test_small_arrays_are_taken_as_they_are(read):
    array = np.array([[0, 1], [1, 0], [2, 1]])
    assert (
        td.load(array).labels.codes.tolist()
        == read(make_npy(array), "a.npy").labels.codes.tolist()
        == array.tolist()
    )
    assert td.load(np.zeros((3, 0))).shape == (1, 0)


def test_sets():
    assert td.load([set(), {10}, {2, 10}]).labels.codes.tolist() == [[0, 0], [0, 1], [1, 1]]


def test_frames_are_named_by_their_index_or_a_column():
    frame = pd.DataFrame({"id": [7, 8, 9], "pet": ["cat", "hen", "eel"], "legs": [4, 2, 0]})
    for variant in (frame, frame.set_index("pet"), frame.set_index(frame.index + 1)):
        with pytest.raises(td.InputError, match=r"ignore=\['id'\]"):
            td.load(variant)
        pets = td.load(variant, ignore="id")
        assert (pets.names, pets.instances) == (("cat", "hen", "eel"), ("legs",))
    assert td.load(frame, names="id", ignore="pet").names == ("7", "8", "9")


def test_a_class_passes_through_or_is_read_again():
    warmuth = td.load("warmuth")
    assert td.load(warmuth) is warmuth
    assert td.load(warmuth.to_frame()).labels.codes.tolist() == warmuth.labels.codes.tolist()
    assert td.load("warmuth", transpose=True).labels.codes.tolist() == warmuth.labels.codes.T.tolist()
    assert td.load(warmuth, ignore=["x1", "x2", "x3"]).shape == (4, 2)


@pytest.mark.parametrize(
    "source", [None, 3, [], [1, 0], [[1, 0], [1]], {"a": [1, 0]}, np.zeros((0, 2)), "", "."]
)
def test_what_is_not_a_source(source):
    with pytest.raises(td.InputError):
        td.load(source)


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n4",
        "# remark\n% another\n3\t2\n2 1\n1 2\n4 4\n",
        "source,target\n1,2\n2,3\n4,\n",
        "A path\nu;v;w\n1;2;0.5\n2;3;7\n4;4;1\n",
        "1,2.0\n2,3.0\n4,\n",
        "target,source,weight\n1,2,9\n2,3,9\n4,4,9\n",
        ",u,v\n0,1,2\n1,2,3\n2,4,4\n",
        "id,Source,Target\n7,1,2\n8,2,3\n9,4,4\n",
        "1 2 {}\n2 3 {'weight': 4}\n4 4 {}\n",
    ],
)
def test_edge_lists(read, text):
    graph = read(text, graph=True)
    assert graph.names == graph.instances == ("1", "2", "3", "4")
    assert graph.labels.codes.tolist() == [[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3\n2 3\n3 4",
        "0 1 1\n1 0 0\n1 0 0",
        "# nothing",
        "1,2\n,3",
        "1,2\n2,NA",
        "1 -> 2\n3 -> 4",
        "a likes b\nb likes c",
    ],
)
def test_what_is_not_an_edge_list(read, text):
    with pytest.raises(td.InputError):
        read(text, graph=True)


def test_a_first_line_that_may_count_the_nodes_and_edges(read):
    text = "6 5\n0 1\n1 2\n2 3\n3 4\n4 5\n"
    with pytest.raises(td.InputError, match="header=False"):
        read(text, graph=True)
    assert [len(read(text, graph=True, header=header)) for header in (True, False)] == [6, 7]


@pytest.mark.parametrize("radius", [0, 1, 2, 3, 10**30])
def test_balls_agree_with_networkx(radius):
    graph = nx.gnm_random_graph(30, 32, seed=min(radius, 9))
    balls = td.load(graph, radius=radius)
    for node in graph:
        within = nx.single_source_shortest_path_length(graph, node, radius)
        assert balls.labels.get_positive_columns(balls.get_row_index(str(node))).tolist() == sorted(within)


def test_the_tokenizer_kernel_reads_the_same_edge_list(read, monkeypatch):
    edges = np.random.default_rng(0).integers(3000, size=(15_000, 2)).tolist()
    text = "# remark\nfrom,to\n" + "".join(f"{left},{right}\n" for left, right in edges)
    expected = read(text, graph=True)
    monkeypatch.setattr(delimited, "_MIN_KERNEL_CHARACTERS", 0)
    actual = read(text, graph=True)
    assert (actual.names, actual.provenance) == (expected.names, expected.provenance)
    assert np.array_equal(actual.labels.codes, expected.labels.codes)


@pytest.mark.parametrize("opened", [io.BytesIO(b"a,b\n1,0\n0,0\n"), io.StringIO("a,b\n1,0\n0,0\n")])
def test_an_open_file_is_read_as_its_content(opened):
    assert td.load(opened)["h1"] == {"a": "yes", "b": "no"}


def test_a_dot_file_is_sent_to_the_right_command(read):
    with pytest.raises(td.InputError, match="teachdim automaton"):
        read("// A switch, drawn.\ndigraph switch {\n  off -> on;\n}\n")


@pytest.mark.parametrize("options", [{"radius": 2}, {"graph": True}, {"radius": -1}])
def test_graph_options_need_a_graph(options):
    with pytest.raises(td.InputError, match="radius"):
        td.load("warmuth", **options)


@pytest.mark.parametrize(
    ("file", "options", "shape"),
    [
        ("tables/guesswho.csv", {}, (24, 15)),
        ("tables/zoo.csv", {"ignore": "type"}, (59, 16)),
        ("tables/zoo.xlsx", {"ignore": "x18"}, (59, 16)),
        ("tables/animals.csv", {}, (50, 85)),
        ("tables/birds.csv", {}, (200, 312)),
        ("tables/segments.cxt", {}, (142, 56)),
        ("tables/bob-ross.cxt", {}, (372, 67)),
        ("tables/planets_en.cxt", {}, (5, 7)),
        ("tables/mushroom.cxt", {}, (8124, 119)),
        ("tables/chess.csv", {}, (3196, 36)),
        ("tables/splice.csv", {}, (3005, 60)),
        ("tables/house-votes-84.data", {}, (342, 17)),
        ("tables/soybean.arff", {"label": "class"}, (631, 35)),
        ("tables/AppleGenotypes.csv", {"transpose": True, "unknown": ["-1", "T/C", "C/G"]}, (260, 1286)),
        ("classes/rtd5_vc3.txt", {}, (100, 12)),
        ("graphs/karate.dat", {"graph": True}, (34, 34)),
        ("graphs/dolphins.dat", {"graph": True}, (62, 62)),
    ],
)
def test_real_files(data, file, options, shape):
    assert td.load(data / file, **options).shape == shape


def test_large_integers_stay_distinct():
    assert len(td.load([[2**53, 1], [2**53 + 1, 1], [2**53, 1]], header=False, keep="x1")) == 2
