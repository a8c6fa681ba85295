"""The classes of NFAs and grammars, against interpreters of their row names."""

from functools import cache

import pytest

import teachdim as td


def run_nfa(name, word):
    states = name.split("-")
    reached = {"0"}
    for letter in word:
        reached = {to for state in reached for to in states[int(state)][:-1].split("/")["ab".index(letter)]}
    return any(states[int(state)].endswith("y") for state in reached)


@cache
def can_derive(name, word, head="S"):
    rules = {} if name == "none" else dict(rule.split("=") for rule in name.split("-"))
    return any(
        body == word
        or (
            len(body) == 2
            and any(
                can_derive(name, word[:split], body[0]) and can_derive(name, word[split:], body[1])
                for split in range(1, len(word))
            )
        )
        for body in rules.get(head, "?").split("/")
    )


@pytest.mark.parametrize(
    ("source", "row_count", "accepts"),
    [
        ("nfa:states=1,length=3", 5, run_nfa),
        ("nfa:states=2,length=4", 211, run_nfa),
        ("nfa:states=2,length=6", 213, run_nfa),
        ("cfg:nonterminals=2,length=4", 252, can_derive),
        ("cfg:nonterminals=2,length=5", 273, can_derive),
    ],
)
def test_each_row_is_the_language_of_its_name(source, row_count, accepts):
    languages = td.load(source)
    assert len(languages) == row_count
    for name in languages.names:
        expected = {word: "yes" if accepts(name, word.strip("ε")) else "no" for word in languages.instances}
        assert languages[name] == expected


@pytest.mark.parametrize(
    ("source", "expected"), [("nfa:states=2,length=4", [7, 3, 6]), ("cfg:nonterminals=2,length=4", [8, 3, 5])]
)
def test_reference_dimensions(source, expected):
    solvers = [td.teaching_dimension, td.recursive_teaching_dimension, td.vc_dimension]
    assert [solve(source).value for solve in solvers] == expected


@pytest.mark.parametrize("parameter", ["nfa:states", "cfg:nonterminals"])
def test_smaller_descriptions_come_first(parameter):
    smaller = td.load(f"{parameter}=1,length=4")
    languages = td.load(f"{parameter}=2,length=4")
    assert languages.names[: len(smaller)] == smaller.names
    assert languages.row_coordinates[:, 0].tolist() == [1] * len(smaller) + [2] * (
        len(languages) - len(smaller)
    )


@pytest.mark.parametrize(
    "source",
    [
        "nfa:states=4,length=2",
        "nfa:states=2,length=99",
        "cfg:nonterminals=3,length=2",
        "cfg:nonterminals=2,length=0",
    ],
)
def test_parameters_past_the_limits_are_refused(source):
    with pytest.raises(td.InputError, match=r"takes \w+ from"):
        td.load(source)
