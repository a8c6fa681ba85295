"""The machine under test as integer tables, and a beam search for words that separate its states."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, product

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.solvers.integer_bitset import from_boolean_array, list_members

#: A word as input indices.
type Word = tuple[int, ...]
#: A separating word, and the bitset of the states that it separates from a given state.
type Separator = tuple[Word, int]


@dataclass(frozen=True, kw_only=True)
class Suite:
    """Tests, none of which is a prefix of another."""

    tests: Sequence[Word]
    #: A word per state, from which convergence proves completeness. None if only exhaustive search does.
    access_words: Sequence[Word] | None = None

    @property
    def size(self) -> int:
        """The number of input symbols, plus one reset per test."""
        return sum(len(test) + 1 for test in self.tests)


@dataclass(frozen=True, kw_only=True)
class Specification:
    """A minimal machine with initial state 0, and the number of extra states in an implementation."""

    #: For each state and input, the next state.
    successors: Sequence[Sequence[int]]
    #: For each state and input, an output id. In a Moore machine it is that of the next state.
    outputs: Sequence[Sequence[int]]
    #: For each state of a Moore machine or DFA, an output id. None for a Mealy machine.
    state_outputs: Sequence[int] | None
    extra_states: int

    @property
    def state_count(self) -> int:
        return len(self.successors)

    @property
    def input_count(self) -> int:
        return len(self.successors[0])

    @cached_property
    def state_peers(self) -> list[int]:
        """For each state, the bitset of the other states that the empty word does not separate from it."""
        return [from_boolean_array(np.array(row) > 0) for row in self.distances]

    @cached_property
    def distances(self) -> list[list[int]]:
        """For each pair of distinct states, the length of a shortest separating word."""
        successors = np.array(self.successors)
        outputs = np.array(self.outputs)
        state_outputs = np.array(self.state_outputs or [0] * self.state_count)
        is_separated = state_outputs[:, None] != state_outputs
        distances = np.zeros(is_separated.shape, np.int64)
        for length in count(1):
            get_budget().raise_if_expired()
            reached = is_separated.copy()
            for targets, column in zip(successors.T, outputs.T, strict=True):
                reached |= is_separated[targets][:, targets] | (column[:, None] != column)
            if (reached == is_separated).all():
                break
            distances[reached & ~is_separated] = length
            is_separated = reached
        return distances.tolist()

    def find_shortest_separator(self, state: int, other: int) -> Word:
        """Return a shortest word on which two distinct states differ."""
        word = []
        for remaining in reversed(range(self.distances[state][other])):
            for letter in range(self.input_count):
                first = self.successors[state][letter]
                second = self.successors[other][letter]
                if self.outputs[state][letter] != self.outputs[other][letter]:
                    break
                if remaining and first != second and self.distances[first][second] == remaining:
                    break
            word.append(letter)
            state = first
            other = second
        return tuple(word)

    def find_separating_prefix(self, state: int, other: int, word: Word) -> Word:
        """Return the shortest prefix of ``word`` on which the states differ. There must be one."""
        for index, letter in enumerate(word):
            if self.outputs[state][letter] != self.outputs[other][letter]:
                return word[: index + 1]
            state = self.successors[state][letter]
            other = self.successors[other][letter]
        return word


class SeparatorPool:
    """For each state, words that separate it from many others. Beam searches add words on demand."""

    def __init__(self, specification: Specification, beam_width: int, beam_depth: int) -> None:
        self._specification = specification
        self._beam_width = beam_width
        self._beam_depth = beam_depth
        self._successors = np.array(specification.successors).T.copy()
        self._outputs = np.array(specification.outputs).T.copy()
        #: For each state, maps each word to the bitset of all the states that it separates.
        self._words: list[dict[Word, int]] = [{} for _ in specification.successors]
        #: For each state, the bitsets that have had a beam search.
        self._searched: list[set[int]] = [set() for _ in specification.successors]
        #: For each state, the results of `_rank_words` since its last new word.
        self._rankings: list[dict[int, list[Separator]]] = [{} for _ in specification.successors]
        #: The limit on beam searches per state. It keeps the first construction fast, and may be raised.
        self.max_searches = 0
        #: The number of transitions followed and words ranked so far.
        self.work = 0

    def find_separators(self, state: int, others: int) -> list[Separator]:
        """Return at least one word that separates ``state`` from part of the nonempty bitset ``others``."""
        searched = self._searched[state]
        if others not in searched and len(searched) < self.max_searches:
            searched.add(others)
            for word in self._iter_beam_words(state, others):
                self._add_word(state, word)
        if not self._rank_words(state, others):
            farthest = max(list_members(others), key=self._specification.distances[state].__getitem__)
            self._add_word(state, self._specification.find_shortest_separator(state, farthest))
        return self._rank_words(state, others)

    def estimate_cost(self, state: int, others: int, reset_cost: int) -> int:
        """Return the size of a greedy cover of ``others``, at ``reset_cost`` plus its length per word."""
        cost = 0
        while others:
            word, separated = (self._rank_words(state, others) or self.find_separators(state, others))[0]
            cost += reset_cost + len(word)
            others &= ~separated
        return cost

    def _rank_words(self, state: int, others: int) -> list[Separator]:
        """Return the best words of each length that no shorter word beats, those that separate most first."""
        if others in self._rankings[state]:
            return self._rankings[state][others]
        by_length = defaultdict(list)
        for word, separated in self._words[state].items():
            if separated & others:
                by_length[len(word)].append(((separated & others).bit_count(), word, separated))
        ranking = []
        best_count = 0
        for _, entries in sorted(by_length.items()):
            entries.sort(key=lambda entry: -entry[0])
            ranking += [entry for entry in entries[: self._beam_width] if entry[0] > best_count]
            best_count = max(best_count, entries[0][0])
        ranking.sort(key=lambda entry: -entry[0])
        self.work += len(self._words[state]) + 8
        self._rankings[state][others] = [(word, separated) for _, word, separated in ranking]
        return self._rankings[state][others]

    def _add_word(self, state: int, word: Word) -> None:
        if word in self._words[state]:
            return
        get_budget().raise_if_expired()
        states = np.arange(self._specification.state_count)
        is_separated = np.zeros(len(states), bool)
        for letter in word:
            outputs = self._outputs[letter][states]
            is_separated |= outputs != outputs[state]
            states = self._successors[letter][states]
        self._words[state][word] = from_boolean_array(is_separated)
        self._rankings[state].clear()
        self.work += 10 * len(word)

    def _iter_beam_words(self, state: int, others: int) -> Iterator[Word]:
        """Yield in order of length. A beam entry maps each current state to the bitset of its origins."""
        specification = self._specification
        origins = {other: 1 << other for other in list_members(others)}
        beam: list[tuple[Word, int, dict[int, int], int]] = [((), state, origins, 0)]
        visited = set()
        best_count = 0
        for _ in range(self._beam_depth):
            get_budget().raise_if_expired()
            candidates = []
            found = []
            for (word, current, origins, separated), letter in product(
                beam, range(specification.input_count)
            ):
                successor, next_origins, new = self._apply_input(current, origins, letter)
                if new and (separated | new).bit_count() > best_count:
                    found.append(((separated | new).bit_count(), (*word, letter)))
                key = (successor, separated | new, frozenset(next_origins.items()))
                if not next_origins or key in visited:
                    continue
                visited.add(key)
                potential = (separated | new | sum(next_origins.values())).bit_count()
                distance = sum(map(specification.distances[successor].__getitem__, next_origins))
                candidates.append(
                    (-potential, distance, ((*word, letter), successor, next_origins, separated | new))
                )
            found.sort(key=lambda item: -item[0])
            yield from (word for _, word in found[: self._beam_width])
            best_count = found[0][0] if found else best_count
            candidates.sort(key=lambda candidate: candidate[:2])
            beam = [entry for rank, _, entry in candidates[: self._beam_width] if -rank > best_count]

    def _apply_input(
        self, state: int, origins: dict[int, int], letter: int
    ) -> tuple[int, dict[int, int], int]:
        """Return the next state, the origins that are still separable, and those separated by ``letter``."""
        successors = self._specification.successors
        outputs = self._specification.outputs
        successor = successors[state][letter]
        output = outputs[state][letter]
        next_origins: dict[int, int] = {}
        separated = 0
        for other, bitset in origins.items():
            if outputs[other][letter] != output:
                separated |= bitset
            elif (target := successors[other][letter]) != successor:
                next_origins[target] = next_origins.get(target, 0) | bitset
        self.work += len(origins) + 4
        return successor, next_origins, separated
