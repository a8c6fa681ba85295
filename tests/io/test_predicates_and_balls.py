"""Classes from a predicate, and all the balls of a graph."""

from itertools import count

import networkx as nx
import pytest

import teachdim as td
from teachdim.io.formats import graphs


def test_predicate_gives_cells_and_names():
    hypotheses = td.from_predicate(lambda limit, x: x < limit, {"low": 1, "high": 2, "top": 3}, {1, 0})
    assert hypotheses["low"] == {"0": "yes", "1": "no"}
    assert hypotheses.merged == {"high": ("top",)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, [1], [1]), "predicate must be"),
        ((lambda *_: None, [1], [1]), "result of the predicate"),
        ((max, 3, [1]), "hypotheses must be"),
        ((max, [1], []), "instances must have"),
        ((max, count(), [1]), "hypotheses must have"),
    ],
)
def test_invalid_predicate_arguments(arguments, message):
    with pytest.raises(td.InputError, match=message):
        td.from_predicate(*arguments)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_all_balls_match_networkx(seed, directed):
    graph = nx.gnp_random_graph(8, 0.25, seed, directed)
    hypotheses = td.load(graph, radius="all")
    balls = {
        f"{node}:{radius}": frozenset(map(str, nx.single_source_shortest_path_length(graph, node, radius)))
        for node in graph
        for radius in range(8)
    }
    assert len(hypotheses) == len(set(balls.values()))
    for name in hypotheses:
        assert {column for column, label in hypotheses[name].items() if label == "yes"} == balls[name]


def test_all_balls_have_a_size_limit(monkeypatch):
    monkeypatch.setattr(graphs, "MAX_YES_CELLS", 30)
    with pytest.raises(td.InputError, match="radius='all' gives more"):
        td.load(nx.path_graph(5), radius="all")


@pytest.mark.parametrize("radius", ["every", -1, True, 1.5])
def test_invalid_radius(radius):
    with pytest.raises(td.InputError, match="radius must be"):
        td.load(nx.path_graph(2), radius=radius)
