"""The matrix of a TNT or Hennig86 file, which follows the command ``xread``, its ``cnames`` and ``ccode``."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from teachdim.core.errors import InputError
from teachdim.io.files import SourceFile
from teachdim.io.formats.character_matrix import (
    Character,
    Matrix,
    MatrixFormat,
    MatrixRow,
    build_included_grid,
    encode_rows,
    join_matrices,
    parse_rows,
)
from teachdim.io.formats.character_states import DNA, PROTEIN, Alphabet, StateEncoder, detect_alphabet
from teachdim.io.formats.row_labels import attach_species
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid

_START = re.compile(r"(?:\s*+(?!xread)[a-z][^;]{0,200};){0,20}\s*xread\s*(?:'|\s[0-9])", re.I)
_XREAD = re.compile(r"\bxread\s*(?:'[^']*'\s*|\s)([0-9]{1,9})\s+([0-9]{1,9})\s([^;]*);", re.I)
# Commands may be abbreviated.
_NSTATES = re.compile(r"\bnst[a-z]*\s+(dna|prot|cont|num|[0-9])", re.I)
_CNAMES = re.compile(r"(?:^|;)[ \t]*cn[a-z]*\b", re.I | re.M)
_CCODE = re.compile(r"(?<=;)\s*cc(?:o|od|ode)?\b([^;]*)", re.I)
#: A weight or a step count, a specifier of activity, a range of characters, or one character.
_CCODE_ITEM = re.compile(r"[/=]\s*[0-9]+|([][*])|([0-9]{0,9})\.([0-9]{0,9})|([0-9]{1,9})")
_CHARACTER_NAMES = re.compile(r"\{\s*([0-9]{1,9})\s([^;{]*);")
_BLOCK_START = re.compile(r"(?<!\S)&[ \t]*(?:\[[ \t]*+([a-z]*+)[^\]\n]{0,99}\])?", re.I)
_SQUARE_TO_ROUND_BRACKETS = str.maketrans("[]", "()")


def is_tnt(source: SourceFile) -> bool:
    return bool(_START.match(source.text))


def read_tnt(source: SourceFile, options: ReadOptions) -> Grid:
    """Read blocks of discrete characters or sequences side by side. A cell such as ``[01]`` is a set."""
    text = source.text
    command = _XREAD.search(text)
    if not command or not int(command[1]):
        raise InputError(
            "A TNT matrix is xread, the numbers of characters and of taxa, rows and a semicolon."
        )
    if _XREAD.search(text, command.end()):
        raise InputError("This TNT file has several matrices. Save each in its own file.")
    names_by_character = _parse_character_names(text, command.end() - 1)
    encoder = StateEncoder(options)
    matrices = []
    start = 0
    for rows, alphabet in _iter_blocks(text, command):
        end = start + len(rows[0].cells)
        names = [names_by_character.get(index) or [""] for index in range(start, end)]
        characters = [Character(alphabet, tuple(states)) for _, *states in names]
        matrix = Matrix(
            cells=encode_rows(rows, characters, MatrixFormat(), encoder, options),
            taxa=[row.name for row in rows],
            headings=[heading for heading, *_ in names],
        )
        matrices.append(matrix)
        start = end
    matrix = join_matrices(matrices, encoder)
    if matrix.cells.shape != (int(command[2]), int(command[1])):
        raise InputError(
            f"xread declares {command[1]} characters and {command[2]} taxa, but the matrix has "
            f"{len(matrix.headings)} and {len(matrix.taxa)}."
        )
    is_active = _find_active_characters(text, command.end() - 1, len(matrix.headings))
    return attach_species(build_included_grid(matrix, is_active, encoder, options), options)


def _find_active_characters(text: str, offset: int, character_count: int) -> np.ndarray:
    """Apply each ``ccode``: ] deactivates the characters after it, [ activates them, and * resets."""
    is_active = np.ones(character_count, bool)
    for arguments in _CCODE.findall(text, offset):
        specifier = "*"
        for item in _CCODE_ITEM.finditer(arguments):
            specifier = item[1] or specifier
            if specifier != "*" and item.lastindex in (3, 4):
                first, last = item[4] or item[2] or 0, item[4] or item[3] or character_count
                is_active[int(first) : int(last) + 1] = specifier == "["
    return is_active


def _iter_blocks(text: str, command: re.Match[str]) -> Iterator[tuple[list[MatrixRow], Alphabet | None]]:
    """Yield the rows and the alphabet of each block. Of several blocks, each has a row on one line."""
    default_type = ["", *_NSTATES.findall(text, endpos=command.start())][-1]
    pieces = _BLOCK_START.split(command[3])
    line_number = text.count("\n", 0, command.start(3)) + 1
    block_count = sum(bool(block.strip()) for block in pieces[::2])
    if not block_count:
        raise InputError("The TNT matrix has no rows.")
    for block_type, block in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        data_type = (block_type or default_type).lower()[:3]
        if block.strip():
            if data_type in ("con", "lan"):
                raise InputError("TNT files with continuous characters or landmarks are not supported.")
            rows = parse_rows(
                block.translate(_SQUARE_TO_ROUND_BRACKETS),
                line_number,
                shape=(None, int(command[1]) if block_count == 1 else None),
                matrix_format=MatrixFormat(is_interleaved=block_count > 1),
            )
            yield rows, _find_alphabet(data_type, rows)
        line_number += block.count("\n")


def _find_alphabet(data_type: str, rows: list[MatrixRow]) -> Alphabet | None:
    if data_type:
        return {"dna": DNA, "pro": PROTEIN}.get(data_type)
    return detect_alphabet(Counter("".join(chain.from_iterable(row.cells for row in rows)).upper()))


def _parse_character_names(text: str, offset: int) -> dict[int, list[str]]:
    """Return, by 0-based index, the name of a character and then those of its states."""
    command = _CNAMES.search(text, offset)
    entries = _CHARACTER_NAMES.findall(text, command.end()) if command else []
    return {int(index): names.split() for index, names in entries}
