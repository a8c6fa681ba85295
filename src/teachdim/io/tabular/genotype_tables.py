"""Plain tables of genotypes, with one column for each locus or one for each of its alleles."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter
from teachdim.io.options import NONE, ReadOptions
from teachdim.io.tabular import roles, tokens
from teachdim.io.tabular.genotypes import build_genotype_grid, format_genotype
from teachdim.io.tabular.grid import Column, Grid, StringPool, iter_columns

#: The diploid genotype of each one-letter IUPAC code.
IUPAC_GENOTYPES = {
    **{base: base + base for base in "ACGT"},
    **{"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
}
_CROSS_GENOTYPES = {"A": "AA", "H": "AB", "B": "BB"}
_FAILED_WORDS = frozenset(["nocall", "no call", "uncalled", "failed", "missing", "null"])
_FAILED_ALLELES = frozenset(["N", "n", ".", "?", "-", "-1", "-9", "-99", "-999"])
_MAX_PLOIDY = 12
_SEPARATOR = re.compile(r" ?[/|:] ?| ")
_ALLELE = re.compile(r"\d{1,18}(\.\d+)?|[A-Za-z+-]|[ACGT]+|[acgt]+")
_COMMON_ALLELE = re.compile(r"\d+|[ACGT]+|[BHNRYSWKMXIDacgtbn.+-]")
_JOINED_ALLELES = re.compile(r"[A-Za-z+.?-]{2}|[ABCGTN]{3,12}|[abcgtn]{3,12}")
_ALLELE_SUFFIX = re.compile(r"[._ -](allele ?)?[1-8a-h]$|(?<=[0-9])[a-h]$", re.I)


class _InvalidCallError(Exception):
    """The text in ``args[0]`` is not a genotype in the table's notation."""


@dataclass(frozen=True)
class _Notation:
    """How a table writes its calls, as far as its distinct texts show it."""

    options: ReadOptions
    failed_alleles: frozenset[str]
    #: Whether letters are nucleotides, whose case has no meaning, unlike that of Mendelian A and a.
    has_bases: bool
    has_numbers: bool
    genotype_by_letter: dict[str, str]

    @classmethod
    def from_texts(cls, texts: set[str], options: ReadOptions, *, has_allele_columns: bool) -> Self:
        calls = [[text] if has_allele_columns else _split_call(text) for text in texts]
        calls = [list(map(tokens.normalize_number, call)) for call in calls]
        alleles = {allele for call in calls for allele in call}
        numbers = {int(allele) for allele in alleles if allele.isdecimal() and _ALLELE.fullmatch(allele)}
        letters = {allele.upper() for allele in alleles if allele.isalpha() and len(allele) == 1} - {"N"}
        failed = set(_FAILED_ALLELES)
        # 0 is a failed call beside bases and fragment sizes, but the reference allele in 0/1.
        if letters or max(numbers, default=0) > 9:
            failed.update(["0", "00", "000"])
        elif 0 in numbers and has_allele_columns:
            hint = f" If the columns are independent, name the first in {format_parameter('keep')}."
            _require_declaration("0", options, hint)
        elif 0 in numbers and max(numbers) > 1:
            _require_declaration("0", options)
        if "+" in alleles or any("-" in call and not failed.issuperset(call) for call in calls):
            _require_declaration("-", options)
        is_cross = letters <= _CROSS_GENOTYPES.keys() and letters != {"A"}
        return cls(
            options=options,
            failed_alleles=frozenset(failed - options.declared_values),
            has_bases=not letters.isdisjoint("GT") and len(letters.intersection("ACGT")) > 1,
            has_numbers=any(numbers),
            genotype_by_letter=_CROSS_GENOTYPES if is_cross else IUPAC_GENOTYPES,
        )

    def parse_call(self, text: str) -> str:
        """Return the label of a cell that holds a whole genotype."""
        if _is_failed_call(text, self.options):
            return ""
        if alleles := self.genotype_by_letter.get(text.upper()):
            return format_genotype(alleles)
        parsed = [self._parse_allele(allele, text) for allele in _split_call(text)]
        if len(parsed) == 1 and parsed[0] is not None and not self.options.is_declared(text):
            raise _InvalidCallError(text)
        return format_genotype(parsed)

    def parse_alleles(self, texts: Sequence[str]) -> str:
        """Return the label of the cells of one locus. Past the second, an empty cell is a lower ploidy."""
        cells = [*texts[:2], *filter(None, texts[2:])]
        return format_genotype([self._parse_allele(text, text) for text in cells])

    def _parse_allele(self, text: str, cell: str) -> str | None:
        allele = tokens.normalize_number(text)
        if allele in self.failed_alleles or _is_failed_call(text, self.options):
            return None
        if self.options.is_declared(allele) or self.options.is_declared(cell):
            return allele
        is_base_expected = allele.isalpha() and (self.has_bases or self.has_numbers)
        if not _ALLELE.fullmatch(allele) or (is_base_expected and allele.upper().strip("ACGTID")):
            raise _InvalidCallError(cell)
        if allele.isdecimal():
            return str(int(allele))
        return allele.upper() if self.has_bases else allele


def convert_genotype_table(grid: Grid, options: ReadOptions) -> Grid:
    """Return the genotypes in a grid of texts. This applies ``names``, ``ignore`` and the markers."""
    columns = list(iter_columns(grid, options))
    samples, call_columns = _assign_roles(columns, grid, options)
    loci = _group_allele_columns(call_columns, options)
    has_allele_columns = len(loci) < len(call_columns)
    texts = {text for domain in {column.domain for column in call_columns} for text in domain.texts}
    texts = {text for text in texts if not _is_failed_call(text, options)}
    numbers = set(map(tokens.normalize_number, texts))
    dosages = {int(number) for number in numbers if re.fullmatch(r"-?(0|[1-9]\d{0,17})", number)}
    has_dosages = not has_allele_columns and 2 * len(dosages) > len(numbers)
    if has_dosages:
        parse_cell = _create_dosage_parser(dosages, options)
    else:
        notation = _Notation.from_texts(texts, options, has_allele_columns=has_allele_columns)
        parse_cell = notation.parse_call
    pool = StringPool()

    @cache
    def encode_call(*codes: int) -> int:
        cells = [grid.texts[code] for code in codes]
        return pool[notation.parse_alleles(cells) if has_allele_columns else parse_cell(cells[0])]

    calls = np.empty((len(loci), len(grid.cells)), np.int32)
    for locus_calls, locus in zip(calls, loci, strict=True):
        try:
            locus_calls[:] = list(map(encode_call, *(column.cells.tolist() for column in locus)))
        except _InvalidCallError as error:
            raise _make_call_error(error.args[0], locus, options) from None
    options.notes.append(f"genotypes in {format_count(len(loci[0]), 'column')} per locus")
    converted = build_genotype_grid(
        calls.T,
        pool,
        options,
        samples=samples,
        markers=[_get_locus_name(locus) for locus in loci],
        attributes={
            column.name: [
                "" if options.is_missing(text) else text for text in grid.decode_cells(column.cells)
            ]
            for column in columns
            if column.name == options.label
        },
        has_dosages=has_dosages,
    )
    return replace(converted, row_keys=grid.row_keys)


def _split_call(text: str) -> list[str]:
    return list(text) if _JOINED_ALLELES.fullmatch(text) else _SEPARATOR.split(text)


def _is_failed_call(text: str, options: ReadOptions) -> bool:
    return options.is_missing(text) or (text.casefold() in _FAILED_WORDS and not options.is_declared(text))


def _require_declaration(text: str, options: ReadOptions, hint: str = "") -> None:
    if not options.is_declared(text):
        raise InputError(
            f"{format_quoted(text)} may mean a failed call in this table. If it does, pass "
            f"{format_parameter('unknown', [*options.unknown, text])}. If it is an allele or a dosage, pass "
            f"{format_parameter('value', [*options.value, text])}.{hint}"
        )


def _create_dosage_parser(dosages: set[int], options: ReadOptions) -> Callable[[str], str]:
    """Return the parser for cells that count the copies of one allele."""
    for dosage in sorted(dosages):
        if dosage < 0 or (2 < dosage <= _MAX_PLOIDY and dosage - 1 not in dosages):
            _require_declaration(str(dosage), options)

    def parse_dosage(text: str) -> str:
        if _is_failed_call(text, options) or text in ("N", ".", "-"):
            return ""
        number = tokens.normalize_number(text)
        if not re.fullmatch(r"-?\d{1,2}", number) or int(number) > _MAX_PLOIDY:
            raise _InvalidCallError(text)
        return str(int(number))

    return parse_dosage


def _make_call_error(text: str, locus: list[Column], options: ReadOptions) -> InputError:
    column = next(column for column in locus if text in column.domain.texts)
    return InputError(
        f"{format_quoted(text)} in the column {format_quoted(column.name)} is not a genotype like the other "
        "cells. Write AG, A/G, 140/144 or a dosage, or give every locus a column for each allele, headed "
        f"like L1, L1 or L1_1, L1_2. If it is a failed call, pass "
        f"{format_parameter('unknown', [*options.unknown, text])}. If the column is no locus, pass "
        f"{format_parameter('ignore', [*options.ignore, column.name])} or {format_parameter('names')}."
    )


def _assign_roles(
    columns: list[Column], grid: Grid, options: ReadOptions
) -> tuple[Sequence[str] | None, list[Column]]:
    """Return the sample names and the columns that hold calls."""
    name_column, remaining = roles.assign_roles(columns, grid, options, _find_sample_column)
    samples = None if options.names == NONE else grid.names
    if name_column:
        samples = grid.decode_cells(name_column.cells)
        options.notes.append(f"samples named by the column {format_quoted(name_column.name)}")
    remaining = roles.drop_metadata_columns(remaining, grid, options)
    if not remaining:
        raise InputError("The table has no columns of genotypes.")
    return samples, remaining


def _find_sample_column(columns: list[Column]) -> Column | None:
    """Return the column with a heading such as name or id, or else a first column that holds no calls."""
    for heading_kind in (*tokens.NAME_KINDS, "id"):
        if headed := [column for column in columns if column.heading_kind == heading_kind]:
            return max(headed, key=lambda column: column.distinct_ratio)
    for column in columns[:1]:
        alleles = [allele for text in column.domain.known for allele in _split_call(text)]
        if column.distinct_ratio > 0.5 and 2 * sum(
            not _COMMON_ALLELE.fullmatch(each) for each in alleles
        ) > len(alleles):
            return column
    return None


def _group_allele_columns(columns: list[Column], options: ReadOptions) -> list[list[Column]]:
    """Return the columns of each locus, by their headings. ``keep`` declares the columns independent."""
    single_columns = [[column] for column in columns if column.heading != "" or column.domain.known]
    texts = (text for domain in {column.domain for column in columns} for text in domain.known)
    if columns[0].name in options.keep or _has_whole_calls(texts):
        return single_columns
    for is_same_locus in (_is_repeated_heading, _has_same_stem):
        loci: list[list[Column]] = []
        for column in columns:
            first_heading = loci[-1][0].heading if loci else None
            if first_heading and is_same_locus(first_heading, column.heading or ""):
                loci[-1].append(column)
            else:
                loci.append([column])
        # Suffixes in one long run, such as m_1, m_2, m_3, or in runs of unequal length number the markers.
        sizes = set(map(len, loci))
        is_series = is_same_locus is _has_same_stem and (len(sizes) > 1 or max(sizes) == len(columns) > 2)
        if min(sizes) > 1 and not is_series:
            return loci
        if is_same_locus is _is_repeated_heading and len(loci) < len(single_columns):
            single = next(locus[0].name for locus in loci if len(locus) == 1)
            raise InputError(
                f"Some loci have a column for each allele, but {format_quoted(single)} has only one. If it "
                f"is no locus, pass {format_parameter('ignore', [*options.ignore, single])}. If all columns "
                f"are independent, pass {format_parameter('keep', [columns[0].name])}."
            )
    return single_columns


def _has_whole_calls(texts: Iterable[str]) -> bool:
    call_flags = [len(_split_call(text)) > 1 for text in set(texts)]
    return 2 * sum(call_flags) > len(call_flags)


def _is_repeated_heading(first: str, heading: str) -> bool:
    """pandas renames a repeated heading to L1.1, and an empty one to Unnamed: 2."""
    return heading in ("", first) or heading.startswith("Unnamed: ") or heading == f"{first}.1"


def _has_same_stem(first: str, heading: str) -> bool:
    return _ALLELE_SUFFIX.sub("", first) == _ALLELE_SUFFIX.sub("", heading)


def _get_locus_name(locus: list[Column]) -> str:
    first = locus[0]
    if len(locus) == 1 or _is_repeated_heading(first.heading or "", locus[1].heading or ""):
        return first.name
    return _ALLELE_SUFFIX.sub("", first.name)
