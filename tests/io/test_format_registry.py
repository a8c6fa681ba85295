"""Parquet, the header of a .cxt file, and formats that are refused by name."""

import bz2
import gzip
import lzma
import pickle
import sys

import pandas as pd
import pytest

import teachdim as td

FRAME = pd.DataFrame(
    {"region": ["NA", "EU", None], "code": pd.array([2**60, 2**60 + 1, None]), "fur": [True, False, True]},
    index=["cat", "hen", "eel"],
)


def test_parquet_equals_its_dataframe(read):
    assert read(FRAME.to_parquet(), keep="code").to_frame().equals(td.load(FRAME, keep="code").to_frame())
    edges = pd.DataFrame({"weight": [5], "source": ["a"], "target": ["b"]})
    assert read(edges.to_parquet(), graph=True).instances == ("a", "b")
    assert read("PAR1,PAR2\n0,1\n1,1\n").instances == ("PAR1", "PAR2")


def test_parquet_errors(read, monkeypatch):
    data = FRAME.to_parquet()
    with pytest.raises(td.InputError, match="not a Parquet file"):
        read(data[:-20])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(td.InputError, match=r"pip install .*\[parquet\]"):
        read(data)


@pytest.mark.parametrize("name_line", ["1999\n", "\n", "Numbers\n", ""])
def test_cxt_with_numbers_as_names(read, name_line):
    context = read(f"B\n{name_line}3\n2\n\n1\n2\n3\nodd\nprime\nX.\n.X\nXX\n")
    assert context.names == ("1", "2", "3")
    assert context["2"] == {"odd": "no", "prime": "yes"}


UNSUPPORTED_SAMPLES = {
    "bzip2": bz2.compress(b"a,b\n"),
    "xz": lzma.compress(b"a,b\n"),
    "gzip inside gzip": gzip.compress(gzip.compress(b"a,b\n")),
    "pickle": pickle.dumps([[0, 1]]),
    "BCF": gzip.compress(b"BCF\x02\x02\0\0"),
    "FASTQ": "@read1\nACGT\n+\nIIII\n",
    "Clustal": "CLUSTAL W (1.83) multiple sequence alignment\n\none ACGT\ntwo ACGA\n",
    "Stockholm": "# STOCKHOLM 1.0\none ACGT\ntwo ACGA\n//\n",
    "MEGA": "#mega\n!Title t;\n#one\nACGT\n",
    "PIR": ">P1;one\nprotein\nMKV*\n",
    "GenBank": "LOCUS       AB000001     4 bp    DNA\n",
    "Newick": "(a:1,(b:2,c:3):1);\n",
    "GML": "graph [\n node [ id 0 ]\n]\n",
    "GraphML": '<?xml version="1.0"?>\n<graphml></graphml>\n',
    "Pajek": "*Vertices 2\n*Edges\n1 2\n",
    "Matrix Market": "%%MatrixMarket matrix coordinate pattern general\n3 3 1\n1 2\n",
    "JSON": '{"a": [1, 0]}',
}


@pytest.mark.parametrize("name", UNSUPPORTED_SAMPLES)
def test_unsupported_format_is_named(read, name):
    with pytest.raises(td.InputError, match=f"is {name}.*not supported"):
        read(UNSUPPORTED_SAMPLES[name])
