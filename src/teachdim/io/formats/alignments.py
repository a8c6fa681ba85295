"""Aligned sequences in the FASTA and PHYLIP formats: a row per sequence and a column per site."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.core.label_matrix import check_size
from teachdim.core.names import normalize_text
from teachdim.core.parameters import format_parameter
from teachdim.io.files import SourceFile, check_allocation, iter_lines
from teachdim.io.formats.character_states import (
    DNA,
    GAP,
    PROTEIN,
    RNA,
    Alphabet,
    StateEncoder,
    detect_alphabet,
    get_gap_states,
    record_gap_rule,
)
from teachdim.io.formats.row_labels import attach_species
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid

_FASTA_START = re.compile(r"(?:\s|[;#].*+)*+>(?![PFDRN][1-3LC];).*\n\s*[-A-Za-z0-9?.*~ ]+$", re.M)
_PHYLIP_HEADER = re.compile(r"\s*([0-9]{1,9})[ \t]+([0-9]{1,9})(?:[ \t]+[ISis])?[ \t]*\n")
#: A first row with a run of symbols, which no edge list has.
_PHYLIP_FIRST_ROW = re.compile(r"\s*\S.*?[ \t](?:[-A-Z?]{10}|[-acgtun?]{10}|[-ACGTUN?]{4,9}$)", re.M)
_PHYLIP_SEQUENCE = re.compile(r"[-A-Za-z0-9?.*~]*")
_STRICT_NAME_LENGTH = 10
_DIGITS: Alphabet = {digit: (digit,) for digit in "0123456789"}


class _Sequence(NamedTuple):
    name: str
    symbols: str


def is_fasta(source: SourceFile) -> bool:
    return bool(_FASTA_START.match(source.text))


def read_fasta(source: SourceFile, options: ReadOptions) -> Grid:
    """Read an alignment. The entire header line names its sequence."""
    check_allocation(2 * len(source.text))
    preamble, *records = re.split(r"(?m)^[ \t]*>", source.text)
    if re.sub(r"(?m)^[;#].*", "", preamble).strip() or not records:
        raise InputError("A FASTA file starts with a line of > and the name of the first sequence.")
    sequences = []
    for record in records:
        name, _, lines = record.partition("\n")
        symbols = "".join(re.sub(r"(?m)^;.*", "", lines).split())
        if "." in symbols and "." not in options.declared_markers:
            raise InputError(
                f"'.' in {format_quoted(name)} may be a gap or the first sequence's symbol. If it is a gap, "
                f"pass {format_parameter('unknown', [*options.unknown, '.'])}. If not, export all symbols."
            )
        sequences.append(_Sequence(name=normalize_text(name), symbols=symbols.replace(".", "?")))
    return _build_alignment(sequences, options, is_protein=source.suffix == ".faa")


def is_phylip(source: SourceFile) -> bool:
    """Two numbers may also start an edge list or a table, so the rows below must fit them."""
    header = _PHYLIP_HEADER.match(source.text)
    if not header:
        return False
    if _PHYLIP_FIRST_ROW.match(source.text, header.end()):
        return True
    has_letters = re.compile("[A-Za-z]").search(source.text, header.end(), header.end() + 1000)
    return bool(has_letters) and any(_iter_phylip_parses(source.text, header))


def read_phylip(source: SourceFile, options: ReadOptions) -> Grid:
    """Read whichever variant fits the header: sequential or interleaved, with strict or relaxed names."""
    header = _PHYLIP_HEADER.match(source.text)
    if not header:
        raise InputError("A PHYLIP file starts with a line of the numbers of sequences and of sites.")
    if len(re.findall(rf"(?m)^[ \t]*{int(header[1])}[ \t]+{int(header[2])}\b", source.text)) > 1:
        raise InputError("This PHYLIP file has several data sets. Save each in its own file.")
    parses = list(_iter_phylip_parses(source.text, header))
    if not parses:
        raise InputError(
            f"The PHYLIP header declares {format_count(int(header[1]), 'sequence')} of "
            f"{format_count(int(header[2]), 'site')}, and the lines below do not match that."
        )
    if any(parse != parses[0] for parse in parses):
        raise InputError("This file fits several PHYLIP variants. Save the alignment as FASTA.")
    return _build_alignment(parses[0], options, is_protein=False)


def _iter_phylip_parses(text: str, header: re.Match[str]) -> Iterator[list[_Sequence]]:
    sequence_count = int(header[1])
    site_count = int(header[2])
    check_allocation(4 * len(text))
    lines = [line for line in iter_lines(text[header.end() :]) if not line.isspace()]
    if not 0 < sequence_count <= len(lines):
        return
    for is_strict in (False, True):
        for sequences in (
            _parse_sequential(lines, site_count, is_strict),
            _parse_interleaved(lines, sequence_count, is_strict),
        ):
            if len(sequences) == sequence_count and all(
                len(symbols) == site_count and _PHYLIP_SEQUENCE.fullmatch(symbols) for _, symbols in sequences
            ):
                yield sequences


def _split_name(line: str, is_strict: bool) -> tuple[str, str]:
    """A strict name has ten characters, and a relaxed name ends at whitespace."""
    name = line[:_STRICT_NAME_LENGTH] if is_strict else line.split(maxsplit=1)[0]
    return normalize_text(name), "".join(line.partition(name)[2].split())


def _parse_sequential(lines: list[str], site_count: int, is_strict: bool) -> list[_Sequence]:
    sequences = []
    remaining_lines = iter(lines)
    for first_line in remaining_lines:
        name, symbols = _split_name(first_line, is_strict)
        while len(symbols) < site_count and (line := next(remaining_lines, None)):
            symbols += "".join(line.split())
        sequences.append(_Sequence(name=name, symbols=symbols))
    return sequences


def _parse_interleaved(lines: list[str], sequence_count: int, is_strict: bool) -> list[_Sequence]:
    sequences = []
    for index in range(sequence_count):
        first_line, *other_lines = lines[index::sequence_count]
        name, symbols = _split_name(first_line, is_strict)
        sequences.append(_Sequence(name=name, symbols=symbols + "".join("".join(other_lines).split())))
    return sequences


def _build_alignment(sequences: list[_Sequence], options: ReadOptions, is_protein: bool) -> Grid:
    symbols = _build_symbol_matrix(sequences)
    if not get_gap_states(options):
        symbols[symbols == ord(GAP)] = ord("?")
    counts = sum(np.bincount(row, minlength=128) for row in symbols)
    symbol_counts = {chr(code): int(count) for code, count in enumerate(np.ravel(counts)) if count}
    alphabet = PROTEIN if is_protein else detect_alphabet(symbol_counts) or _DIGITS
    alphabet_name = "DNA" if alphabet is DNA else "RNA" if alphabet is RNA else "protein"
    if alphabet is _DIGITS:
        alphabet_name = "discrete"
    options.notes.append(f"an alignment of {alphabet_name} sequences")
    record_gap_rule(options)

    encoder = StateEncoder(options)
    states_by_symbol = {**alphabet, GAP: (GAP,), "?": ()}
    code_by_symbol = np.zeros(128, np.int8)
    for symbol in symbol_counts:
        if symbol not in states_by_symbol:
            row, site = divmod(int((symbols == ord(symbol)).argmax()), symbols.shape[1])
            name, original_symbols = sequences[row]
            raise InputError(
                f"Site {site + 1} of {format_quoted(name)} is {format_quoted(original_symbols[site])}, "
                f"which is not a symbol of {alphabet_name} sequences."
            )
        code_by_symbol[ord(symbol)] = encoder.encode_states(states_by_symbol[symbol], is_sequence=True)
    headings = [f"site{number}" for number in range(1, symbols.shape[1] + 1)]
    names = [sequence.name for sequence in sequences]
    return attach_species(encoder.build_grid(code_by_symbol[symbols], headings, names), options)


def _build_symbol_matrix(sequences: list[_Sequence]) -> np.ndarray:
    """Return upper-case ASCII codes. Gaps at either end of a sequence are unsequenced sites, and become ?."""
    first = sequences[0]
    site_count = len(first.symbols)
    for name, symbols in sequences:
        if len(symbols) != site_count:
            raise InputError(
                f"{format_quoted(first.name)} has {format_count(site_count, 'site')} and "
                f"{format_quoted(name)} has {len(symbols):,}. Align the sequences first."
            )
    if not site_count:
        raise InputError("The sequences are empty.")
    check_size(len(sequences), site_count)
    check_allocation(3 * len(sequences) * site_count)
    matrix = np.empty((len(sequences), site_count), np.uint8)
    for row, (_, symbols) in zip(matrix, sequences, strict=True):
        data = (symbols if symbols.isascii() else re.sub(r"[^\0-\x7f]", "!", symbols)).encode()
        data = data.upper().replace(b"~", b"-").lstrip(b"-?").rjust(site_count, b"?")
        row[:] = np.frombuffer(data.rstrip(b"-?").ljust(site_count, b"?"), np.uint8)
        if b"." in data:  # PHYLIP's symbol for "as in the first sequence"
            np.copyto(row, matrix[0], where=row == ord("."))
    return matrix
