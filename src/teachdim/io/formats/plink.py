"""PLINK 1 genotypes: binary (.bed with .bim and .fam), text (.ped with .map) and dosages (.raw)."""

import re
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.core.label_matrix import check_size
from teachdim.io.files import SourceFile, check_allocation
from teachdim.io.formats.genotype_lines import (
    CallMatrix,
    check_call_count,
    decode_head,
    iter_numbered_lines,
)
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.genotypes import (
    build_genotype_grid,
    check_layout_options,
    format_genotype,
)
from teachdim.io.tabular.grid import EMPTY, Grid, StringPool

_MAGIC_NUMBER = b"\x6c\x1b"
_MARKER_MAJOR_MODE = b"\x01"
#: The family, the sample, its parents, its sex and its phenotype.
_SAMPLE_FIELD_COUNT = 6
_FAILED_ALLELES = frozenset(["0", "N", ".", "-9"])
_PED_LINE = re.compile(r"(\S+[ \t]+){4}[012][ \t]+-?[0-9.]+([ \t]+[ACGT0][ \t]+[ACGT0])++")
_RAW_HEADER = re.compile(r"(?:^|(?<=\r))[ \t]*#?FID\s+IID\s+PAT\s+MAT\s+SEX\s+PHENOTYPE\b", re.M)
_RAW_HEADING = re.compile(r"(?P<marker>.+)_(?P<counted>[^_(]+)(\(/(?P<other>.+)\))?")


def is_bed(source: SourceFile) -> bool:
    return source.head.startswith(_MAGIC_NUMBER)


def is_ped(source: SourceFile) -> bool:
    """Without the suffix, only bases distinguish a .ped file from a matrix of numbers."""
    lines = decode_head(source).strip().splitlines()
    matches = [_PED_LINE.match(line) for line in lines[: max(1, len(lines) - 1)]]
    has_bases = any(match and match[2].strip("0 \t") for match in matches)
    return has_bases and all(matches)


def is_raw(source: SourceFile) -> bool:
    return bool(_RAW_HEADER.search(decode_head(source)))


def read_bed(source: SourceFile, options: ReadOptions) -> Grid:
    check_layout_options("PLINK", options)
    if not is_bed(source):
        raise InputError("This file holds no PLINK genotypes. Pass the binary .bed file of a PLINK data set.")
    if source.head[2:3] != _MARKER_MAJOR_MODE:
        raise InputError(
            "PLINK 2 .pgen files and sample-major .bed files are not supported. Convert the file with "
            "PLINK's --make-bed."
        )
    if source.path is None:
        raise InputError("A PLINK .bed file needs its .bim and .fam files, so pass its path.")
    sample_rows = _read_companion(_get_companion_path(source.path, ".fam"), _SAMPLE_FIELD_COUNT)
    marker_rows = _read_companion(_get_companion_path(source.path, ".bim"), 6)
    check_size(len(sample_rows), len(marker_rows))
    packed = np.frombuffer(source.read_bytes(), np.uint8)[3:]
    bytes_per_marker = -(-len(sample_rows) // 4)
    if len(packed) != bytes_per_marker * len(marker_rows):
        raise InputError(
            f"{source.path.name} has {len(packed):,} bytes of genotypes, but the {len(sample_rows):,} "
            f"samples and {len(marker_rows):,} markers in its .fam and .bim files need "
            f"{bytes_per_marker * len(marker_rows):,}."
        )
    check_allocation(len(marker_rows) * len(sample_rows))
    matrix = CallMatrix()
    encode_call = matrix.create_encoder(_parse_alleles)
    calls_by_byte = (np.arange(256)[:, None] >> np.array([0, 2, 4, 6])) & 3
    for row, marker_bytes in zip(marker_rows, packed.reshape(-1, bytes_per_marker), strict=True):
        first, second = row[4:6]
        # The values of a 2-bit call: homozygous for the first allele, failed, heterozygous, and the second.
        codes = [encode_call(first, first), EMPTY, encode_call(first, second), encode_call(second, second)]
        matrix.append_row(
            np.take(codes, calls_by_byte.take(marker_bytes, axis=0).ravel()[: len(sample_rows)])
        )
    markers = list(map(_get_marker_name, marker_rows))
    return _build_grid(matrix.build_array().T, matrix.pool, sample_rows, markers, options)


def read_ped(source: SourceFile, options: ReadOptions) -> Grid:
    check_layout_options("PLINK", options)
    markers = None
    if source.path and (map_path := _get_companion_path(source.path, ".map")).is_file():
        markers = list(map(_get_marker_name, _read_companion(map_path, 3)))
    else:
        options.notes.append("no .map file, so the markers are x1, x2, …")
    matrix = CallMatrix()
    encode_call = matrix.create_encoder(_parse_alleles)
    sample_rows = []
    for line_number, line in iter_numbered_lines(source):
        if line.startswith("#"):
            continue
        fields = line.split()
        sample_rows.append(fields[:_SAMPLE_FIELD_COUNT])
        alleles = fields[_SAMPLE_FIELD_COUNT:]
        is_compound = not markers or len(alleles) == len(markers)
        if is_compound and all(re.fullmatch("[A-Z]{2}|00", allele) for allele in alleles):
            alleles = list(chain.from_iterable(alleles))
        if not alleles or len(alleles) % 2:
            raise InputError(
                f"Line {line_number} has {len(fields):,} fields, but a line of a .ped file has "
                f"{_SAMPLE_FIELD_COUNT} for the sample and two alleles for each marker."
            )
        markers = markers or [""] * (len(alleles) // 2)
        check_call_count(line_number, len(alleles) // 2, len(markers))
        matrix.append_row(np.fromiter(map(encode_call, alleles[::2], alleles[1::2]), np.int32))
    return _build_grid(matrix.build_array(), matrix.pool, sample_rows, markers or [], options)


def read_raw(source: SourceFile, options: ReadOptions) -> Grid:
    """Read the output of ``--recode A``, whose heading ``m1_A`` or ``m1_A(/G)`` names the counted allele."""
    check_layout_options("PLINK", options)
    lines = iter_numbered_lines(source)
    header_line_number, header = next((item for item in lines if _RAW_HEADER.match(item[1])), (0, ""))
    if not (headings := header.split()[_SAMPLE_FIELD_COUNT:]):
        raise InputError(f"The PLINK header has no markers after its {_SAMPLE_FIELD_COUNT} fixed columns.")
    options.record_skipped(header_line_number - 1, "line", " above the table")
    # `--recode AD` adds a column with the suffix _HET, which follows from the dosage.
    columns = [index for index, heading in enumerate(headings) if not heading.endswith("_HET")]
    matrix = CallMatrix()
    markers = []
    lookup = np.empty((len(columns), 4), np.int32)  # [marker, dosage, or 3 for a failed call]
    for marker, column in enumerate(columns):
        match = _RAW_HEADING.fullmatch(headings[column])
        markers.append(match["marker"] if match else headings[column])
        counted = match["counted"] if match and match["counted"] not in _FAILED_ALLELES else "counted"
        other = (match and match["other"]) or "other"
        labels = [format_genotype([counted] * dosage + [other] * (2 - dosage)) for dosage in range(3)]
        lookup[marker] = [matrix.pool[label] for label in [*labels, ""]]
    dosage_by_text = {"0": 0, "1": 1, "2": 2, "NA": 3} | dict.fromkeys(options.unknown, 3)
    marker_indices = np.arange(len(columns))
    column_indices = np.array(columns, np.int64)
    sample_rows = []
    for line_number, line in lines:
        fields = line.split()
        check_call_count(line_number, len(fields) - _SAMPLE_FIELD_COUNT, len(headings))
        sample_rows.append(fields[:_SAMPLE_FIELD_COUNT])
        try:
            dosages = np.fromiter(map(dosage_by_text.__getitem__, fields[_SAMPLE_FIELD_COUNT:]), np.int8)
        except KeyError as error:
            raise InputError(
                f"Line {line_number} has the dosage {format_quoted(error.args[0])}, not 0, 1, 2 or NA. "
                "Export hard calls."
            ) from None
        matrix.append_row(lookup[marker_indices, dosages[column_indices]])
    return _build_grid(matrix.build_array(), matrix.pool, sample_rows, markers, options)


def _parse_alleles(*alleles: str) -> str:
    if any(not set(allele).isdisjoint(',;"') for allele in alleles):
        raise InputError(
            f"{format_quoted(' '.join(alleles))} is not two alleles. Separate the fields by spaces or tabs."
        )
    return format_genotype([None if allele in _FAILED_ALLELES else allele for allele in alleles])


def _get_companion_path(path: Path, suffix: str) -> Path:
    """Return the path of the file with the same stem and ``suffix``. Either file may be compressed."""
    companion = path.with_name(path.name.removesuffix(".gz")).with_suffix(suffix)
    compressed = companion.with_name(f"{companion.name}.gz")
    return compressed if compressed.is_file() and not companion.is_file() else companion


def _read_companion(path: Path, min_field_count: int) -> list[list[str]]:
    rows = []
    for line_number, line in iter_numbered_lines(SourceFile.from_path(path)):
        if line.startswith("#"):
            continue
        rows.append(line.split())
        if len(rows[-1]) < min_field_count:
            raise InputError(f"Line {line_number} of {path.name} has fewer than {min_field_count} fields.")
    if not rows:
        raise InputError(f"{path.name} is empty.")
    return rows


def _get_marker_name(row: list[str]) -> str:
    """Return the identifier in a line of a .bim or .map file, or else its chromosome and position."""
    return f"{row[0]}:{row[:4][-1]}" if row[1] == "." else row[1]


def _build_grid(
    calls: np.ndarray,
    pool: StringPool,
    sample_rows: list[list[str]],
    markers: list[str],
    options: ReadOptions,
) -> Grid:
    """A sample's name is its IID, with its FID before it if another family has the same IID."""
    family_counts = Counter(sample for _, sample in {(row[0], row[1]) for row in sample_rows})
    samples = [row[1] if family_counts[row[1]] == 1 else f"{row[0]}_{row[1]}" for row in sample_rows]
    attributes = {
        "FID": [row[0] for row in sample_rows],
        "SEX": [row[4] if row[4] in ("1", "2") else "" for row in sample_rows],
        "PHENOTYPE": ["" if row[5] in ("-9", "0", "NA") else row[5] for row in sample_rows],
    }
    options.notes.append("PLINK genotypes")
    return build_genotype_grid(calls, pool, options, samples=samples, markers=markers, attributes=attributes)
