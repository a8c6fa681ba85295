"""A hunt returns only as many classes as can be written within its time limit."""

import pytest

import teachdim as td
from teachdim.analysis.class_search.results import seconds_per_row

OPTIONS = {"condition": "td > 0", "instances": 4, "all": True}


@pytest.mark.parametrize("is_resumed", [False, True])
def test_classes_fit_the_time_limit(tmp_path, is_resumed):
    expected = td.hunt(**OPTIONS, witnesses=0, checkpoint=tmp_path if is_resumed else None)
    with seconds_per_row.set(1.0):
        result = td.hunt(**OPTIONS, time_limit=1000, checkpoint=tmp_path)
    assert 0 < sum(map(len, result.classes)) <= 1000 < sum(map(len, expected.classes))
    assert result.classes == expected.classes[: len(result.classes)]
    assert result.stopped and not result.complete
    assert 0 < len(result.answers) < 10


def test_nothing_is_dropped_without_a_time_limit():
    with seconds_per_row.set(1.0):
        result = td.hunt(**OPTIONS)
    assert result.complete and len(result.answers) == 100


def test_command_stops_before_a_million_classes(cli):
    completed = cli("hunt", "td > 0", "--instances", 5, "--all", "--time-limit", 1, "--json", "-o", "h.json")
    assert completed.json["stopped"] and len(completed.json["classes"]) < 200_000
    assert "--time-limit" in completed.stderr
