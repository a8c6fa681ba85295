"""The class of the regular languages that have a small deterministic automaton."""

from collections.abc import Iterator
from itertools import islice, product
from math import lcm
from string import ascii_lowercase, digits

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import MAX_CELLS, MAX_COLUMNS, check_size

MAX_AUTOMATA = 300_000
MAX_LENGTH = 5_000
_STATE_NAMES = digits + ascii_lowercase


def build_dfa_class(states: int, alphabet: int = 2, length: int | None = None) -> HypothesisClass:
    """Return the languages of DFAs with at most ``states`` states, on words of up to ``length`` letters.

    Rows come in order of their least number of states, which is their coordinate. A row's name spells its
    minimal DFA: ``10n-11y`` starts in state 0, which goes to 1 on a and to 0 on b and rejects, and state 1
    loops and accepts. A column's coordinate is the length of its word. By default ``length`` is the
    least such that no longer word gives a new column. Where that table is past the limits, as for three
    states over two letters, it is ``2 * states - 2``, at which all the languages differ.

    >>> languages = build_dfa_class(2)
    >>> languages.title, languages.shape
    ('dfa:states=2,alphabet=2,length=5', (26, 63))
    >>> build_dfa_class(2, length=2)["10n-11y"]
    {'ε': 'no', 'a': 'yes', 'b': 'no', 'aa': 'yes', 'ab': 'yes', 'ba': 'yes', 'bb': 'no'}
    """
    check_range("dfa", "states", states, 1, len(_STATE_NAMES))
    check_range("dfa", "alphabet", alphabet, 1, len(ascii_lowercase))
    check_range("dfa", "length", length or 0, 0, MAX_LENGTH)
    automata = _MinimalAutomata(states, alphabet)
    note = ""
    if length is None and (length := _find_saturation_length(automata)) is None:
        length = automata.distinguishing_length
        note = "all languages differ at this length, but longer words give new columns and other values"
    check_size(len(automata.sizes), _count_words(alphabet, length))
    words = list_words(alphabet, length)
    return HypothesisClass.from_codes(
        automata.compute_acceptance(length),
        automata.iter_names(),
        [word or "ε" for word in words],
        row_coordinates=automata.sizes[:, None],
        column_coordinates=np.array([[len(word)] for word in words]),
        domain="words",
        title=f"dfa:states={states},alphabet={alphabet},length={length}",
        provenance=note,
    )


class _MinimalAutomata:
    """The minimal DFA of each language, smallest first: a transition table and a mask of accepting states."""

    def __init__(self, states: int, alphabet: int) -> None:
        by_size = {size: _enumerate_transition_tables(size, alphabet) for size in range(states, 0, -1)}
        sizes = range(1, states + 1)
        self.tables = np.concatenate(
            [np.pad(by_size[size], [(0, 0), (0, states - size), (0, 0)]) for size in sizes]
        )
        table_sizes = np.repeat(sizes, [len(by_size[size]) for size in sizes])
        self.table_indices = np.repeat(np.arange(len(self.tables)), 2**table_sizes)
        self.masks = np.concatenate([np.tile(np.arange(2**size), len(by_size[size])) for size in sizes])
        # Two DFAs of that size that differ at all differ on a word this short (Moore, 1956).
        self.distinguishing_length = 2 * states - 2
        packed = np.packbits(self.compute_acceptance(self.distinguishing_length), axis=1)
        first = np.sort(np.unique(np.ascontiguousarray(packed).view(f"V{packed.shape[1]}"), True)[1])
        self.table_indices = self.table_indices[first]
        self.masks = self.masks[first]
        self.sizes = table_sizes[self.table_indices]

    def compute_acceptance(self, length: int) -> np.ndarray:
        """Return whether each automaton accepts each word, shortest first."""
        table_indices = np.arange(len(self.tables))[:, None]
        layers = [np.zeros_like(table_indices, np.int8)]
        for _ in range(length):
            layers.append(self.tables[table_indices, layers[-1]].reshape(len(table_indices), -1))
        return (self.masks.astype(np.int16)[:, None] >> np.hstack(layers)[self.table_indices]) & 1

    def iter_names(self) -> Iterator[str]:
        transitions = [
            ["".join(_STATE_NAMES[to] for to in row) for row in table] for table in self.tables.tolist()
        ]
        for table, mask, size in np.column_stack([self.table_indices, self.masks, self.sizes]).tolist():
            yield "-".join(
                row + "ny"[mask >> state & 1] for state, row in enumerate(islice(transitions[table], size))
            )


def _enumerate_transition_tables(states: int, alphabet: int) -> np.ndarray:
    """Return each table whose states are all reachable, once: states are numbered in breadth-first order."""
    tables = np.zeros((1, 1), np.int8)  # a leading 0 stands for the start
    for cell in range(states * alphabet):
        if len(tables) << states > MAX_AUTOMATA:
            break
        tables = np.column_stack([np.repeat(tables, states, axis=0), np.tile(np.arange(states), len(tables))])
        highest = tables.max(axis=1)
        in_order = tables[:, -1] <= tables[:, :-1].max(axis=1) + 1
        tables = tables[in_order & (highest >= min((cell + 1) // alphabet, states - 1))]
    if len(tables) << states > MAX_AUTOMATA:
        raise InputError(
            f"The limit is {MAX_AUTOMATA:,} automata, and dfa with states={states} and alphabet={alphabet} "
            "has more. Take fewer states or letters."
        )
    return tables[:, 1:].astype(np.int8).reshape(-1, states, alphabet)


def _find_saturation_length(automata: _MinimalAutomata) -> int | None:
    """Return the length past which every word has the column of a shorter one, if it is within the limits."""
    _, states, alphabet = automata.tables.shape
    max_word_count = min(MAX_COLUMNS, MAX_CELLS // len(automata.sizes))
    # The tables count each letter up to states - 1 and then modulo every period, so these lengths are new.
    min_length = alphabet * (states - 2 + lcm(*range(1, states + 1)))
    for length in _iter_lengths_with_new_columns(automata.tables):
        required_length = max(length, min_length)
        if required_length > MAX_LENGTH or _count_words(alphabet, required_length) > max_word_count:
            return None
    return length


def _iter_lengths_with_new_columns(tables: np.ndarray) -> Iterator[int]:
    """Yield each length at which some word has a column that no shorter word has.

    Any one state may be the accepting one, so two words share a column only if they lead to the same
    state in every table, and then so do their extensions. The first length with nothing new is thus final.
    """
    count, states, _ = tables.shape
    first_state = np.arange(count) * states
    by_letter = tables.reshape(count * states, -1).T.copy()
    frontier = np.zeros((1, count), np.int8)
    seen = {frontier.tobytes()}
    length = 0
    yield length
    while len(frontier):
        next_frontier: set[bytes] = set()
        for batch in np.array_split(frontier, len(frontier) // 256 + 1):
            columns = by_letter.take(batch + first_state, axis=1).reshape(-1, count)
            new_columns = set(columns.view(f"V{count}").ravel().tolist()) - seen
            if new_columns and not next_frontier:  # at once, as the caller may refuse this length
                yield (length := length + 1)
            next_frontier |= new_columns
        seen |= next_frontier
        frontier = np.frombuffer(b"".join(next_frontier), np.int8).reshape(-1, count)


def list_words(alphabet: int, length: int) -> list[str]:
    """Return the words of up to ``length`` letters, in shortlex order."""
    letters = ascii_lowercase[:alphabet]
    return ["".join(word) for size in range(length + 1) for word in product(letters, repeat=size)]


def _count_words(alphabet: int, length: int) -> int:
    return length + 1 if alphabet == 1 else (alphabet ** (length + 1) - 1) // (alphabet - 1)


def check_range(class_name: str, parameter: str, value: int, minimum: int, maximum: int) -> None:
    if not minimum <= value <= maximum:
        raise InputError(f"{class_name} takes {parameter} from {minimum} to {maximum:,}, not {value}.")
