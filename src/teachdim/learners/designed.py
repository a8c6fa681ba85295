"""The learners that `teachdim.design` synthesizes. Each belongs to one class and is saved as a witness."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Witness
from teachdim.learners.base import Chooser, Learner, estimate_state_bytes, make_row_lookup
from teachdim.learners.fallbacks import FALLBACKS
from teachdim.learners.local import NearestLearner
from teachdim.learners.ranked import RankedLearner, make_argmin
from teachdim.solvers.integer_bitset import list_members

#: Lists of rows that tie, the most preferred first. The rows not listed tie for last.
Tiers = Sequence[Sequence[int]]
#: Maps a target to columns with which the best teacher reaches it at the stated cost.
TeachingColumns = Callable[[int], Sequence[int]]

_CACHE_BYTES = 100_000_000
_FALLBACK_DESCRIPTIONS = {
    "cautious": "the row whose worst counterexample leaves the fewest rows",
    "central": "the row that differs least from the others left",
}


class Choice(NamedTuple):
    """The preferred rows in the version space that some examples leave."""

    columns: Sequence[int]  # the columns of the examples, whose labels are those of the preferred rows
    current: int | None  # None for any, or in an lvs learner for any inconsistent row
    preferred: Sequence[int]


@dataclass(frozen=True, eq=False, repr=False)
class DesignedLearner(Witness, Learner):
    """A learner for one class, to pass to `teachdim.teach`."""

    kind = "learner"
    name = "designed"
    form: ClassVar[str]

    hypotheses: HypothesisClass
    teaching_columns: TeachingColumns | None = field(default=None, kw_only=True)

    @abstractmethod
    def serialize_rules(self) -> Json:
        """Return the JSON keys that are specific to the learner's form."""

    @abstractmethod
    def create_chooser(self, start: int) -> Chooser: ...

    def bind(self, hypotheses: HypothesisClass, start: int) -> Chooser:
        if hypotheses is self.hypotheses:
            return replace(self.create_chooser(start), hint=self.teaching_columns)
        require_same_class(self.hypotheses, hypotheses)
        return deserialize_learner(self.to_json(), hypotheses).bind(hypotheses, start)

    def describe(self, hypotheses: HypothesisClass) -> Json:
        return {"name": self.name, "kind": self.kind, "form": self.form, **self.serialize_rules()}

    def to_json(self) -> Json:
        instances = self.hypotheses.instances
        columns_by_target = {}
        if self.teaching_columns:
            for row, name in enumerate(self.hypotheses.names):
                columns_by_target[name] = [
                    instances[column] for column in dict.fromkeys(self.teaching_columns(row))
                ]
        return {"form": self.form, **self.serialize_rules(), "lessons": columns_by_target}

    def iter_lines(self) -> Iterator[str]:
        return ("{when}: {prefers}".format(**record) for record in self.iter_records())

    def format_summary(self) -> str:
        return f"a {self.form} learner"

    def _to_names(self, tiers: Tiers) -> list[list[str]]:
        return [[self.hypotheses.names[row] for row in tier] for tier in tiers]

    def _format_rule(self, when: str, tiers: Tiers) -> Json:
        order = " > ".join(" = ".join(tier) for tier in self._to_names(tiers))
        return {"when": when, "prefers": order or "every row alike"}

    def _to_ranks(self, tiers: Tiers) -> np.ndarray:
        ranks = np.full(len(self.hypotheses), len(tiers))
        for rank, tier in enumerate(tiers):
            ranks[list(tier)] = rank
        return ranks


@dataclass(frozen=True, eq=False, repr=False)
class GlobalLearner(DesignedLearner, RankedLearner):
    """Prefers by one ranking. Without tiers it is the const learner."""

    form = "global"
    tiers: Tiers = ()

    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        return self._to_ranks(self.tiers)

    def create_chooser(self, start: int) -> Chooser:
        return RankedLearner.bind(self, self.hypotheses, start)

    def serialize_rules(self) -> Json:
        return {"ranking": self._to_names(self.tiers)}

    def iter_records(self) -> list[Json]:
        return [self._format_rule("always", self.tiers)]


@dataclass(frozen=True, eq=False, repr=False)
class LocalLearner(DesignedLearner, NearestLearner):
    """Has a ranking for each current row. A row without one prefers itself, and all others tie."""

    form = "local"
    rankings: Mapping[int, Tiers]

    def make_distance_function(self, hypotheses: HypothesisClass) -> Callable[[int], np.ndarray]:
        return lambda row: self._to_ranks(self.rankings.get(row, [[row]]))

    def create_chooser(self, start: int) -> Chooser:
        return NearestLearner.bind(self, self.hypotheses, start)

    def serialize_rules(self) -> Json:
        names = self.hypotheses.names
        return {"rankings": {names[row]: self._to_names(tiers) for row, tiers in self.rankings.items()}}

    def iter_records(self) -> Iterator[Json]:
        yield from (
            self._format_rule(f"at {self.hypotheses.names[row]}", tiers)
            for row, tiers in self.rankings.items()
        )
        if len(self.rankings) < len(self.hypotheses):
            yield {"when": "otherwise", "prefers": "the current row"}


@dataclass(frozen=True, eq=False, repr=False)
class TabularLearner(DesignedLearner):
    """Looks its choices up in a table."""

    choices: Sequence[Choice]

    def serialize_rules(self) -> Json:
        return {"choices": [self._serialize_choice(choice) for choice in self.choices]}

    def iter_records(self) -> Iterator[Json]:
        for choice in self.choices:
            document = self._serialize_choice(choice)
            examples = ", ".join(f"{column} = {label}" for column, label in document["examples"].items())
            prefix = f"at {document['current']}, " if "current" in document else ""
            yield self._format_rule(f"{prefix}given {examples or 'nothing'}", [choice.preferred])

    def _serialize_choice(self, choice: Choice) -> Json:
        hypotheses = self.hypotheses
        examples = hypotheses.get_examples(choice.preferred[0], choice.columns)
        current = {} if choice.current is None else {"current": hypotheses.names[choice.current]}
        return {"examples": examples, **current, "picks": self._to_names([choice.preferred])[0]}

    def _index_by_state(self, choices: Sequence[Choice]) -> dict[tuple[int, int | None], int]:
        """Map each choice's version space and current row to its preferred rows."""
        get_consistent_rows = make_row_lookup(self.hypotheses)
        preferred_by_state = {}
        for choice in choices:
            space = (1 << len(self.hypotheses)) - 1
            for column, code in self._list_examples(choice):
                space &= get_consistent_rows(column, code)
            preferred_by_state[space, choice.current] = sum(1 << row for row in choice.preferred)
        return preferred_by_state

    def _list_examples(self, choice: Choice) -> list[tuple[int, int]]:
        codes = self.hypotheses.labels.codes
        return [(column, codes.item(choice.preferred[0], column)) for column in choice.columns]


@dataclass(frozen=True, eq=False, repr=False)
class GvsLearner(TabularLearner):
    """Chooses by the version space only. A uniquely preferred row stays so in every subset that has it."""

    form = "gvs"

    def create_chooser(self, start: int) -> Chooser:
        singleton_choices = [choice for choice in self.choices if len(choice.preferred) == 1]
        choice_table = self._index_by_state([choice for choice in self.choices if len(choice.preferred) > 1])
        choices_by_example: dict[tuple[int, int], int] = defaultdict(int)  # a bit mask over singleton_choices
        for index, choice in enumerate(singleton_choices):
            for example in self._list_examples(choice):
                choices_by_example[example] |= 1 << index
        get_consistent_rows = make_row_lookup(self.hypotheses)
        contradicted_by_example = [
            (~get_consistent_rows(*example), choice_mask)
            for example, choice_mask in choices_by_example.items()
        ]

        def choose_rows(space: int, _: int) -> int:
            if (space, None) in choice_table:
                return choice_table[space, None]
            non_supersets = 0
            for contradicted_rows, choice_mask in contradicted_by_example:
                if space & contradicted_rows:
                    non_supersets |= choice_mask
            supersets = list_members((1 << len(singleton_choices)) - 1 - non_supersets)
            committed_rows = (space & 1 << singleton_choices[index].preferred[0] for index in supersets)
            return next(filter(None, committed_rows), space)

        return Chooser(choose_rows, forgetful=True)

    def iter_records(self) -> Iterator[Json]:
        yield from super().iter_records()
        yield {
            "when": "otherwise",
            "prefers": "the row picked alone in a wider space, or else every row alike",
        }


@dataclass(frozen=True, eq=False, repr=False)
class LvsLearner(TabularLearner):
    """Chooses by the version space and the current row.

    In a state without a choice it keeps a consistent row, unless a choice leaves that row in a subset of
    the version space, since keeping it would then violate collusion-freeness. Otherwise it follows
    ``fallback``, a key of `FALLBACKS`, or without one the ranking ``tiers``.
    """

    form = "lvs"
    tiers: Tiers = ()
    fallback: str | None = None

    def create_chooser(self, start: int) -> Chooser:
        choice_table = self._index_by_state(self.choices)
        find_argmin = make_argmin(self._to_ranks(self.tiers))
        fallback_policy = None
        if self.fallback:
            cache_size = _CACHE_BYTES // estimate_state_bytes(self.hypotheses)
            fallback_policy = lru_cache(cache_size)(FALLBACKS[self.fallback](self.hypotheses))
        departure_spaces: dict[int, list[int]] = defaultdict(list)
        for (space, current), preferred in choice_table.items():
            if current is not None and space >> current & 1 and preferred != 1 << current:
                departure_spaces[current].append(space)

        def choose_rows(space: int, current: int) -> int:
            if (space, current) in choice_table:
                return choice_table[space, current]
            if space >> current & 1:
                if all(smaller & ~space for smaller in departure_spaces.get(current, ())):
                    return 1 << current
            elif (space, None) in choice_table:
                return choice_table[space, None]
            return 1 << fallback_policy(space) if fallback_policy else find_argmin(space)

        return Chooser(choose_rows, stays=not departure_spaces)

    def serialize_rules(self) -> Json:
        fallback = {"otherwise": self.fallback} if self.fallback else {}
        return super().serialize_rules() | {"ranking": self._to_names(self.tiers), **fallback}

    def iter_records(self) -> Iterator[Json]:
        yield from super().iter_records()
        description = (
            _FALLBACK_DESCRIPTIONS[self.fallback]
            if self.fallback
            else self._format_rule("", self.tiers)["prefers"]
        )
        yield {"when": "otherwise", "prefers": f"the current row if it may stay, or else {description}"}


def deserialize_learner(document: Json, hypotheses: HypothesisClass) -> DesignedLearner:
    """Return the learner that a witness describes, without validation: `read_learner` checks it first."""

    def parse_tiers(named_tiers: list[list[str]]) -> Tiers:
        return [[hypotheses.get_row_index(name) for name in tier] for tier in named_tiers]

    def parse_choice(entry: Json) -> Choice:
        current = hypotheses.get_row_index(entry["current"]) if "current" in entry else None
        return Choice(
            columns=[*map(hypotheses.get_column_index, entry["examples"])],
            current=current,
            preferred=parse_tiers([entry["picks"]])[0],
        )

    saved_columns = document.get("lessons", {})
    columns_by_target = [
        [*map(hypotheses.get_column_index, saved_columns.get(name, ()))]
        for name in hypotheses.names
        if saved_columns
    ]
    teaching_columns = columns_by_target.__getitem__ if columns_by_target else None
    if document["form"] == "global":
        return GlobalLearner(hypotheses, parse_tiers(document["ranking"]), teaching_columns=teaching_columns)
    if document["form"] == "local":
        rankings = {
            hypotheses.get_row_index(name): parse_tiers(ranking)
            for name, ranking in document["rankings"].items()
        }
        return LocalLearner(hypotheses, rankings, teaching_columns=teaching_columns)
    choices = [parse_choice(entry) for entry in document["choices"]]
    if document["form"] == "gvs":
        return GvsLearner(hypotheses, choices, teaching_columns=teaching_columns)
    return LvsLearner(
        hypotheses,
        choices,
        parse_tiers(document["ranking"]),
        document.get("otherwise"),
        teaching_columns=teaching_columns,
    )


def require_same_class(expected: HypothesisClass, other: HypothesisClass) -> None:
    """Raise `InputError` unless the classes are equal up to the order of rows and columns."""
    if difference := next(_iter_differences(expected, other), None):
        raise InputError(
            f"This learner was designed for another class: {difference}. Design one for this class."
        )


def _iter_differences(expected: HypothesisClass, other: HypothesisClass) -> Iterator[str]:
    """Yield the differences between two classes, ignoring the order of rows and columns."""
    for axis, expected_names, actual_names in [
        ("row", expected.names, other.names),
        ("column", expected.instances, other.instances),
    ]:
        yield from (
            f"that one has no {axis} {name!r}" for name in sorted(set(actual_names) - set(expected_names))
        )
        yield from (
            f"that one also has the {axis} {name!r}"
            for name in sorted(set(expected_names) - set(actual_names))
        )
    rows = [other.get_row_index(name) for name in expected.names]
    for column, instance in enumerate(expected.instances):
        other_column = other.get_column_index(instance)
        expected_labels = np.array(expected.values[column], object)[expected.labels.codes[:, column]]
        actual_labels = np.array([*other.values[other_column], None], object)[
            other.labels.codes[rows, other_column]
        ]
        for row in np.flatnonzero(expected_labels != actual_labels):
            yield f"there {expected.names[row]!r} has {instance} = {expected_labels[row]}"
