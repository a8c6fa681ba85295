from itertools import product

import pytest

from teachdim.core.errors import InputError
from teachdim.io.dfa import build_dfa_class
from teachdim.io.loader import load


def enumerate_languages(states, alphabet, length):
    """For each pattern over the words, the fewest states of a DFA that shows it."""
    words = [word for size in range(length + 1) for word in product(range(alphabet), repeat=size)]
    fewest = {}
    for size in range(1, states + 1):
        for table in product(range(size), repeat=size * alphabet):
            ends = {(): 0}
            for word in words[1:]:
                ends[word] = table[ends[word[:-1]] * alphabet + word[-1]]
            for accepting in product((0, 1), repeat=size):
                fewest.setdefault(tuple(accepting[ends[word]] for word in words), size)
    return fewest


@pytest.mark.parametrize(
    "size", [(1, 2, 3), (2, 2, 0), (2, 2, 1), (2, 3, 3), (3, 2, 2), (3, 2, 5), (4, 1, 9)]
)
def test_rows_are_the_languages_with_their_fewest_states(size):
    languages = build_dfa_class(*size)
    rows = map(tuple, languages.labels.codes.tolist())
    assert dict(zip(rows, languages.row_coordinates[:, 0], strict=True)) == enumerate_languages(*size)


@pytest.mark.parametrize(("states", "count"), [(1, 2), (2, 26), (3, 1054), (4, 57068)])
def test_each_language_comes_once(states, count):
    languages = build_dfa_class(states, length=2 * states - 2)
    assert (len(languages), languages.merged) == (count, {})


def test_names_encode_the_automata_and_the_words():
    languages = build_dfa_class(3, length=4)
    words = [name.strip("ε") for name in languages.instances]
    assert languages.column_coordinates[:, 0].tolist() == [len(word) for word in words]
    for name, cells in zip(languages.names, languages.labels.codes, strict=True):
        states = name.split("-")
        for word, cell in zip(words, cells, strict=True):
            state = states[0]
            for letter in word:
                state = states[int(state["ab".index(letter)])]
            assert state[-1] == "ny"[cell]


@pytest.mark.parametrize(
    ("states", "alphabet", "length"), [(1, 2, 0), (2, 1, 2), (2, 2, 5), (2, 3, 9), (3, 1, 7), (5, 1, 63)]
)
def test_the_default_length_is_the_last_with_a_new_column(states, alphabet, length):
    longer = build_dfa_class(states, alphabet, length + 2)

    def collect_columns(longest):
        return {
            column.tobytes() for column in longer.labels.codes.T[longer.column_coordinates[:, 0] <= longest]
        }

    assert (
        build_dfa_class(states, alphabet).title == f"dfa:states={states},alphabet={alphabet},length={length}"
    )
    assert collect_columns(length) == collect_columns(length + 2)
    assert collect_columns(length - 1) < collect_columns(length)


@pytest.mark.parametrize(("states", "length", "count"), [(3, 4, 1054), (4, 6, 57068)])
def test_default_length_past_the_limits_distinguishes_all_languages(states, length, count):
    languages = load(f"dfa:states={states}")
    assert (languages.title, len(languages)) == (f"dfa:states={states},alphabet=2,length={length}", count)
    assert "longer words give new columns" in languages.provenance


@pytest.mark.parametrize(
    ("size", "complaint"),
    [
        ((5, 2, 3), "limit is 300,000 automata"),
        ((2, 2, 40), "limit is 5,000,000 columns"),
        ((0,), "states from 1"),
        ((2, 27), "alphabet from 1 to 26"),
        ((2, 2, -1), "length from 0"),
    ],
)
def test_sizes_past_the_limits_are_refused(size, complaint):
    with pytest.raises(InputError, match=complaint):
        build_dfa_class(*size)
