import naive
import numpy as np
import pytest
from classes import draw_class, make_random_class, to_sparse
from hypothesis import given

import teachdim as td
from teachdim.dimensions import solver_setup
from teachdim.dimensions.vcd import ShatteredSet
from teachdim.solvers.shattering.solver import DenseShatteringSolver, ShatteringSettings


def solve_dense(hypotheses, settings):
    solver = DenseShatteringSolver(hypotheses.labels.codes, hypotheses.has_unknown_cells, settings=settings)
    solver.solve()
    bounds = solver.bounds
    assert bounds.is_solved
    assert len(ShatteredSet(hypotheses, bounds.incumbent).rows) == 2**bounds.lower
    return bounds.lower


@given(draw_class(30, 6) | draw_class(40, 5, unknown=True))
def test_matches_brute_force(hypotheses):
    answer = td.vc_dimension(hypotheses)
    assert answer.value == naive.compute_vcd(hypotheses)
    td.verify(answer)


@pytest.mark.parametrize("seed", range(18))
def test_multiword_dense_sparse_and_parallel_search(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    hypotheses = make_random_class(
        rng.integers(70, 1100), 11, rng.uniform(0.1, 0.9), seed, unknown=seed % 3 / 10
    )
    expected = naive.compute_vcd(hypotheses)
    assert td.vc_dimension(hypotheses).value == expected
    assert (
        solve_dense(
            hypotheses, ShatteringSettings(max_top_down_words=0, node_limits=((1, 0),), max_inline_work=0)
        )
        == expected
    )
    monkeypatch.setattr(solver_setup, "_MAX_EXPANDED_CELLS", 0)
    answer = td.vc_dimension(hypotheses if hypotheses.has_unknown_cells else to_sparse(hypotheses))
    assert answer.value == expected
    td.verify(answer)


@pytest.mark.parametrize("node_limit", [1, 7, 40])
@given(draw_class(40, 7) | draw_class(40, 5, unknown=True))
def test_duplicate_columns_with_paused_probe(node_limit, hypotheses):
    codes = hypotheses.labels.codes
    repeated = td.HypothesisClass.from_codes(np.hstack([codes, codes, np.where(codes < 0, codes, 1 - codes)]))
    settings = ShatteringSettings(node_limits=((node_limit, 0), (node_limit, 9)), beam_node_fraction=1)
    assert solve_dense(repeated, settings) == naive.compute_vcd(hypotheses)


@pytest.mark.parametrize("seed", range(6))
def test_beam_search_after_paused_probe(seed):
    hypotheses = make_random_class(45, 14, seed=seed, unknown=seed % 2 / 10)
    settings = ShatteringSettings(node_limits=((1, 0), (3, 10**6)), beam_node_fraction=10**6)
    assert solve_dense(hypotheses, settings) == naive.compute_vcd(hypotheses)


def test_chain_cover_bound():
    assert td.vc_dimension(td.load("hyperplanes:n=10,d=4")).value == 3


def test_multivalued_column_is_not_applicable():
    answer = td.vc_dimension(
        td.HypothesisClass.from_codes([[0], [1], [2]], instances=["legs"], values=[list("024")])
    )
    assert answer.status == "not_applicable"
    assert "legs" in answer.reason and "one_hot=True" in answer.reason
