"""DIMACS and PACE files, directed graphs, and the columns of an edge list."""

import networkx as nx
import pandas as pd
import pytest

import teachdim as td


def get_neighbourhoods(graph):
    return {name: "".join(key for key, label in graph[name].items() if label == "yes") for name in graph}


@pytest.mark.parametrize("options", [{}, {"graph": True}])
@pytest.mark.parametrize(
    "text",
    [
        "c a path, and one more node\np tw 4 2\n1 2\nc remark\n3 2\n",
        "c\np edge 4 2\nn 1 7\ne 1 2\ne 2 3 0.5\n",
        "p col 4 2\r\ne 1 2\r\ne 2 1\r\ne 2 3\r\ne 3 2\r\n\r\n",
    ],
)
def test_declared_nodes_are_kept(read, text, options):
    assert get_neighbourhoods(read(text, **options)) == {"1": "12", "2": "123", "3": "23", "4": "4"}


def test_graph_without_edges(read):
    assert get_neighbourhoods(read("p ds 2 0\n")) == {"1": "1", "2": "2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p ds 3 2\n1 2\n", "declares 2 edges, but 1"),
        ("p ds 3 1\n0 2\n", "edge 0 2"),
        ("p ds 3 1\n1 2 3\n", "Line 2"),
        ("p ds 99999999999 0\n", "limit"),
        ("p cnf 2 1\n1 -2 0\n", "DIMACS CNF"),
        ("p hs 3 1\n1 2\n", "PACE hitting set"),
    ],
)
def test_invalid_dimacs_file_is_refused(read, text, message):
    with pytest.raises(td.InputError, match=message):
        read(text)


@pytest.mark.parametrize("radius", [0, 1, 2, 99])
def test_directed_balls_agree_with_networkx(radius):
    graph = nx.gnm_random_graph(25, 40, seed=radius, directed=True)
    balls = td.load(graph, radius=radius)
    for node in graph:
        expected = sorted(nx.single_source_shortest_path_length(graph, node, radius))
        assert balls.labels.get_positive_columns(balls.get_row_index(str(node))).tolist() == expected
    undirected = td.load(graph, radius=radius, directed=False)
    assert undirected.to_frame().equals(td.load(graph.to_undirected(), radius=radius).to_frame())


def test_directed_edges_from_each_source(read):
    expected = {"1": "12", "2": "23", "3": "3"}
    assert get_neighbourhoods(read("p sp 3 2\na 1 2 10\na 2 3 4\n")) == expected
    for text in ["1 2\n2 3\n", "target,source\n2,1\n3,2\n", "Roads\nfrom,km,to\n1,7,2\n2,9,3\n"]:
        assert get_neighbourhoods(read(text, graph=True, directed=True)) == expected
    frame = pd.DataFrame({"weight": [7, 9, 0], "target": pd.array([2, 3, None]), "source": [1, 2, 3]})
    assert get_neighbourhoods(td.load(frame, graph=True, directed=True)) == expected


def test_edge_frame_is_literal():
    frame = pd.DataFrame({"weight": [0.5, 2], "source": ["#a", "b"], "target": ["b", "c"]})
    assert td.load(frame, graph=True).names == ("#a", "b", "c")


@pytest.mark.parametrize("source", ["warmuth", nx.path_graph(3)])
def test_directed_needs_directions(source):
    with pytest.raises(td.InputError, match="directed"):
        td.load(source, directed=True)


@pytest.mark.parametrize("text", ["1,2\n2,3\n3 4\n4,5\n", "a,b\nb,c\nx;y\nc,d\n"])
def test_line_with_another_separator_is_refused(read, text):
    with pytest.raises(td.InputError, match=r"Line 3.*another separator"):
        read(text, graph=True)


def test_spreadsheet_error_is_not_a_comment(read):
    assert read("weight,source,target\n#N/A,a,b\n2,b,c\n", graph=True).instances == ("a", "b", "c")
    with pytest.raises(td.InputError, match="'#REF!' is not a node"):
        read("a,b\n#REF!,c\n", graph=True)


def test_weight_column_is_not_a_node(read):
    with pytest.raises(td.InputError, match="weight in place of a node"):
        read("weight,target\n5,a\n7,b\n", graph=True)


def test_lone_node_may_contain_a_space(read):
    assert "San Jose" in read("Rome,New York\nRome,Oslo\nSan Jose\n", graph=True)


def test_a_header_of_any_words_is_no_edge(read):
    assert read("who,whom,times\nann,bo,2\nbo,cy,1\n", graph=True).instances == ("ann", "bo", "cy")
    text = "person,friend\nann,bo\nbo,cy\ncy,di\n"
    with pytest.raises(td.InputError, match="header=True"):
        read(text, graph=True)
    assert [read(text, graph=True, header=header).shape[1] for header in (True, False)] == [4, 6]


def test_a_total_is_no_node(read):
    with pytest.raises(td.InputError, match="Line 3 is a total"):
        read("ann,bo,2\nbo,cy,1\nTotal,,3\n", graph=True)
