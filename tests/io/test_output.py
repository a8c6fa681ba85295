"""Printing results, and the files that `save` writes or refuses."""

import pandas as pd
import pytest

import teachdim as td

OVERLAPS = ["name,petals", "a,4-6", "<b>,5", "c,9"]


def test_text_and_html_list_the_inseparable_rows():
    for result in (td.panel(OVERLAPS), td.teaching_sets(OVERLAPS), td.teaching_sets(OVERLAPS)["a"]):
        assert repr(result).endswith("differ on no known cell:\n  a and <b>")
        assert "a and &lt;b&gt;" in result._repr_html_()
    assert repr(td.teaching_sets(OVERLAPS)["c"]) == "c: petals = 9"


def test_command_line_lists_the_inseparable_rows_once(cli):
    assert cli("panel", "-", stdin="\n".join(OVERLAPS)).stdout == f"{td.panel(OVERLAPS)}\n"


@pytest.mark.parametrize("name", ["x.xlsx", "x.PDF", "x.parquet", "x.html", "x.json.gz"])
def test_suffix_of_another_format_is_refused(name, tmp_path):
    with pytest.raises(td.InputError, match=r"Use one of \.json, \.csv"):
        td.save(td.panel("warmuth"), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_suffix_is_refused_before_reading(cli):
    message = cli("key", "absent.csv", "-o", "x.xlsx", status=2).stderr
    assert "no .xlsx format" in message and ".html" in message


@pytest.mark.parametrize("cells", [["1/2", "1/3"], ["4-5", "6-7"], ["SEPT2", "1-Mar"]])
def test_date_like_text_is_escaped_and_reads_back(cells, tmp_path):
    path = tmp_path / "panel.csv"
    panel = td.panel(["name,L1", f"a,{cells[0]}", f"b,{cells[1]}"])
    td.save(panel, path)
    assert path.read_text().splitlines()[1:] == [f"a, {cells[0]}", f"b, {cells[1]}"]
    assert td.panel(path).witness.fingerprints == panel.witness.fingerprints
    assert pd.read_csv(path, skipinitialspace=True)["L1"].tolist() == cells
