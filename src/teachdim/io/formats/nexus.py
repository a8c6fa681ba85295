"""NEXUS character matrices.

Reference: Maddison, Swofford and Maddison, "NEXUS: an extensible file format for systematic information",
Systematic Biology 46 (1997).
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.io.files import SourceFile, check_allocation
from teachdim.io.formats.character_matrix import (
    QUOTED_WORD,
    Character,
    Matrix,
    MatrixFormat,
    build_included_grid,
    encode_rows,
    expand_symbols,
    get_name_key,
    join_matrices,
    parse_rows,
    unquote_word,
)
from teachdim.io.formats.character_states import DNA, PROTEIN, RNA, Alphabet, StateEncoder
from teachdim.io.formats.row_labels import attach_species
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid

_START = re.compile(r"\s*#NEXUS", re.I)
#: A quote opens only at the start of a word, so that an apostrophe in a note does not swallow commands.
_DELIMITER = re.compile(rf"(?=['\[;])(?:(?<![^\s=,/;(\]]){QUOTED_WORD}|[\[;])")
_BRACKET = re.compile(r"[\[\]]")
_WORD = re.compile(rf"""{QUOTED_WORD}|"[^"\n]*"(?![^\s,/])|[,/]|[^\s,/]+""")
_SETTING = re.compile(rf"""(\w+)(?:\s*=\s*("[^"]*"|{QUOTED_WORD}|\w*\s*\([^)]*\)|\S+))?""")
_EQUATE = re.compile(r"(\S)\s*=\s*(\([^)]*\)|\{[^}]*\}|\S)")
_RANGE = re.compile(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}|\.)(?:\s*\\\s*([1-9][0-9]{0,8}))?)?")
_SET_DEFINITION = re.compile(rf"\s*(\*?)\s*({QUOTED_WORD}|[^\s(=]*)\s*(?:\((.*?)\))?\s*=(.*)", re.S)
_SET_MEMBER = re.compile(rf"{QUOTED_WORD}|[^\s,\\-]+")
_ALPHABETS: dict[str, Alphabet | None] = {
    "STANDARD": None,
    "RESTRICTION": None,
    "DNA": DNA,
    "NUCLEOTIDE": DNA,
    "RNA": RNA,
    "PROTEIN": PROTEIN,
}
_LABEL_COMMANDS = ("CHARLABELS", "STATELABELS", "CHARSTATELABELS")


class _Command(NamedTuple):
    arguments: str
    line_number: int  # where `arguments` starts


@dataclass
class _Block:
    name: str
    commands: dict[str, _Command] = field(default_factory=dict)
    #: The command and the `_SET_DEFINITION` of each CHARSET and EXSET. A matrix gets those that refer to it.
    set_definitions: list[tuple[str, re.Match[str]]] = field(default_factory=list)

    def get_arguments(self, command: str) -> str:
        return self.commands[command].arguments if command in self.commands else ""

    def parse_settings(self, command: str) -> dict[str, str]:
        return _parse_settings(self.get_arguments(command))

    def parse_words(self, command: str) -> list[str]:
        return [unquote_word(word) for word in _WORD.findall(self.get_arguments(command)) if word != ","]


def _parse_settings(text: str) -> dict[str, str]:
    return {key.upper(): value for key, value in _SETTING.findall(text)}


def is_nexus(source: SourceFile) -> bool:
    return bool(_START.match(source.text))


def read_nexus(source: SourceFile, options: ReadOptions) -> Grid:
    """Read all matrices side by side, with states by name. A polymorphic or uncertain cell is a set."""
    blocks = list(_iter_blocks(source.text))
    taxa_blocks = [block for block in blocks if block.name == "TAXA"]
    encoder = StateEncoder(options)
    matrix_blocks = _list_matrix_blocks(blocks)
    linked_taxa = [_find_taxa(block, taxa_blocks) for block in matrix_blocks]
    if len({tuple(taxa) for taxa in linked_taxa}) > 1:
        raise InputError("The NEXUS matrices describe different TAXA blocks. Save each in its own file.")
    matrices = [_read_matrix(block, linked_taxa[0], encoder, options) for block in matrix_blocks]
    if len(matrices) > 1:
        options.notes.append(f"joined {len(matrices)} matrices")
    matrix = join_matrices(matrices, encoder)
    is_included = np.concatenate(list(map(_find_included_characters, matrix_blocks, matrices)))
    return attach_species(build_included_grid(matrix, is_included, encoder, options), options)


def _iter_commands(text: str) -> Iterator[tuple[str, _Command]]:
    """Yield each command's name and arguments. A comment is replaced by its line feeds."""
    check_allocation(2 * len(text))
    start = _START.match(text)
    offset = start.end() if start else 0
    line_number = text.count("\n", 0, offset) + 1
    pieces = []
    while delimiter := _DELIMITER.search(text, offset):
        pieces.append(text[offset : delimiter.start()])
        offset = delimiter.end()
        if delimiter[0] == "[":
            offset = _find_comment_end(text, delimiter.start())
            pieces.append(" " + "\n" * text.count("\n", delimiter.start(), offset))
        elif delimiter[0] != ";":
            pieces.append(delimiter[0])
        else:
            command = "".join(pieces)
            pieces = []
            if name := re.match(r"\s*(\w+)", command):
                yield name[1].upper(), _Command(command[name.end() :], line_number + name[0].count("\n"))
            line_number += command.count("\n")
    if re.match(r"\s*MATRIX\b", "".join(pieces) + text[offset:], re.I):
        raise InputError("The NEXUS MATRIX does not end with a semicolon.")


def _find_comment_end(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    raise InputError(f"Line {text.count('\n', 0, start) + 1} has a comment that is never closed.")


def _iter_blocks(text: str) -> Iterator[_Block]:
    block = _Block(name="")
    for name, command in _iter_commands(text):
        if name in ("BEGIN", "END", "ENDBLOCK"):
            yield block
            block = _Block(name=command.arguments.strip().upper())
        elif name == "MATRIX" and (name in block.commands or not block.name):
            raise InputError(f"The MATRIX on line {command.line_number} is not in a block of its own.")
        elif name in ("CHARSET", "EXSET") and (definition := _SET_DEFINITION.match(command.arguments)):
            block.set_definitions.append((name, definition))
        else:
            block.commands[name] = command
    yield block


def _list_matrix_blocks(blocks: list[_Block]) -> list[_Block]:
    """Return the blocks with a matrix. A block with only labels describes the preceding matrix."""
    matrix_blocks: list[_Block] = []
    for block in blocks:
        if block.name not in ("DATA", "CHARACTERS"):
            for command, definition in block.set_definitions if matrix_blocks else ():
                settings = block.parse_settings("LINK") | _parse_settings(definition[3] or "")
                linked = _find_linked_block(settings.get("CHARACTERS", ""), matrix_blocks)
                linked.set_definitions.append((command, definition))
            continue
        if "MATRIX" in block.commands:
            matrix_blocks.append(block)
        elif matrix_blocks:
            for name in block.commands.keys() & _LABEL_COMMANDS:
                matrix_blocks[-1].commands.setdefault(name, block.commands[name])
    if not matrix_blocks:
        raise InputError("The NEXUS file has no DATA or CHARACTERS block with a matrix.")
    return matrix_blocks


def _find_linked_block(title: str, blocks: list[_Block]) -> _Block:
    """Return the last of ``blocks`` that has this TITLE, or else the last one."""
    key = get_name_key(unquote_word(title))
    linked = [block for block in blocks if key and get_name_key("".join(block.parse_words("TITLE"))) == key]
    return (linked or blocks)[-1]


def _find_taxa(block: _Block, taxa_blocks: list[_Block]) -> list[str]:
    title = block.parse_settings("LINK").get("TAXA", "")
    return _find_linked_block(title, taxa_blocks).parse_words("TAXLABELS") if taxa_blocks else []


def _read_matrix(block: _Block, taxa: list[str], encoder: StateEncoder, options: ReadOptions) -> Matrix:
    text, line_number = block.commands["MATRIX"]
    taxa = block.parse_words("TAXLABELS") or taxa
    taxon_count = _parse_dimension(block, "NTAX")
    character_count = _parse_dimension(block, "NCHAR")
    if character_count is None:
        raise InputError(f"The NEXUS matrix on line {line_number} needs DIMENSIONS with NCHAR.")
    settings = block.parse_settings("FORMAT")
    matrix_format = _parse_format(settings)
    alphabets = _parse_data_type(settings.get("DATATYPE", "STANDARD"), character_count)
    headings, state_labels = _parse_labels(block, character_count)
    if matrix_format.is_transposed or not matrix_format.has_row_names:
        taxon_count = taxon_count or len(taxa)
        if not taxon_count:
            raise InputError(f"The NEXUS matrix on line {line_number} needs DIMENSIONS with NTAX.")

    if matrix_format.is_transposed:
        rows = parse_rows(text, line_number, (character_count, taxon_count or 0), matrix_format)
        headings = [heading or row.name for heading, row in zip(headings, rows, strict=True)]
        names = [""] * len(rows[0].cells)
    else:
        rows = parse_rows(text, line_number, (taxon_count, character_count), matrix_format)
        names = [row.name for row in rows]
    if not any(names) and len(taxa) == len(names):
        names = taxa
    characters = list(map(Character, alphabets, state_labels))
    cells = encode_rows(rows, characters, matrix_format, encoder, options)
    return Matrix(cells=cells, taxa=names, headings=headings)


def _find_included_characters(block: _Block, matrix: Matrix) -> np.ndarray:
    is_included = np.ones(len(matrix.headings), bool)
    is_included[_parse_character_set(block.get_arguments("ELIMINATE"), len(is_included))] = False
    is_included[_parse_default_exclusions(block, matrix.headings)] = False
    return is_included


def _parse_default_exclusions(block: _Block, headings: list[str]) -> list[int]:
    """Return the 0-based indices in the last ``EXSET *``, which may name characters and character sets."""
    defaults = [each for command, each in block.set_definitions if command == "EXSET" and each[1]]
    if not defaults:
        return []
    numbers_by_name = {get_name_key(name): str(number) for number, name in enumerate(headings, 1) if name}

    def replace_name(word: re.Match[str]) -> str:
        return (
            word[0]
            if word[0].isdecimal()
            else numbers_by_name.get(get_name_key(unquote_word(word[0])), word[0])
        )

    def parse_definition(definition: re.Match[str]) -> list[int]:
        text = _SET_MEMBER.sub(replace_name, definition[4])
        if "VECTOR" in _parse_settings(definition[3] or ""):
            flags = "".join(text.split())
            text = " ".join(str(number) for number, flag in enumerate(flags, 1) if flag != "0")
        return _parse_character_set(text, len(headings))

    for command, definition in block.set_definitions:
        if command == "CHARSET":
            with suppress(InputError):  # an error only if the EXSET names this set
                numbers = " ".join(str(index + 1) for index in parse_definition(definition))
                numbers_by_name[get_name_key(unquote_word(definition[2]))] = numbers
    return parse_definition(defaults[-1])


def _parse_dimension(block: _Block, key: str) -> int | None:
    value = block.parse_settings("DIMENSIONS").get(key)
    if value is None:
        return None
    if not re.fullmatch("[0-9]{1,18}", value) or not 0 < int(value) <= len(block.get_arguments("MATRIX")):
        raise InputError(f"DIMENSIONS has {key}={value[:20]}, which does not fit the NEXUS matrix.")
    return int(value)


def _parse_format(settings: dict[str, str]) -> MatrixFormat:
    def is_enabled(key: str) -> bool:
        return key in settings and settings[key].upper() != "NO"

    for key, supported in (("ITEMS", "STATES"), ("STATESFORMAT", "STATESPRESENT")):
        if settings.get(key, supported).strip("() ").upper() != supported:
            raise InputError(f"NEXUS matrices with {key}={settings[key]} are not supported.")
    values = {key: unquote_word(value) for key, value in settings.items()}
    return MatrixFormat(
        symbols=expand_symbols(values.get("SYMBOLS", "")),
        missing=values.get("MISSING", "?"),
        gap=values.get("GAP", "-"),
        match_symbol=values.get("MATCHCHAR", ""),
        equates=dict(_EQUATE.findall(values.get("EQUATE", ""))),
        respects_case=is_enabled("RESPECTCASE"),
        has_tokens=is_enabled("TOKENS"),
        has_row_names="NOLABELS" not in settings and values.get("LABELS", "").upper() != "NO",
        is_interleaved=is_enabled("INTERLEAVE"),
        is_transposed=is_enabled("TRANSPOSE"),
    )


def _parse_data_type(text: str, character_count: int) -> list[Alphabet | None]:
    """Return each character's alphabet. MrBayes writes several as ``MIXED(STANDARD:1-9,DNA:10-40)``."""
    data_type = unquote_word(text).upper()
    ranges = re.findall(r"([A-Z]+)\s*:([^A-Z)]*)", data_type) if data_type.startswith("MIXED") else []
    alphabets: list[Alphabet | None] = [None] * character_count
    for name, character_set in ranges or [(data_type, "ALL")]:
        if name not in _ALPHABETS:
            raise InputError(f"NEXUS matrices with DATATYPE={name[:20]} are not supported.")
        for index in _parse_character_set(character_set, character_count):
            alphabets[index] = _ALPHABETS[name]
    return alphabets


def _parse_character_set(text: str, character_count: int) -> list[int]:
    r"""Return the 0-based indices in a set such as ``2 5-9 10-.\3``."""
    if text.strip().upper() == "ALL":
        return list(range(character_count))
    error = InputError(
        f"{format_quoted(text.strip())} is not a set of characters from 1 to {character_count}."
    )
    if _RANGE.sub("", text).replace(",", "").strip():
        raise error
    indices: set[int] = set()
    for first, last, step in _RANGE.findall(text):
        end = character_count if last == "." else int(last or first)
        if not 1 <= int(first) <= end <= character_count:
            raise error
        indices.update(range(int(first) - 1, end, int(step or 1)))
    return sorted(indices)


def _parse_labels(block: _Block, character_count: int) -> tuple[list[str], list[tuple[str, ...]]]:
    """Return each character's name and the names of its states."""
    headings = (block.parse_words("CHARLABELS") + [""] * character_count)[:character_count]
    entries = _split_entries(block.get_arguments("CHARLABELS"))
    if len(entries) > 1 and all(
        len(entry) == 2 and entry[0].isdecimal() for entry in entries
    ):  # 1 leg, 4 eye
        heading_by_number = {entry[0]: entry[1] for entry in entries}
        headings = [
            unquote_word(heading_by_number.get(str(index + 1), "")) for index in range(character_count)
        ]
    state_labels: list[tuple[str, ...]] = [()] * character_count
    for command in ("STATELABELS", "CHARSTATELABELS"):
        for number, *words in _split_entries(block.get_arguments(command)):
            if not re.fullmatch("[0-9]{1,9}", number) or not 1 <= int(number) <= character_count:
                raise InputError(
                    f"{command} on line {block.commands[command].line_number} has {format_quoted(number)} "
                    f"where a character number from 1 to {character_count} belongs."
                )
            if command == "CHARSTATELABELS":
                slash_index = words.index("/") if "/" in words else len(words)
                headings[int(number) - 1] = " ".join(map(unquote_word, words[:slash_index]))
                words = words[slash_index + 1 :]
            state_labels[int(number) - 1] = tuple(map(unquote_word, words))
    return ["" if heading == "_" else heading for heading in headings], state_labels


def _split_entries(text: str) -> list[list[str]]:
    """Return the words between commas."""
    entries: list[list[str]] = [[]]
    for word in _WORD.findall(text):
        if word == ",":
            entries.append([])
        else:
            entries[-1].append(word)
    return [entry for entry in entries if entry]
