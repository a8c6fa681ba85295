import re
from functools import reduce
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachdim.automata import parse_regex
from teachdim.core.errors import InputError

ATOMS = st.sampled_from(["a", "b", "", ".", "[^a]", "[a-b]", r"\d", "[]a]", r"\x61", "{"])
TEMPLATES = [
    "{}{}",
    "{}|{}",
    "({})*{}",
    "(?:{})+?{}",
    "({})?{}",
    "({}){{2}}{}",
    "({}){{,2}}{}",
    "({}){{2,}}{}",
]
PATTERNS = st.recursive(
    ATOMS, lambda inner: st.builds(str.format, st.sampled_from(TEMPLATES), inner, inner), max_leaves=4
)


@given(PATTERNS)
def test_dfa_agrees_with_python(pattern):
    machine = parse_regex(pattern, "1ab")
    for length in range(5):
        for word in product(range(3), repeat=length):
            state = reduce(lambda state, letter: machine.successors[state][letter], word, 0)
            assert machine.outputs[state] == bool(re.fullmatch(pattern, "".join(machine.decode_word(word))))


def test_default_alphabet_is_the_named_characters():
    assert parse_regex(r"^[x-z]{2,3}(?P<end> |\.é)$").inputs == (" ", ".", "x", "y", "z", "é")


@pytest.mark.parametrize(
    ("pattern", "alphabet", "message"),
    [
        ("a(", None, "not a valid regular expression"),
        ("[[:alpha:]]", None, "not a valid regular expression"),
        (r"(a)\1", None, "unsupported syntax"),
        ("(?=a)a", None, "unsupported syntax"),
        ("a*+", None, "unsupported syntax"),
        ("a^b", None, "unsupported syntax"),
        ("a.", None, "Set alphabet"),
        (r"[\w-]", None, "Set alphabet"),
        ("", None, "alphabet must be"),
        ("a", ["ab"], "single characters"),
        ("(a|b)*a(a|b){30}", None, "too large"),
        (1, None, "regex must be a string"),
    ],
)
def test_errors_name_the_cause(pattern, alphabet, message):
    with pytest.raises(InputError, match=message):
        parse_regex(pattern, alphabet)


def test_repetition_count_past_the_integer_conversion_limit_is_refused():
    with pytest.raises(InputError, match="not a valid regular expression"):
        parse_regex("a{" + "9" * 5000 + "}")
