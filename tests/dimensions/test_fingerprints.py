"""The fingerprints in a panel's witness."""

import csv
import json

import pytest

import teachdim as td
from teachdim.io.serialization import to_document

TABLE = [["sample", "name", "b"], ["=p", "AA", "CC"], ["q", "AG", "CC"], ["r", "GA", "CC"], ["s", "NN", "CT"]]
FINGERPRINTS = {"=p": ["A/A", "C/C"], "q": ["A/G", "C/C"], "r": ["A/G", "C/C"], "s": [None, "C/T"]}


@pytest.fixture
def answer():
    return td.panel(td.load(TABLE, names="sample", keep="name", genotypes=True))


def test_json_has_the_fingerprint_of_each_sample(answer, tmp_path):
    td.save(answer, path := tmp_path / "panel.json")
    assert json.loads(path.read_text())["answer"]["witness"]["fingerprints"] == FINGERPRINTS
    assert td.verify(path).proved == {"panel": "the upper bound"}


def test_csv_has_a_row_for_each_sample(answer, tmp_path):
    td.save(answer, path := tmp_path / "panel.csv")
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["name#2", "name", "b"],
        ["'=p", "A/A", "C/C"],
        ["q", "A/G", "C/C"],
        ["r", "A/G", "C/C"],
        ["s", "", "C/T"],
    ]


@pytest.mark.parametrize(
    "fingerprints",
    [
        FINGERPRINTS | {"r": ["A/A", "C/C"]},
        FINGERPRINTS | {"s": ["G/G", "C/T"]},
        FINGERPRINTS | {"q": ["A/G"]},
        FINGERPRINTS | {"extra": ["A/A", "C/C"]},
        {name: labels for name, labels in FINGERPRINTS.items() if name != "r"},
    ],
)
def test_damaged_fingerprints_are_refuted(answer, fingerprints):
    document = to_document(answer)
    document["answer"]["witness"]["fingerprints"] = fingerprints
    with pytest.raises(td.Refuted, match="fingerprint"):
        td.verify(document)


def test_oversized_fingerprints_are_not_saved(answer, monkeypatch):
    monkeypatch.setattr("teachdim.dimensions.panel.MAX_SAVED_FINGERPRINT_CELLS", 7)
    assert "fingerprints" not in answer.to_json()["witness"]
    assert answer.to_frame()["column"].tolist() == ["name", "b"]
    assert answer.witness.fingerprints == FINGERPRINTS
