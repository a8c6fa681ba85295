"""The classes of the languages of small nondeterministic automata and context-free grammars, over a and b."""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import check_size
from teachdim.io.dfa import check_range, list_words

MAX_NFA_STATES = 3
MAX_NONTERMINALS = 2
MAX_LENGTH = 14
_LETTERS = "ab"
_NONTERMINALS = "SA"
_CELLS_PER_BATCH = 2**22

#: Maps the packed row of each language to the name and size of its first description.
type _Languages = dict[bytes, tuple[str, int]]


def build_nfa_class(states: int, length: int) -> HypothesisClass:
    """Return the languages of NFAs with at most ``states`` states, on words of up to ``length`` letters.

    Rows are sorted by their least number of states, which is their coordinate, and then of transitions.
    ``01/0n-/y`` starts in state 0, which goes to 0 or 1 on a and to 0 on b, and state 1 only accepts.

    >>> build_nfa_class(1, 2).names
    ('/n', '/y', '0/y', '/0y', '0/0y')
    """
    check_range("nfa", "states", states, 1, MAX_NFA_STATES)
    check_range("nfa", "length", length, 0, MAX_LENGTH)
    words = list_words(len(_LETTERS), length)
    languages: _Languages = {}
    for size in range(1, states + 1):
        tables = _enumerate_nfa_tables(size)
        batch_size = _CELLS_PER_BATCH // len(words)
        for batch in np.split(tables, range(batch_size, len(tables), batch_size)):
            for index, row in enumerate(_compute_nfa_rows(batch, length)):
                if row not in languages:
                    table_index, accepting = divmod(index, 2**size)
                    languages[row] = (_format_nfa(batch[table_index].tolist(), accepting), size)
            check_size(len(languages), len(words))
    return _build_language_class(languages, words, f"nfa:states={states},length={length}")


def build_cfg_class(nonterminals: int, length: int) -> HypothesisClass:
    """Return the languages of grammars in Chomsky normal form, on words of 1 to ``length`` letters.

    Rows are sorted by their least number of nonterminals, which is their coordinate, and then of rules.
    ``S=a/SA-A=b`` has the rules S → a, S → SA and A → b.

    >>> build_cfg_class(1, 2).names
    ('none', 'S=a', 'S=b', 'S=a/b', 'S=a/SS', 'S=b/SS', 'S=a/b/SS')
    """
    check_range("cfg", "nonterminals", nonterminals, 1, MAX_NONTERMINALS)
    check_range("cfg", "length", length, 1, MAX_LENGTH)
    languages: _Languages = {}
    for size in range(1, nonterminals + 1):
        bodies = [*_LETTERS, *map("".join, product(_NONTERMINALS[:size], repeat=2))]
        grammars = _enumerate_subsets(size * len(bodies)).reshape(-1, size, len(bodies))
        for grammar, row in zip(grammars, _compute_cfg_rows(grammars, length), strict=True):
            if row not in languages:
                languages[row] = (_format_grammar(grammar, bodies), size)
    words = list_words(len(_LETTERS), length)[1:]
    return _build_language_class(languages, words, f"cfg:nonterminals={nonterminals},length={length}")


def _build_language_class(languages: _Languages, words: list[str], title: str) -> HypothesisClass:
    packed = np.frombuffer(b"".join(languages), np.uint8).reshape(len(languages), -1)
    return HypothesisClass.from_codes(
        np.unpackbits(packed, axis=1, count=len(words)).view(bool),
        [name for name, _ in languages.values()],
        [word or "ε" for word in words],
        row_coordinates=np.array([[size] for _, size in languages.values()]),
        column_coordinates=np.array([[len(word)] for word in words]),
        domain="words",
        title=title,
    )


def _enumerate_subsets(item_count: int) -> np.ndarray:
    """Return the subsets of ``item_count`` items as boolean rows, in ascending order of size."""
    masks = np.arange(2**item_count, dtype=np.int32)
    masks = masks[np.argsort(np.bitwise_count(masks), kind="stable")]
    return np.column_stack([masks >> item & 1 == 1 for item in range(item_count)])


def _enumerate_nfa_tables(states: int) -> np.ndarray:
    """Return ``[table, state, letter]``, a mask of successors, up to renumbering the non-initial states."""
    edges = _enumerate_subsets(states * len(_LETTERS) * states).reshape(-1, states, len(_LETTERS), states)
    keys = []
    for others in permutations(range(1, states)):
        order = [0, *others]
        renumbered = edges[:, order][..., order].reshape(len(edges), -1)
        keys.append(renumbered @ (1 << np.arange(renumbered.shape[1], dtype=np.int32)))
    canonical = edges[keys[0] == np.min(keys, axis=0)]
    return np.packbits(canonical, axis=-1, bitorder="little")[..., 0]


def _compute_nfa_rows(tables: np.ndarray, length: int) -> list[bytes]:
    """Return the packed row of each table with each mask of accepting states, by the subset construction."""
    table_count, states, _ = tables.shape
    subset_successors = _compute_subset_unions(tables).reshape(-1, len(_LETTERS))
    offsets = np.arange(table_count)[:, None] << states
    layers = [np.ones((table_count, 1), np.uint8)]
    for _ in range(length):
        layers.append(subset_successors.take(offsets + layers[-1], axis=0).reshape(table_count, -1))
    reached = np.hstack(layers)
    by_state = np.stack([np.packbits(reached & (1 << state), axis=1) for state in range(states)], axis=1)
    return _split_rows(_compute_subset_unions(by_state))


def _compute_subset_unions(masks: np.ndarray) -> np.ndarray:
    """Return ``[table, subset, :]``, the bitwise union of ``masks[table, state, :]`` over each subset."""
    unions = np.zeros_like(masks[:, :1])
    for state in range(masks.shape[1]):
        unions = np.concatenate([unions, unions | masks[:, state, None]], axis=1)
    return unions


def _compute_cfg_rows(grammars: np.ndarray, length: int) -> list[bytes]:
    """Return the packed row of each of ``grammars[grammar, head, body]``, by CYK on all words at once."""
    grammar_count, size, _ = grammars.shape
    rules = np.packbits(grammars.transpose(1, 2, 0), axis=-1)  # the last axis has a bit per grammar
    derived = {1: rules[:, : len(_LETTERS)]}  # for each word length: [head, word, grammar]
    for total in range(2, length + 1):
        derived[total] = np.zeros((size, len(_LETTERS) ** total, rules.shape[-1]), np.uint8)
        for body, (left, right) in enumerate(product(range(size), repeat=2), len(_LETTERS)):
            for split in range(1, total):
                joined = derived[split][left, :, None] & derived[total - split][right]
                derived[total] |= rules[:, body, None] & joined.reshape(-1, rules.shape[-1])
    accepted = np.unpackbits(np.vstack([layer[0] for layer in derived.values()]), axis=1, count=grammar_count)
    return _split_rows(np.packbits(accepted.T, axis=1))


def _split_rows(packed: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(packed).view(f"V{packed.shape[-1]}").ravel().tolist()


def _format_nfa(table: list[list[int]], accepting: int) -> str:
    def iter_states() -> Iterator[str]:
        for state, masks in enumerate(table):
            successors = ["".join(str(to) for to in range(len(table)) if mask >> to & 1) for mask in masks]
            yield "/".join(successors) + "ny"[accepting >> state & 1]

    return "-".join(iter_states())


def _format_grammar(grammar: np.ndarray, bodies: list[str]) -> str:
    rules = [
        f"{head}={'/'.join(bodies[body] for body in np.flatnonzero(row))}"
        for head, row in zip(_NONTERMINALS, grammar, strict=False)
        if row.any()
    ]
    return "-".join(rules) or "none"
