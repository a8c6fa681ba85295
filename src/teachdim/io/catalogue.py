"""The names and parameters of the built-in classes. It imports nothing heavy, since ``--help`` reads it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from teachdim.core.errors import InputError, UnknownNameError

_NON_NEGATIVE_PARAMETERS = ("seed", "empty", "length")
#: The classes in which a named target can be taught without a table.
IMPLICIT_NAMES = ("monomials", "conjunctions", "rectangles", "halfspaces")


class TableRequiredError(InputError):
    """The class has no table, and supports only teaching a named target."""

    @classmethod
    def from_cause(cls, cause: str) -> TableRequiredError:
        return cls(
            f"{cause} This needs the whole table. Without it, `teachdim teach CLASS TARGET` and "
            "teachdim.teach_implicit find the teaching set of a named target."
        )


@dataclass(frozen=True)
class CatalogueEntry:
    description: str
    required: tuple[str, ...] = ()
    optional: Mapping[str, str] = field(default_factory=dict)  # each with the placeholder that help shows


CATALOGUE = {
    "mammals": CatalogueEntry("an example table: 20 mammals and 12 traits"),
    "warmuth": CatalogueEntry("Warmuth's 10 rows over 5 columns, whose rtd exceeds their vcd"),
    "powerset": CatalogueEntry("every yes/no row over N columns", ("n",)),
    "singletons": CatalogueEntry(
        "N rows with one yes each; empty=1 adds the all-no row", ("n",), {"empty": "1"}
    ),
    "thresholds": CatalogueEntry("yes up to a threshold, on the points 1 to N", ("n",)),
    "hyperplanes": CatalogueEntry("yes up to a threshold along one axis of a grid of N^D points", ("n", "d")),
    "monomials": CatalogueEntry("conjunctions of N variables without negation", ("n",)),
    "conjunctions": CatalogueEntry(
        "conjunctions of N variables or their negations; empty=1 adds the contradiction",
        ("n",),
        {"empty": "1"},
    ),
    "halfspaces": CatalogueEntry("linear threshold functions of N yes/no variables", ("n",)),
    "rectangles": CatalogueEntry("boxes in a grid of N^D points, and the empty one", ("n", "d")),
    "lattice": CatalogueEntry(
        "for each node of a grid of N^D points, no there and yes elsewhere", ("n", "d")
    ),
    "random": CatalogueEntry(
        "cells that are yes with probability P (0.5)", ("rows", "columns"), {"density": "P", "seed": "S"}
    ),
    "dfa": CatalogueEntry(
        "the languages of automata with at most S states, over the words up to a length",
        ("states",),
        {"alphabet": "A", "length": "L"},
    ),
    "nfa": CatalogueEntry("the same for nondeterministic automata over a and b", ("states", "length")),
    "cfg": CatalogueEntry(
        "the same for grammars in Chomsky normal form with at most N nonterminals", ("nonterminals", "length")
    ),
}


def format_usage(name: str) -> str:
    """Return the syntax of a built-in class.

    >>> format_usage("random")
    'random:rows=R,columns=C[,density=P,seed=S]'
    """
    entry = CATALOGUE[name]
    required = ",".join(f"{key}={key[0].upper()}" for key in entry.required)
    optional = "".join(f",{key}={placeholder}" for key, placeholder in entry.optional.items())
    return name + (required and f":{required}") + (optional and f"[{optional}]")


def list_help_rows() -> list[tuple[str, str]]:
    """Return the syntax and the description of each built-in class and of a product."""
    rows = [(format_usage(name), entry.description) for name, entry in CATALOGUE.items()]
    return [*rows, ("A*B", "the product of two classes, such as 'warmuth*powerset:n=2'")]


def is_built_in(text: str) -> bool:
    return text.partition(":")[0].strip() in CATALOGUE


def parse_specification(text: str) -> tuple[str, dict[str, float]]:
    """Return the name and parameters of a built-in class.

    >>> parse_specification("rectangles:n=4,d=2")
    ('rectangles', {'n': 4, 'd': 2})
    """
    name, _, assignments = (part.strip() for part in text.partition(":"))
    entry = CATALOGUE[name]
    valid_keys = [*entry.required, *entry.optional]
    parameters: dict[str, float] = {}
    for item in filter(str.strip, assignments.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or not valid_keys or key in parameters:
            raise InputError(f"Cannot read {item!r} in {text!r}. Write {format_usage(name)}.")
        if key not in valid_keys:
            raise UnknownNameError(f"parameter of {name}", key, valid_keys)
        parameters[key] = _parse_parameter(key, value)
    if missing := [key for key in entry.required if key not in parameters]:
        raise InputError(f"{name} needs {' and '.join(missing)}. Write {format_usage(name)}.")
    return name, parameters


def _parse_parameter(key: str, text: str) -> float:
    minimum = 0 if key in _NON_NEGATIVE_PARAMETERS else 1
    with suppress(ValueError):
        if key == "density" and 0 <= float(text) <= 1:
            return float(text)
        if key != "density" and int(text) >= minimum:
            return int(text)
    requirement = "a number from 0 to 1" if key == "density" else f"a whole number from {minimum} up"
    raise InputError(f"{key} must be {requirement}, not {text!r}.")
