"""Time and memory limits on large tables, checked at small sizes without timing."""

import json
import signal
from itertools import combinations

import numpy as np
import pytest

import teachdim as td
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.dimensions import inseparable, solver_setup
from teachdim.io.serialization import to_document, to_json
from teachdim.runtime.budget import Budget
from teachdim.solvers import inseparable_pairs, packed_table
from teachdim.solvers.bitset import unpack_bits


def generate_codes(shape, value_count, unknown_rate=0.0, seed=0):
    random = np.random.default_rng(seed)
    codes = random.integers(value_count, size=shape).astype(np.int16)
    codes[random.random(shape) < unknown_rate] = -1
    return codes


def generate_class(shape, value_count, unknown_rate, outcomes=None):
    values = [[f"v{code}" for code in range(value_count)]] * shape[1]
    codes = generate_codes(shape, value_count, unknown_rate)
    return HypothesisClass.from_codes(codes, values=values, outcomes=outcomes)


def list_inseparable_pairs(hypotheses):
    cells = hypotheses.labels.codes
    names = hypotheses.names
    pairs = combinations(range(len(cells)), 2)
    return [(names[a], names[b]) for a, b in pairs if not packed_table.is_different(cells[a], cells[b]).any()]


def disable_bitsets(monkeypatch):
    """Make small tables use the representation of tables with thousands of values per column."""
    monkeypatch.setattr(packed_table, "_MAX_BITSET_BITS", 0)


@pytest.fixture
def stoppable_scan(monkeypatch):
    """Make the pair scan poll the stop flag after its first row."""
    monkeypatch.setattr(inseparable_pairs, "_MIN_WORK", 1)
    return generate_class((60, 4), 9, 0.3)


def test_packed_size_is_linear_in_the_cells():
    codes = generate_codes((10_000, 32), 9_000)
    assert sum(array.nbytes for array in packed_table.pack_table(codes)) < 8 * codes.nbytes


@pytest.mark.parametrize("stores_bitsets", [True, False])
@pytest.mark.parametrize("unknown_rate", [0, 0.3])
def test_eliminated_rows_match_the_definition(monkeypatch, stores_bitsets, unknown_rate):
    monkeypatch.setattr(packed_table, "_CELLS_PER_CHUNK", 1)
    if not stores_bitsets:
        disable_bitsets(monkeypatch)
    codes = generate_codes((150, 3), 40, unknown_rate)
    table = packed_table.pack_table(codes)
    assert (len(table.column_planes) == 0) == stores_bitsets
    row_counts = packed_table.count_eliminated_rows(table, codes)
    for row in codes:
        columns = np.flatnonzero(row >= 0)
        expected = packed_table.is_different(codes, row).T[columns]
        assert np.array_equal(
            unpack_bits(packed_table.get_eliminated_rows(table, columns, row[columns]), 150), expected
        )
        assert np.array_equal(row_counts[table.first_example[columns] + row[columns]], expected.sum(axis=1))


@pytest.mark.parametrize("solve", [td.teaching_sets, td.dims, td.panel, td.key])
@pytest.mark.parametrize("unknown_rate", [0, 0.1])
@pytest.mark.parametrize("outcome_count", [0, 3])
def test_answers_do_not_depend_on_the_representation(monkeypatch, solve, unknown_rate, outcome_count):
    outcomes = [f"o{row % outcome_count}" for row in range(70)] if outcome_count else None
    hypotheses = generate_class((70, 4), 40, unknown_rate, outcomes)
    expected = to_document(solve(hypotheses))
    disable_bitsets(monkeypatch)
    hypotheses = generate_class((70, 4), 40, unknown_rate, outcomes)  # the first keeps its packed table
    assert to_document(solve(hypotheses)) == expected


@pytest.mark.parametrize(
    "options", [{"learner": "hamming"}, {"learner": "max-min", "protocol": "queries", "teacher": "random"}]
)
def test_lessons_do_not_depend_on_the_representation(monkeypatch, options):
    hypotheses = generate_class((70, 3), 25, 0)
    expected = to_document(td.teach_all(hypotheses, **options))
    disable_bitsets(monkeypatch)
    assert to_document(td.teach_all(generate_class((70, 3), 25, 0), **options)) == expected


def test_report_page_marks_a_truncated_list(monkeypatch, tmp_path):
    monkeypatch.setattr(inseparable, "MAX_PAIRS_LISTED", 1)
    td.report(HypothesisClass.from_codes([[0, 1], [0, -1], [-1, 1]]), tmp_path / "page.html")
    assert "inseparable pairs is truncated" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("value_count", [2, 17, 300])
def test_pair_scan_matches_the_definition(value_count):
    hypotheses = generate_class((150, 4), value_count, 0.3)
    pairs = inseparable.find_inseparable_pairs(hypotheses)
    assert list(pairs) == list_inseparable_pairs(hypotheses) != []
    assert (pairs[-1], pairs[:2], pairs.truncated) == (list(pairs)[-1], list(pairs)[:2], False)


@pytest.mark.parametrize("excess", [0, 1])
def test_list_is_marked_truncated_only_above_the_cap(monkeypatch, excess):
    hypotheses = generate_class((30, 4), 3, 0.3)
    cap = len(list_inseparable_pairs(hypotheses)) - excess
    monkeypatch.setattr(inseparable, "MAX_PAIRS_LISTED", cap)
    answer = td.panel(hypotheses)
    assert (answer.question.inseparable_truncated, len(answer.question.inseparable)) == (bool(excess), cap)
    assert json.loads(to_json(answer)).get("inseparable_truncated", False) == bool(excess)
    assert ("truncated" in repr(answer.question.inseparable)) == bool(excess)
    assert ("truncated" in repr(answer)) == bool(excess)


def test_small_table_is_fully_scanned_after_expiry():
    hypotheses = generate_class((60, 4), 9, 0.3)
    with Budget(0):
        pairs = inseparable.find_inseparable_pairs(hypotheses)
        assert (list(pairs), pairs.truncated) == (list_inseparable_pairs(hypotheses), False)


def test_expired_budget_stops_the_scan(stoppable_scan):
    with Budget(0):
        pairs = inseparable.find_inseparable_pairs(stoppable_scan)
        assert pairs.truncated
    assert set(pairs) < set(list_inseparable_pairs(stoppable_scan))


def test_large_table_is_not_indexed_after_expiry(monkeypatch, stoppable_scan):
    monkeypatch.setattr(inseparable_pairs, "_MAX_CELLS_AFTER_EXPIRY", 100)
    monkeypatch.delattr(inseparable_pairs, "_build_index")
    with Budget(0):
        pairs = inseparable.find_inseparable_pairs(stoppable_scan)
        assert (pairs.truncated, list(pairs)) == (True, [])


def test_key_is_exact_after_a_truncated_scan(monkeypatch, stoppable_scan):
    expected = td.key(stoppable_scan)
    monkeypatch.setattr(inseparable, "MAX_PAIRS_LISTED", 1)
    answer = td.key(stoppable_scan)
    assert answer.question.inseparable_truncated
    assert answer.value == expected.value is not None


def test_reading_a_partial_list_warns(stoppable_scan):
    pairs = inseparable.find_inseparable_pairs(stoppable_scan)
    with Budget(0), pytest.warns(UserWarning, match="may be incomplete"):
        list(pairs)


def test_interrupted_scan_raises_and_is_not_cached(monkeypatch, stoppable_scan):
    build_index = inseparable_pairs._build_index

    def interrupt_and_build_index(*arguments):
        signal.raise_signal(signal.SIGINT)
        return build_index(*arguments)

    pairs = inseparable.find_inseparable_pairs(stoppable_scan)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(inseparable_pairs, "_build_index", interrupt_and_build_index)
            list(pairs)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert list(pairs) == list_inseparable_pairs(stoppable_scan)


def test_table_is_packed_once(monkeypatch):
    hypotheses = generate_class((30, 4), 3, 0)
    expected = td.teaching_dimension(hypotheses).value
    monkeypatch.delattr(solver_setup, "pack_table")
    assert td.dims(hypotheses, ["td", "rtd"])["td"].value == expected
