"""`reproduce`, in Python and on the command line."""

import pytest

import teachdim as td
from teachdim.analysis.papers import k21
from teachdim.analysis.papers.reproduction import ITEMS
from teachdim.cli.analysis_commands import run_reproduce
from teachdim.cli.options import RunOptions
from teachdim.dimensions.certification import CERTIFIERS
from teachdim.io.serialization import to_document, validate_document


@pytest.fixture(scope="module")
def reproduction():
    return td.reproduce()


def get_computed_values(reproduction, name):
    return [check.computed for item in reproduction.items if item.name == name for check in item.checks]


def test_every_item_is_finished_and_none_fails(reproduction):
    assert [item.name for item in reproduction.items] == list(ITEMS)
    assert set(reproduction.verdicts) == {
        "agrees",
        "corrects the paper",
        "answers the question",
        "remains open",
    }
    assert validate_document(to_document(reproduction))["complete"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("m19-table-2a", "1, 1, 2, 2, 1, 1, 2, 2, 2, 2"),
        ("m19-theorem-2", "2 < 3"),
        ("m19-theorem-2.1", "13 both, 13 global"),
        ("m19-subadditivity", "0 of 1,035 products"),
        ("k21-theorem-11", "4, 11"),
        ("k21-theorem-11", "7, 26"),
        ("correction-8", "3/4, 7/10, 2/3, 9/14"),
        ("correction-1", "2, nctd 1"),
        ("correction-3", "samples 9, queries 15"),
        ("correction-4", "263/105"),
        ("correction-4", "3.42"),
        ("correction-4", "368/105"),
        ("correction-5", "47/12"),
        ("correction-5", "363/140"),
    ],
)
def test_reference_values(reproduction, name, value):
    assert any(value in text for text in get_computed_values(reproduction, name))


def test_algorithm_2_as_printed_needs_one_more_example(reproduction):
    assert get_computed_values(reproduction, "correction-2") == ["3", "2"]


def test_plots_are_saved(reproduction, tmp_path):
    pytest.importorskip("matplotlib")
    paths = reproduction.save_plots(tmp_path / "new" / "plots")
    assert "k21-table-3-monomials.pdf" in [path.name for path in paths]
    assert all(path.read_bytes().startswith(b"%PDF") for path in paths)


def test_items_are_selected_by_name_or_group():
    assert len(td.reproduce("correction", time_limit=0).items) == 8
    assert [item.name for item in td.reproduce("m19-theorem-1", time_limit=0).items] == ["m19-theorem-1"]
    with pytest.raises(td.InputError, match="k21-table-3"):
        td.reproduce("table-3")


def test_timeout_is_not_a_failure():
    stopped = td.reproduce(time_limit=0)
    assert set(stopped.verdicts) == {"unfinished"}
    assert not stopped.failed


def test_unexpected_value_exits_with_status_1(monkeypatch, capsys):
    monkeypatch.setattr(k21, "compute_family_cost", lambda *_, **__: 1)
    with pytest.raises(SystemExit) as exit_info:
        run_reproduce(RunOptions(), ["correction-7"])
    assert exit_info.value.code == 1
    assert "FAILED" in capsys.readouterr().out


def test_command_runs_one_item(cli):
    document = cli("reproduce", "correction-6", "--json").json
    assert [item["name"] for item in document["items"]] == ["correction-6"]
    assert document["failed"] is False


def test_certify_proves_the_values_behind_the_corrections():
    result = td.reproduce(["correction-1", "correction-2", "correction-5", "correction-7"], certify=True)
    assert not result.failed
    assert result.verdicts["optimal: proved"] == 4
    assert [answer.value for answer in result.items[-1].certified_results] == [1, 2]
    assert validate_document(to_document(result))["complete"]


def test_certify_fails_if_a_bound_is_not_proved(monkeypatch):
    monkeypatch.delitem(CERTIFIERS, "design")
    result = td.reproduce("correction-7", certify=True)
    assert result.failed
    assert "the lower bound is unchecked" in result.items[0].checks[-1].computed
