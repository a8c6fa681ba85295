"""The GT field of the Variant Call Format (VCF), versions 4.0 to 4.5.

pysam creates a Python object for each call, which is too slow for 10^8 calls, so a kernel scans them.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.io.files import SourceFile
from teachdim.io.formats.genotype_lines import CallMatrix, check_call_count, decode_head, iter_numbered_lines
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.genotypes import build_genotype_grid, check_layout_options, format_genotype
from teachdim.io.tabular.grid import EMPTY, Grid

_FIXED_HEADINGS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_SIGNATURE = re.compile(r"\"?##fileformat=VCF|(##.*\s+)*+#CHROM\s+POS\s+ID\s+REF\s+ALT\s+QUAL")
_GENOTYPE = re.compile(r"[/|]?([0-9]{1,9}|\.)([/|]([0-9]{1,9}|\.))*")


def is_vcf(source: SourceFile) -> bool:
    return bool(_SIGNATURE.match(decode_head(source)))


def read_vcf(source: SourceFile, options: ReadOptions) -> Grid:
    from teachdim.io.formats.vcf_tokenizer import find_distinct_calls

    check_layout_options("VCF", options)
    lines = iter_numbered_lines(source)
    samples = _read_samples(lines)
    matrix = CallMatrix()
    markers = []
    failed_filter_count = 0
    has_genotype_field = False
    call_indices = np.empty(len(samples), np.int64)
    spans = np.empty((len(samples), 2), np.int64)
    for line_number, line in lines:
        fields = line.split("\t", len(_FIXED_HEADINGS))
        if len(fields) <= len(_FIXED_HEADINGS):
            raise InputError(f"Line {line_number} has {len(fields)} tab-separated fields, and no genotypes.")
        chromosome, position, identifier, reference, alternates, _, status, _, keys, sample_fields = fields
        markers.append(f"{chromosome}:{position}" if identifier == "." else identifier)
        failed_filter_count += status not in ("PASS", ".")
        data = sample_fields.encode()
        call_count, distinct_count = find_distinct_calls(np.frombuffer(data, np.uint8), call_indices, spans)
        check_call_count(line_number, call_count, len(samples))
        if not _has_genotype_key(keys, line_number):
            matrix.append_row(np.full(len(samples), EMPTY))
            continue
        has_genotype_field = True
        try:
            calls = [data[start:end] for start, end in spans[:distinct_count].tolist()]
            codes = [matrix.pool[_parse_call(call, reference, alternates)] for call in calls]
        except InputError as error:
            raise InputError(f"Line {line_number}: {error}") from None
        matrix.append_row(np.array(codes)[call_indices])
    if markers and not has_genotype_field:
        raise InputError("This VCF file has no GT field, so it holds no genotypes.")
    options.notes.append("VCF genotypes")
    if failed_filter_count:
        options.notes.append(f"kept {format_count(failed_filter_count, 'marker')} whose FILTER is not PASS")
    return build_genotype_grid(matrix.build_array().T, matrix.pool, options, samples=samples, markers=markers)


def _read_samples(lines: Iterator[tuple[int, str]]) -> list[str]:
    """Consume the header, and return its sample names."""
    line_number, header = next((item for item in lines if not item[1].lstrip('"').startswith("##")), (0, ""))
    headings = [heading.strip() for heading in header.split("\t")]
    if headings[:8] != _FIXED_HEADINGS[:8]:
        location = f"line {line_number} is {format_quoted(header)}" if header else "the file has none"
        raise InputError(f"A VCF file needs a tab-separated header line #CHROM, POS, ID, …, but {location}.")
    if len(headings) <= len(_FIXED_HEADINGS):
        raise InputError("This VCF file lists sites but no samples.")
    return headings[len(_FIXED_HEADINGS) :]


def _has_genotype_key(keys: str, line_number: int) -> bool:
    first_key, *other_keys = keys.split(":")
    if "GT" in other_keys:
        raise InputError(f"Line {line_number}: GT must be the first key of FORMAT, which is {keys!r}.")
    return first_key == "GT"


@lru_cache(maxsize=4096)
def _parse_call(call: bytes, reference: str, alternates: str) -> str:
    text = call.decode().strip()
    if not _GENOTYPE.fullmatch(text):
        raise InputError(f"{format_quoted(text)} is not a genotype such as 0/1.")
    alleles = [reference, *([] if alternates == "." else alternates.split(","))]
    alleles = [allele.upper() if allele.isalpha() else allele for allele in map(str.strip, alleles)]
    indices = re.findall(r"[0-9]+|\.", text)
    if any(index != "." and int(index) >= len(alleles) for index in indices):
        raise InputError(f"the genotype {text} has an allele that ALT, {format_quoted(alternates)}, lacks.")
    return format_genotype([None if index == "." else alleles[int(index)] for index in indices])
