"""Reads a saved preference function of each form (global, local, gvs, lvs) and tests it for collusion."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, reduce
from itertools import accumulate, batched, chain
from operator import and_, getitem
from typing import NamedTuple, override

import numpy as np

from teachdim.checker.bitsets import get_cache_size, hash_bitset, list_members
from teachdim.checker.control import refute_unless
from teachdim.checker.table import BitsetClass, Examples
from teachdim.core.display import Json
from teachdim.core.errors import Refuted

#: Maps a version space and the current row to the most preferred rows.
type ChoiceFunction = Callable[[int, int], int]

_TIERS_PER_BLOCK = 32


class TieredRanking:
    """Tiers of rows, the most preferred first. The rows in no tier tie for last."""

    def __init__(self, table: BitsetClass, tiers: list[list[str]]) -> None:
        self.tiers = [list(map(table.get_row_index, tier)) for tier in tiers]
        self._ranks = {row: rank for rank, tier in enumerate(self.tiers) for row in tier}
        refute_unless(all(tiers), "a ranking has an empty tier")
        refute_unless(len(self._ranks) == sum(map(len, tiers)), "a ranking lists a row twice")
        blocks = batched(self.tiers, _TIERS_PER_BLOCK, strict=False)
        #: The rows of each prefix of the blocks. A binary search on these limits the rows to compare.
        self._prefixes = list(accumulate(sum(1 << row for row in chain(*block)) for block in blocks))

    def find_best_rows(self, version_space: int) -> int:
        block = bisect(self._prefixes, False, key=lambda rows: bool(version_space & rows))
        if block == len(self._prefixes):
            return version_space
        rows_by_rank = defaultdict[int, int](int)
        for row in list_members(version_space & self._prefixes[block]):
            rows_by_rank[self._ranks[row]] |= 1 << row
        return rows_by_rank[min(rows_by_rank)]

    def is_unique_best(self, row: int, version_space: int) -> bool:
        """Whether ``row``, a member of ``version_space``, is strictly preferred to the other members."""
        rank = self._ranks.get(row)
        if rank is None:
            return version_space == 1 << row
        candidates = list_members(version_space & self._prefixes[rank // _TIERS_PER_BLOCK])
        return all(self._ranks[other] > rank or other == row for other in candidates)


class Preference:
    """The form ``global``, and the base of the others. A fixed ranking is always collusion-free."""

    #: The name of a rule that replaces the ranking.
    default_rule: str | None = None

    def __init__(self, table: BitsetClass, witness: Json) -> None:
        self.table = table
        self.form = witness["form"]
        #: Whether it chooses by the ranking alone whenever its current row is eliminated.
        self.follows_ranking = self.form == "global" or (
            self.form == "lvs" and not witness["choices"] and not witness.get("otherwise")
        )
        self.ranking = TieredRanking(table, witness.get("ranking", []))

    def choose_rows(self, version_space: int, current: int) -> int:
        return self.ranking.find_best_rows(version_space)

    def iter_possible_choices(self) -> Iterator[tuple[int, list[int]]]:
        """Yield pairs of a set of rows S and a list of rows.

        After its current row is eliminated, the learner chooses only a listed row, in a subset of its S.
        """
        remaining = self.table.all_rows
        for tier in self.ranking.tiers:
            yield remaining, tier
            remaining ^= sum(1 << row for row in tier)
        yield remaining, list_members(remaining)

    def iter_collusions(self) -> Iterator[str]:
        """Describe each way in which consistent examples move the learner from a uniquely chosen row."""
        return iter(())

    def iter_unstable_rows(self) -> Iterator[str]:
        """Yield the names of the rows that the learner may leave although they are consistent."""
        for row, name in enumerate(self.table.names):
            if self.choose_rows(self.table.all_rows, row) != 1 << row:
                yield name


class LocalPreference(Preference):
    """The form ``local``: a ranking for each current row."""

    def __init__(self, table: BitsetClass, witness: Json) -> None:
        super().__init__(table, witness)
        self.rankings = {
            table.get_row_index(name): TieredRanking(table, tiers)
            for name, tiers in witness["rankings"].items()
        }

    @override
    def choose_rows(self, version_space: int, current: int) -> int:
        if current in self.rankings:
            return self.rankings[current].find_best_rows(version_space)
        return version_space & 1 << current or version_space

    @override
    def iter_collusions(self) -> Iterator[str]:
        """A row that is uniquely chosen beside another is so in the smallest version space with both."""
        table = self.table
        for name in self.iter_unstable_rows():
            row = table.get_row_index(name)
            for other_row, other_name in enumerate(table.names):
                table.poll()
                if self.choose_rows(1 << row | 1 << other_row, row) == 1 << row:
                    continue
                shared_examples = table.get_examples(name).items() & table.get_examples(other_name).items()
                version_space = table.compute_version_space(dict(shared_examples))
                if any(self.choose_rows(version_space, current) == 1 << row for current in self.rankings):
                    yield f"it picks {name!r} alone, but then likes {other_name!r} at least as well"


class SavedChoice(NamedTuple):
    """The rows chosen after ``examples``, from the row ``current`` or, if that is None, from any."""

    examples: Examples
    current: int | None
    rows: list[int]


class TabulatedPreference(Preference):
    """The base of the forms that list their choices by version space."""

    def __init__(self, table: BitsetClass, witness: Json) -> None:
        super().__init__(table, witness)
        self.choices: list[SavedChoice] = []
        #: Keyed by hash, since the version spaces of a tall table would take gigabytes.
        self._rows_by_state: dict[tuple[bytes, int | None], list[int]] = {}
        #: For each row, the examples after which it is the unique choice.
        self._unique_choices: dict[int, list[Examples]] = defaultdict(list)
        for entry in witness["choices"]:
            self._add_choice(entry)

    def _add_choice(self, entry: Json) -> None:
        table = self.table
        examples = entry["examples"]
        current = table.get_row_index(entry["current"]) if "current" in entry else None
        rows = sorted(set(map(table.get_row_index, entry["picks"])))
        version_space = table.compute_version_space(examples)
        if not 0 < len(rows) == len(entry["picks"]):
            raise Refuted(f"the choice given {examples} is empty or names a row twice")
        if current is not None and self.form == "gvs":
            raise Refuted(f"the choice given {examples} is not of the form gvs")
        if not all(version_space >> row & 1 for row in rows):
            raise Refuted(f"the choice given {examples} picks a row that contradicts them")
        if self._rows_by_state.setdefault((hash_bitset(version_space), current), rows) != rows:
            raise Refuted(f"the choice given {examples} differs from another")
        self.choices.append(SavedChoice(examples=examples, current=current, rows=rows))
        if len(rows) == 1:
            self._unique_choices[rows[0]].append(examples)

    def lookup_choice(self, version_space: int, *current_rows: int | None) -> int:
        """Return the saved choice for the first of ``current_rows`` that has one, or 0."""
        self.table.poll()
        key = hash_bitset(version_space)
        for current in current_rows:
            if (key, current) in self._rows_by_state:
                return sum(1 << row for row in self._rows_by_state[key, current])
        return 0

    def is_forced(self, row: int, version_space: int) -> bool:
        """Whether ``row`` is in ``version_space`` and is the unique choice in a superset of it."""
        self.table.poll()
        if not version_space >> row & 1:
            return False
        supersets = map(self.table.compute_version_space, self._unique_choices.get(row, ()))
        return any(version_space & superset == version_space for superset in supersets)


class GvsPreference(TabulatedPreference):
    """The form ``gvs``: the choice depends only on the version space."""

    @override
    def choose_rows(self, version_space: int, current: int) -> int:
        if rows := self.lookup_choice(version_space, None):
            return rows
        for row in list_members(version_space):
            if self.is_forced(row, version_space):
                return 1 << row
        return version_space

    @override
    def iter_collusions(self) -> Iterator[str]:
        """A unique choice is forced in every subset that contains it. A tie or a clash violates this."""
        names = self.table.names
        for row, other in chain(self._iter_forced_ties(), self._iter_clashes()):
            yield f"it picks {names[row]!r} alone, but {names[other]!r} after examples that agree with both"

    def _iter_forced_ties(self) -> Iterator[tuple[int, int]]:
        for choice in self.choices:
            if len(choice.rows) == 1:
                continue
            version_space = self.table.compute_version_space(choice.examples)
            for row in list_members(version_space):
                if self.is_forced(row, version_space):
                    yield row, next(other for other in choice.rows if other != row)

    def _iter_clashes(self) -> Iterator[tuple[int, int]]:
        """Yield uniquely chosen rows that are consistent with each other's examples.

        Here bit i of a bitset denotes the i-th unique choice.
        """
        choices = [choice for choice in self.choices if len(choice.rows) == 1]
        if not choices:
            return
        rows = [choice.rows[0] for choice in choices]
        subtable = BitsetClass(self.table.hypotheses.take_rows(rows), poll=self.table.poll)
        choices_by_example: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for index, choice in enumerate(choices):
            for name, label in choice.examples.items():
                choices_by_example[subtable.get_column_index(name)][label] |= 1 << index
        compatible = []  # [column][code]: the choices whose examples do not contradict this label
        for column, by_label in choices_by_example.items():
            unconstrained = subtable.all_rows - sum(by_label.values())
            compatible.append(
                [unconstrained | by_label[label] for label in subtable.hypotheses.values[column]]
            )
        all_codes = subtable.hypotheses.labels.take_columns(list(choices_by_example))
        for row, choice, codes in zip(rows, choices, all_codes, strict=True):
            consistent = subtable.compute_version_space(choice.examples)
            clashing = reduce(and_, map(getitem, compatible, codes.tolist()), consistent)
            if clashing.bit_count() > 1:
                yield from ((row, rows[index]) for index in list_members(clashing) if rows[index] != row)


class LvsPreference(TabulatedPreference):
    """The form ``lvs``: the choice depends on the version space and the current row."""

    def __init__(self, table: BitsetClass, witness: Json) -> None:
        super().__init__(table, witness)
        #: For each row, the version spaces in which the learner leaves it although it is consistent.
        self._unstable_spaces: dict[int, list[int]] = defaultdict(list)
        for examples, current, rows in self.choices:
            if current is None or rows == [current]:
                continue
            version_space = table.compute_version_space(examples)
            if version_space >> current & 1:
                self._unstable_spaces[current].append(version_space)
        self.default_rule = witness.get("otherwise")
        rules = {
            None: self.ranking.find_best_rows,
            "cautious": self._choose_cautious_rows,
            "central": self._choose_central_row,
        }
        refute_unless(self.default_rule in rules, f"there is no rule {self.default_rule!r}")
        cache_size = get_cache_size(len(table.names)) // 8
        self._choose_default = lru_cache(cache_size)(rules[self.default_rule])

    @override
    def choose_rows(self, version_space: int, current: int) -> int:
        if not version_space >> current & 1:
            return self.lookup_choice(version_space, current, None) or self._choose_default(version_space)
        if rows := self.lookup_choice(version_space, current):
            return rows
        # Keeping the row would commit the learner to it in each subset, where a choice may leave it.
        if any(version_space & subset == subset for subset in self._unstable_spaces.get(current, ())):
            return self._choose_default(version_space)
        return 1 << current

    @override
    def iter_collusions(self) -> Iterator[str]:
        """The default rule also chooses rows, except in the whole class if every other row is stable."""
        for row, version_spaces in self._unstable_spaces.items():
            for version_space in version_spaces:
                uses_default = version_space != self.table.all_rows or len(self._unstable_spaces) > 1
                may_be_default = uses_default and (
                    self.default_rule or self._choose_default(version_space) == 1 << row
                )
                if may_be_default or self.is_forced(row, version_space):
                    yield f"it picks {self.table.names[row]!r} alone, but leaves it while it is consistent"

    @override
    def iter_unstable_rows(self) -> Iterator[str]:
        return (self.table.names[row] for row in self._unstable_spaces)

    @override
    def iter_possible_choices(self) -> Iterator[tuple[int, list[int]]]:
        for choice in self.choices:
            yield self.table.compute_version_space(choice.examples), choice.rows
        yield from super().iter_possible_choices()

    def _choose_cautious_rows(self, version_space: int) -> int:
        """Intersect with each example's rows, the largest set first, unless the result would be empty."""
        subsets = [version_space & rows for rows in self._example_rows]
        for subset in sorted(subsets, key=int.bit_count, reverse=True):
            version_space = version_space & subset or version_space
        return version_space

    def _choose_central_row(self, version_space: int) -> int:
        """Choose the medoid by Hamming distance, and break ties by name."""
        rows = list_members(version_space)
        codes = self.table.hypotheses.labels.codes[rows]
        agreements = np.zeros(len(rows), int)
        for code in range(codes.max(initial=0) + 1):
            has_code = codes == code
            agreements += has_code @ has_code.sum(axis=0)
        medoids = [rows[index] for index in np.flatnonzero(agreements == agreements.max())]
        return 1 << min(medoids, key=self.table.names.__getitem__)

    @cached_property
    def _example_rows(self) -> list[int]:
        """The distinct sets of rows consistent with one example, ordered by column name and label."""
        hypotheses = self.table.hypotheses
        columns = sorted(zip(hypotheses.instances, map(sorted, hypotheses.values), strict=True))
        bitsets = (
            self.table.get_consistent_rows(name, label) for name, labels in columns for label in labels
        )
        return list(dict.fromkeys(bitsets))


_FORMS = {"global": Preference, "local": LocalPreference, "gvs": GvsPreference, "lvs": LvsPreference}


def read_preference(table: BitsetClass, witness: Json) -> Preference:
    refute_unless(witness.get("form") in _FORMS, "the learner has no known form")
    return _FORMS[witness["form"]](table, witness)
