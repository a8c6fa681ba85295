"""Every input may be compressed with gzip or bgzip."""

import gzip
import io
import struct
import sys
import zlib

import pytest
from samples import ARFF, CXT, NEXUS, make_workbook

import teachdim as td
from teachdim.io import files
from teachdim.io.numeric_files import read_numbers

TABLE = b"name,fur,legs\ncat,1,4\nhen,0,2\neel,0,0\n"


def compress_bgzip(data, block_size):
    """Return BGZF: gzip members with a size field, and an empty last member."""
    members = []
    for block in [*(data[start : start + block_size] for start in range(0, len(data), block_size)), b""]:
        deflated = zlib.compress(block, wbits=-15)
        header = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(deflated) + 25)
        members.append(header + deflated + struct.pack("<II", zlib.crc32(block), len(block)))
    return b"".join(members)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        ARFF.encode(),
        CXT.encode(),
        NEXUS.encode(),
        make_workbook([["name", "fur"], ["cat", 1], ["hen", 0]]),
    ],
    ids=["csv", "arff", "cxt", "nexus", "xlsx"],
)
def test_compressed_file_equals_plain_file(read, content):
    expected = read(content).to_frame()
    assert read(gzip.compress(content), "table.gz").to_frame().equals(expected)
    assert read(compress_bgzip(content, 7), "table").to_frame().equals(expected)


def test_standard_input_and_open_files(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TABLE))))
    assert td.load("-").names == td.load(io.BytesIO(gzip.compress(TABLE))).names == ("cat", "hen", "eel")


def test_inner_suffix_selects_the_reader(read):
    with pytest.raises(td.InputError, match=r"A \.cxt file"):
        read(gzip.compress(TABLE), "table.CXT.gz")


def test_costs_and_saved_results(saved, tmp_path):
    assert read_numbers(saved(gzip.compress(b"fur,2\nlegs,3\n"), "costs.gz")) == {"fur": 2, "legs": 3}
    td.save(td.panel("warmuth"), tmp_path / "panel.json")
    compressed_path = saved(gzip.compress((tmp_path / "panel.json").read_bytes()), "panel.json.gz")
    assert str(td.verify(compressed_path)) == str(td.verify(tmp_path / "panel.json"))


@pytest.mark.parametrize("reader", [td.load, read_numbers, td.verify])
def test_damaged_data_is_refused(saved, reader):
    data = gzip.compress(TABLE)
    for damaged in [data[:-3], data[:20], data[:-8] + bytes(8), data[:10] + b"\xff" * 20]:
        with pytest.raises(td.InputError, match="damaged or truncated"):
            reader(saved(damaged))


@pytest.mark.parametrize("reader", [td.load, read_numbers, td.verify])
def test_size_limit_applies_to_the_decompressed_data(saved, monkeypatch, reader):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(td.InputError, match="larger when decompressed"):
        reader(saved(gzip.compress(b"0,1\n" * 20_000) * 2))


def test_memory_limit_applies_to_the_decompressed_data(saved):
    path = saved(gzip.compress(b"0,1\n" * 2**20) * 250)
    memory_limit = files.measure_memory() + 2**25
    with pytest.raises(td.InputError, match="memory limit"), td.Budget(memory_limit=memory_limit):
        td.load(path)
