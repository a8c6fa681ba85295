"""HapMap genotypes, with two letters for each call or, as TASSEL writes them, one IUPAC code."""

import csv
import re
from functools import partial
from itertools import repeat

import numpy as np

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter
from teachdim.io.files import SourceFile
from teachdim.io.formats.genotype_lines import (
    CallMatrix,
    check_call_count,
    decode_head,
    iter_numbered_lines,
)
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.genotype_tables import IUPAC_GENOTYPES
from teachdim.io.tabular.genotypes import build_genotype_grid, check_layout_options, format_genotype
from teachdim.io.tabular.grid import Grid

_FIXED_COLUMN_COUNT = 11
_HEADER = re.compile(
    r"(?:^|(?<=\r))[\" ]*rs[#.]?(?:id)?\W+alleles\W+chrom\W+pos\W+strand\W+assembly", re.I | re.M
)
_INDEL_GENOTYPES = {"+": "++", "-": "--", "0": "+-"}


def is_hapmap(source: SourceFile) -> bool:
    return bool(_HEADER.search(decode_head(source)))


def read_hapmap(source: SourceFile, options: ReadOptions) -> Grid:
    check_layout_options("HapMap", options)
    lines = iter_numbered_lines(source)
    header_line_number, header = next((item for item in lines if _HEADER.match(item[1])), (0, ""))
    separator = next((character for character in "\t;,|" if character in header[:20]), " ")
    samples = _split_fields(header, separator)[_FIXED_COLUMN_COUNT:]
    if not samples:
        raise InputError(f"The HapMap header has no samples after its {_FIXED_COLUMN_COUNT} fixed columns.")
    options.record_skipped(header_line_number - 1, "line", " above the table")
    matrix = CallMatrix()
    encode_call = matrix.create_encoder(partial(_parse_call, options))
    markers = []
    for line_number, line in lines:
        fields = _split_fields(line, separator)
        if not fields or line == header or line.startswith("#"):
            continue
        check_call_count(line_number, len(fields) - _FIXED_COLUMN_COUNT, len(samples))
        markers.append(fields[0])
        codes = map(encode_call, fields[_FIXED_COLUMN_COUNT:], repeat("-" in fields[1]))
        try:
            matrix.append_row(np.fromiter(codes, np.int32))
        except InputError as error:
            raise InputError(f"Line {line_number}: {error}") from None
    options.notes.append("HapMap genotypes")
    return build_genotype_grid(matrix.build_array().T, matrix.pool, options, samples=samples, markers=markers)


def _split_fields(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.rstrip(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _parse_call(options: ReadOptions, call: str, has_deletion: bool) -> str:
    """``has_deletion``: the marker's alleles include ``-``, which otherwise means a failed call."""
    if options.is_missing(call.strip()):
        return ""
    text = re.sub("[/| ]", "", call.upper())
    alleles = (IUPAC_GENOTYPES | _INDEL_GENOTYPES).get(text, text)
    if not re.fullmatch(r"[ACGTIDN+0-]{2,}|[ACGTN.]?[N.]|[.][ACGT]", alleles):
        raise InputError(
            f"{format_quoted(call)} is not a genotype such as AG or R. If it is a failed call, pass "
            f"{format_parameter('unknown', [*options.unknown, call])}."
        )
    failed_alleles = "N.0" if has_deletion else "N.0-"
    return format_genotype([None if allele in failed_alleles else allele for allele in alleles])
