"""The states that the symbols of a character matrix stand for, shared by NEXUS, TNT, FASTA and PHYLIP.

The ambiguity codes are those of the IUPAC-IUB recommendations for nucleotides and amino acids.
"""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

import numpy as np

from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid, Schema, StringPool

#: The possible states of a cell. An unknown cell has none.
type States = tuple[str, ...]
#: The states of each symbol, by its upper case.
type Alphabet = Mapping[str, States]

GAP = "-"
_NUCLEOTIDE_CODES = {
    "U": "T",
    "R": "AG",
    "Y": "CT",
    "S": "CG",
    "W": "AT",
    "K": "GT",
    "M": "AC",
    "B": "CGT",
    "D": "AGT",
    "H": "ACT",
    "V": "ACG",
    "N": "",
    "X": "",
}
DNA: Alphabet = {base: (base,) for base in "ACGT"} | {
    code: tuple(bases) for code, bases in _NUCLEOTIDE_CODES.items()
}
RNA: Alphabet = {code: tuple("".join(bases).replace("T", "U")) for code, bases in DNA.items()}
PROTEIN: Alphabet = {residue: (residue,) for residue in ascii_uppercase + "*"} | {
    "B": ("D", "N"),
    "Z": ("E", "Q"),
    "J": ("I", "L"),
    "X": (),
}
#: The share of A, C, G, T, U and N above which another letter is a typing error, not an amino acid.
_MIN_BASE_FRACTION = 0.75


def detect_alphabet(symbol_counts: Mapping[str, int]) -> Alphabet | None:
    """Return the alphabet of sequences with these upper-case symbols, or None for discrete characters."""
    letter_count = sum(symbol_counts.get(letter, 0) for letter in ascii_uppercase if letter != "X")
    digit_count = sum(symbol_counts.get(digit, 0) for digit in "0123456789")
    if digit_count > letter_count:
        return None
    base_count = sum(symbol_counts.get(base, 0) for base in "ACGTUN")
    has_residues = any(symbol_counts.get(symbol) for symbol in PROTEIN.keys() - DNA.keys())
    if has_residues and base_count < _MIN_BASE_FRACTION * letter_count:
        return PROTEIN
    return RNA if symbol_counts.get("U") and not symbol_counts.get("T") else DNA


def get_gap_states(options: ReadOptions) -> States:
    """A gap is unknown, unless ``options.value`` lists it."""
    return (GAP,) if GAP in options.declared_values else ()


def record_gap_rule(options: ReadOptions) -> None:
    note = "a gap is a state" if get_gap_states(options) else "gaps are unknown"
    if note not in options.notes:
        options.notes.append(note)


class StateEncoder:
    """Assigns a cell code to each set of states, and builds the grid of those codes."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._pool = StringPool()
        self._cell_sets: dict[str, frozenset[str]] = {}

    def encode_states(self, states: States, *, is_sequence: bool) -> int:
        """``is_sequence`` keeps a letter such as T or N from being read as yes or no."""
        if not states or self._options.declared_markers.intersection(states):
            return self._pool["?"]
        code = self._pool[" or ".join(states)]
        if is_sequence or len(states) > 1:
            self._cell_sets[self._pool.texts[code]] = frozenset(states)
        return code

    def build_grid(self, cells: np.ndarray, headings: Sequence[str], names: Sequence[str] | None) -> Grid:
        return Grid(
            cells=cells,
            texts=self._pool.texts,
            headings=headings,
            names=names,
            schema=Schema.LITERAL,
            cell_sets=self._cell_sets,
        )
