"""GenAlEx sheets, as text or in a workbook: codominant, haploid or binary.

The first row counts the loci, the samples, the populations and the samples of each population. The second
has titles, and the third the headings. Each further row is a sample, its population and its alleles.
"""

from itertools import batched, takewhile

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.genotypes import build_genotype_grid, check_layout_options, format_genotype
from teachdim.io.tabular.grid import Grid, Records, StringPool
from teachdim.io.tabular.layout import drop_rules
from teachdim.io.tabular.tokens import is_number_or_boolean, normalize_number

_SAMPLE_COLUMN_COUNT = 2
_MAX_PREAMBLE_ROWS = 20
_MAX_COUNT_CELLS = 2_000


def is_genalex(records: Records) -> bool:
    return _find_count_row(records) is not None


def _find_count_row(records: Records) -> int | None:
    candidates = range(min(len(records), _MAX_PREAMBLE_ROWS))
    return next((row for row in candidates if _has_leading_counts(records.take_rows(slice(row, None)))), None)


def _has_leading_counts(records: Records) -> bool:
    """Return whether the first row has counts that add up, and a row of headings follows."""
    if len(records) < 3:
        return False
    cells = map(normalize_number, records.get_row(0, _MAX_COUNT_CELLS))
    counts = list(map(int, takewhile(lambda text: text.isdecimal() and len(text) < 10, cells)))
    if len(counts) < 4 or 0 in counts[:3] or sum(counts[3 : 3 + counts[2]]) != counts[1]:
        return False
    headings = records.get_row(_find_header_row(records), _SAMPLE_COLUMN_COUNT + 1)
    return len(headings) > _SAMPLE_COLUMN_COUNT and not any(map(is_number_or_boolean, headings[:2]))


def read_genalex(records: Records, options: ReadOptions) -> Grid:
    check_layout_options("GenAlEx", options)
    count_row = _find_count_row(records) or 0
    options.record_skipped(count_row, "line", " above the table")
    records = drop_rules(records.take_rows(slice(count_row, None)), options)
    locus_count, sample_count = (int(normalize_number(text)) for text in records.get_row(0, 2))
    header_row = _find_header_row(records)
    if (row_count := len(records) - header_row - 1) != sample_count:
        raise InputError(f"This GenAlEx sheet declares {sample_count:,} samples, but has {row_count:,} rows.")
    width = int(records.widths[header_row:].max())
    headings, *rows = (_extend_row(records.get_row(row), width) for row in range(header_row, len(records)))
    # An empty column separates the loci from any coordinates.
    columns = list(
        takewhile(
            lambda column: headings[column] or any(row[column] for row in rows),
            range(_SAMPLE_COLUMN_COUNT, width),
        )
    )
    ploidy, remainder = divmod(len(columns), locus_count)
    if remainder or not ploidy:
        raise InputError(
            f"This GenAlEx sheet declares {locus_count:,} loci, but has {len(columns):,} columns of alleles."
        )
    loci = list(batched(columns, ploidy, strict=True))
    if unnamed := [locus[0] + 1 for locus in loci if not headings[locus[0]]]:
        raise InputError(f"Column {unnamed[0]} of this GenAlEx sheet starts a locus, but has no heading.")
    texts = {row[column] for row in rows for column in columns}
    allele_by_text = {text: None if options.is_missing(text) else normalize_number(text) for text in texts}
    is_binary = ploidy == 1 and set(allele_by_text.values()) <= {"0", "1", "-1", None}
    for text, allele in allele_by_text.items():
        if allele in ("-1", "-9") or (allele == "0" and not is_binary and not options.is_declared("0")):
            allele_by_text[text] = None
        elif allele and not allele.replace(".", "", 1).isalnum():
            raise InputError(f"{format_quoted(text)} in this GenAlEx sheet is not an allele.")
    pool = StringPool()
    labels = (
        format_genotype([allele_by_text[row[column]] for column in locus]) for row in rows for locus in loci
    )
    options.notes.append("GenAlEx genotypes")
    return build_genotype_grid(
        pool.encode_texts(labels).reshape(sample_count, locus_count),
        pool,
        options,
        samples=[row[0] for row in rows],
        markers=[headings[locus[0]] for locus in loci],
        attributes={headings[1] or "Pop": [row[1] for row in rows]},
    )


def _find_header_row(records: Records) -> int:
    """Return the first row below the line of titles with a cell above the first locus, or 0 if none has."""
    for row in range(1, min(len(records), _MAX_PREAMBLE_ROWS)):
        is_title = records.lines[row] == records.lines[0] + 1  # `Records` omit it if it is blank
        if not is_title and any(records.get_row(row, _SAMPLE_COLUMN_COUNT + 2)[_SAMPLE_COLUMN_COUNT:]):
            return row
    return 0


def _extend_row(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))
