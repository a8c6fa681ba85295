"""Randomized greedy construction of a learner of a given cost, one layer of examples at a time.

For wsls and lvs, the last layer is a maximum bipartite matching of rows to states, by augmenting paths. For
local, each row's ranking is extended with rows that are not yet taught.

A layer has about one state for each row, and a version space has one bit for each row. So a layer stores only
the examples of its states, and a version space is recomputed when its state is expanded.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from teachdim.learners.designed import Choice, LocalLearner, LvsLearner
from teachdim.runtime.budget import get_budget
from teachdim.solvers.integer_bitset import list_members
from teachdim.synthesis.problem import (
    CooperativeProblem,
    ExampleColumns,
    draw_member,
    get_minimal_columns,
    union_all,
)

_MIN_BATCH_SIZE = 2_000
_MAX_BATCH_BITS = 200_000_000


class GreedyState(NamedTuple):
    """The possible current rows after ``examples``. The learner makes the same choice from each of them."""

    current: tuple[int, ...]
    examples: ExampleColumns
    #: Whether the learner must keep a consistent row. It need not at the start or after a tie.
    is_committed: bool = True


class Update(NamedTuple):
    """A choice within ``space``, to which ``examples`` lead. They may contradict the ``current`` rows."""

    space: int
    current: tuple[int, ...]
    examples: ExampleColumns


class GreedyLvsBuilder:
    """One attempt, which fails on the rows in ``untaught``. It teaches ``priority_rows`` first.

    At cost 1 it is exact: if it fails, so does every learner that prefers ``initial_row`` before any example.
    With ``use_ties`` every layer but the last prefers two rows. That teaches neither, but commits the learner
    to neither, so that examples consistent with them can move it too.
    """

    def __init__(
        self,
        problem: CooperativeProblem,
        cost: int,
        initial_row: int,
        priority_rows: int,
        rng: Random,
        use_ties: bool = False,
    ) -> None:
        self._problem = problem
        self._priority_rows = priority_rows
        self._rng = rng
        self._choices: list[Choice] = []
        self._columns_by_target: dict[int, list[int]] = {}
        #: The hash of the version space and the current row of each update so far.
        self._seen: set[int] = set()
        #: For each row, the updates that may leave it although it is consistent.
        self._departures: dict[int, list[Update]] = defaultdict(list)
        self._departure_rows = 0
        self._candidate_counts = Counter[int]()
        self._untied = problem.all_rows
        self.untaught = problem.all_rows
        states = [self._create_initial_state(initial_row)]
        #: The number of layers built.
        self.cost = 0
        while self.cost < cost and (self.untaught or not self.cost):
            self.cost += 1
            changed_states = list[GreedyState]()
            unchanged_states = list[GreedyState]()
            for updates in self._iter_update_batches(states, unchanged_states, single_batch=use_ties):
                self._candidate_counts.clear()
                if self.cost == cost:
                    self._match_rows(updates)
                else:
                    choose_rows = self._choose_tie if use_ties else self._choose_row
                    changed_states += filter(None, map(choose_rows, updates))
            states = changed_states + unchanged_states

    def build_learner(self) -> LvsLearner:
        return LvsLearner(
            self._problem.hypotheses, self._choices, teaching_columns=self._columns_by_target.__getitem__
        )

    def _create_initial_state(self, initial_row: int) -> GreedyState:
        problem = self._problem
        start = Update(space=problem.all_rows, current=(problem.start,), examples=())
        if problem.uses_queries:
            return self._assign_row(start, initial_row)
        if problem.family == "wsls":
            self._columns_by_target[problem.start] = get_minimal_columns(problem.rules, problem.start)
            self.untaught ^= 1 << problem.start
        elif problem.rows_without_examples:
            self._assign_row(start, problem.rows_without_examples.bit_length() - 1)
        is_committed = not problem.may_leave_consistent_row
        return GreedyState(current=start.current, examples=(), is_committed=is_committed)

    def _iter_update_batches(
        self, states: list[GreedyState], unchanged_states: list[GreedyState], single_batch: bool
    ) -> Iterator[list[Update]]:
        """Yield the new updates with a free choice, in batches that may teach every untaught row.

        Each batch is sorted by size. States in which the learner must stay go to ``unchanged_states``.
        """
        problem = self._problem
        batch = list[Update]()
        update_count = 0
        for state in states:
            if not self.untaught or update_count > problem.max_states:
                break
            for update in self._iter_new_updates(state):
                consistent_rows = [row for row in state.current if update.space & 1 << row]
                if not (consistent_rows and state.is_committed):
                    batch.append(update)
                    update_count += 1
                    for row in consistent_rows:
                        self._departures[row].append(update)
                        self._departure_rows |= 1 << row
                elif not problem.uses_queries and len(unchanged_states) < problem.max_states:
                    unchanged_states.append(GreedyState(current=state.current, examples=update.examples))
            batch_size = _MIN_BATCH_SIZE + 2 * self.untaught.bit_count()
            if not single_batch and len(batch) > min(batch_size, _MAX_BATCH_BITS // problem.row_count):
                yield sorted(batch, key=_get_space_size)
                batch = []
        yield sorted(batch, key=_get_space_size)

    def _iter_new_updates(self, state: GreedyState) -> Iterator[Update]:
        """Yield the unvisited successors that contain an untaught row.

        A hash collision only loses a successor. Siblings are not compared, so cost 1 is exact.
        """
        problem = self._problem
        parent = problem.compute_space(state.current[0], state.examples)
        new_keys = []
        for space, column in problem.compute_children(parent).items() if parent & self.untaught else ():
            if not space & self.untaught:
                continue
            # An integer's own hash is equal for rows that are 61 apart.
            keys = [hash((space, space.bit_length(), row)) for row in state.current]
            if self._seen.isdisjoint(keys):
                new_keys += keys
                yield Update(space=space, current=state.current, examples=(*state.examples, column))
        self._seen.update(new_keys)

    def _find_candidates(self, update: Update) -> int:
        """Return the untaught rows that may be uniquely preferred: the learner leaves none in a subset."""
        get_budget().raise_if_expired()
        rows = update.space & self.untaught
        for row in list_members(rows & self._departure_rows):
            departs_in_subset = (
                other is not update and other.space & update.space == other.space
                for other in self._departures[row]
            )
            if self._candidate_counts[row] == self._problem.row_count or any(departs_in_subset):
                rows ^= 1 << row
            else:
                self._candidate_counts[row] += 1
        return rows

    def _choose_row(self, update: Update) -> GreedyState | None:
        rows = self._find_candidates(update)
        if not rows:
            return None
        return self._assign_row(update, draw_member(rows & self._priority_rows or rows, self._rng))

    def _choose_tie(self, update: Update) -> GreedyState | None:
        if update.space.bit_count() == 1:
            return self._choose_row(update)
        pair: list[int] = []
        rows = update.space
        for _ in range(2):
            pair.append(draw_member(rows & self._untied & ~self._priority_rows or rows, self._rng))
            rows = rows ^ 1 << pair[-1]
            self._untied = self._untied & ~(1 << pair[-1])
        self._choices += [
            Choice(columns=update.examples, current=row, preferred=pair) for row in update.current
        ]
        return GreedyState(current=tuple(pair), examples=update.examples, is_committed=False)

    def _assign_row(self, update: Update, row: int) -> GreedyState:
        row = self._problem.row_indices[row]
        self._choices += [
            Choice(columns=update.examples, current=current, preferred=[row]) for current in update.current
        ]
        self._columns_by_target[row] = list(update.examples)
        self.untaught = self.untaught ^ 1 << row
        return GreedyState(current=(row,), examples=update.examples)

    def _match_rows(self, updates: list[Update]) -> None:
        candidates = [self._find_candidates(update) for update in updates]
        for row, index in sorted(_find_maximum_matching(candidates).items()):
            self._assign_row(updates[index], row)


def _get_space_size(update: Update) -> int:
    return update.space.bit_count()


def _find_maximum_matching(candidates: Sequence[int]) -> dict[int, int]:
    """Return a maximum matching, from rows to the indices of ``candidates`` sets that contain them."""
    index_by_row: dict[int, int] = {}
    row_by_index: dict[int, int] = {}
    unmatched = reachable = union_all(candidates)
    for root in range(len(candidates)):
        parents: dict[int, int] = {}
        queue = [root]
        unseen = reachable
        for index in queue if unmatched else ():
            get_budget().raise_if_expired()
            if found := candidates[index] & unmatched:
                unmatched ^= found & -found
                row = (found & -found).bit_length() - 1
                while index != root:
                    index_by_row[row] = index
                    row_by_index[index], row = row, row_by_index[index]
                    index = parents[index]
                index_by_row[row] = root
                row_by_index[root] = row
                break
            for row in list_members(candidates[index] & unseen):
                parents[index_by_row[row]] = index
                queue.append(index_by_row[row])
            unseen &= ~candidates[index]
        else:
            reachable = unseen  # no later augmenting path passes through the visited rows
    return index_by_row


#: For each row, the example sequences after which it is current.
type StatesByRow = dict[int, list[ExampleColumns]]


class GreedyLocalBuilder:
    """One attempt, which fails on the rows in ``untaught``. It teaches ``priority_rows`` first.

    Every row ranks itself first, so the learner is collusion-free, except that the start ranks
    ``initial_row`` first. If those differ, no row may prefer the start while ``initial_row`` is consistent.
    """

    def __init__(
        self, problem: CooperativeProblem, cost: int, initial_row: int, priority_rows: int, rng: Random
    ) -> None:
        self._problem = problem
        self._initial_row = initial_row
        self._priority_rows = priority_rows
        self._rng = rng
        start_ranking = [initial_row]
        if problem.uses_queries and initial_row != problem.start:
            start_ranking.append(problem.start)
        self._rankings = {problem.start: start_ranking}
        self._columns_by_target = {initial_row: get_minimal_columns(problem.rules, initial_row)}
        self.untaught = problem.all_rows ^ 1 << initial_row
        states: StatesByRow = {initial_row if problem.uses_queries else problem.start: [()]}
        #: The number of layers built.
        self.cost = 0
        while self.cost < cost and (self.untaught or not self.cost):
            self.cost += 1
            next_states: StatesByRow = defaultdict(list)
            state_count = 0
            for current, sequences in rng.sample(list(states.items()), len(states)):
                if not self.untaught or state_count >= problem.max_states:
                    break
                for row, next_sequences in self._iter_next_states(current, sequences):
                    next_states[row] += next_sequences
                    state_count += len(next_sequences)
            states = next_states

    def build_learner(self) -> LocalLearner:
        rankings = {
            current: [[row] for row in ranking] for current, ranking in sorted(self._rankings.items())
        }
        return LocalLearner(
            self._problem.hypotheses, rankings, teaching_columns=self._columns_by_target.__getitem__
        )

    def _iter_next_states(
        self, current: int, sequences: list[ExampleColumns]
    ) -> Iterator[tuple[int, list[ExampleColumns]]]:
        """Extend the ranking of ``current``. Yield each row in it, with the sequences that lead to it."""
        problem = self._problem
        spaces = {problem.compute_space(current, examples): examples for examples in sequences}
        ranking = self._rankings.setdefault(
            current, list(dict.fromkeys([current, self._initial_row] if problem.uses_queries else [current]))
        )
        undecided: dict[int, ExampleColumns] = {
            child: (*examples, column)
            for space, examples in spaces.items()
            for child, column in problem.compute_children(space).items()
            if child & self.untaught and not (problem.uses_queries and child >> current & 1)
        }
        allowed = -1 if problem.uses_queries or current == problem.start else ~(1 << problem.start)
        for row in ranking:
            yield row, _pop_sequences(undecided, row)
        while rows := self._find_rarest_rows(undecided, self.untaught & allowed):
            get_budget().raise_if_expired()
            row = problem.row_indices[draw_member(rows, self._rng)]
            ranking.append(row)
            taken = _pop_sequences(undecided, row)
            self._columns_by_target[row] = list(taken[0])
            self.untaught = self.untaught ^ 1 << row
            yield row, taken

    def _find_rarest_rows(self, spaces: dict[int, ExampleColumns], rows: int) -> int:
        """Return the ``rows`` that are in the fewest ``spaces``: a row consumes each space that has it."""
        once = twice = thrice = 0
        for space in spaces:
            thrice |= twice & space
            twice |= once & space
            once |= space
        rows &= once
        rows = (rows & ~twice) or (rows & ~thrice) or rows
        return rows & self._priority_rows or rows


def _pop_sequences(spaces: dict[int, ExampleColumns], row: int) -> list[ExampleColumns]:
    """Remove the spaces that contain ``row``, and return their examples."""
    bit = 1 << row
    return [spaces.pop(space) for space in list(spaces) if space & bit]
