import io
from math import nan

import numpy as np
import pandas as pd
import pytest

import teachdim as td

ROWS = [["name", "fur", "legs"], ["cat", "Y", 4], ["hen", "N", 2]]
INVALID_VALUES = {
    "ignore": [nan, b"fur", {"fur": 1}, [["fur"]], np.array(1), len],
    "keep": [nan, [b"fur"]],
    "names": [["name"], nan, b"name"],
    "label": [["fur"], {}],
    "unknown": [{"fur": "?"}, [["?"]], b"?"],
    "header": ["no", 0, nan],
    "graph": ["no", np.ones(2)],
    "directed": ["no", 1],
    "label_file": [3, ["a"]],
    "label_pattern": [3, b"a"],
    "transpose": ["no", None],
    "one_hot": ["no", ["fur"]],
    "radius": [-1, 1.5, nan, "1", True, None],
}


@pytest.mark.parametrize(
    ("parameter", "value"), [(name, value) for name, values in INVALID_VALUES.items() for value in values]
)
def test_an_invalid_option_is_named(parameter, value):
    with pytest.raises(td.InputError, match=f"{parameter} must be .*, not "):
        td.load(ROWS, **{parameter: value})


@pytest.mark.parametrize("source", [None, 3, nan, b"m.csv", "", "a\0b", dict, np.ndarray, len, [1, 2]])
def test_an_invalid_source_is_named(source):
    with pytest.raises(td.InputError, match=r"source must be .*, not "):
        td.load(source)


def test_an_unreadable_stream_is_refused(tmp_path):
    (closed_stream := io.StringIO("0,1")).close()
    with (tmp_path / "out").open("w") as write_only_stream:
        for stream in (closed_stream, write_only_stream):
            with pytest.raises(td.InputError, match="open for reading"):
                td.load(stream)


def test_scalars_and_numpy_values_are_accepted():
    hypotheses = td.load(ROWS, ignore="fur", unknown=[4, nan], header=np.True_, keep=np.array(["legs"]))
    assert hypotheses["cat"] == {"legs": None}


def test_a_column_named_read_is_not_a_stream():
    assert td.load(pd.DataFrame({"read": [0, 1], "write": [1, 1]})).instances == ("read", "write")
