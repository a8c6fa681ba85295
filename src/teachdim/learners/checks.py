"""Decides properties of a learner on a class by explicit-state search. A failure comes with a trace."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from teachdim.core.display import Displayable, Json
from teachdim.core.errors import Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import validate_key
from teachdim.io.source_arguments import accept_any_source
from teachdim.learners.base import Chooser, bind_learner, estimate_state_bytes, get_memory_cap
from teachdim.learners.fallbacks import build_rows_by_label
from teachdim.learners.registry import LearnerLike, resolve_learner
from teachdim.runtime.budget import Budget, get_budget
from teachdim.solvers.integer_bitset import list_members

_Examples = tuple[tuple[str, str], ...]  # columns with their labels

_MAX_PRINTED_ROWS = 5


class Update(NamedTuple):
    """In the version space of ``examples``, at the row ``current``, the learner prefers ``picks``."""

    examples: dict[str, str]
    current: str
    picks: tuple[str, ...]

    def __str__(self) -> str:
        examples_text = ", ".join(f"{column} = {label}" for column, label in self.examples.items())
        rows_text = " or ".join(self.picks[:_MAX_PRINTED_ROWS])
        if len(self.picks) > _MAX_PRINTED_ROWS:
            rows_text += f" or {len(self.picks) - _MAX_PRINTED_ROWS:,} more"
        return f"given {examples_text or 'no examples'}, at {self.current}, it picks {rows_text}"


class _TraceNode(NamedTuple):
    """An update with row indices and bit masks, linked to the preceding update of its trace."""

    examples: _Examples
    space: int
    current: int
    preferred: int
    parent: _TraceNode | None = None

    @property
    def is_departure(self) -> bool:
        """Whether the current row is consistent but not uniquely preferred."""
        return bool(self.space >> self.current & 1) and self.preferred != 1 << self.current


class _PropertyChecker:
    """Each ``find`` method returns the updates that violate a property, or [] if it holds.

    They raise `Stopped` at the end of the budget or at the memory cap.
    """

    def __init__(self, hypotheses: HypothesisClass, learner: LearnerLike, start: str | None) -> None:
        hypotheses.require_complete("A check on a learner")
        self._hypotheses = hypotheses
        self._learner = resolve_learner(learner, hypotheses)
        self._rows = range(len(hypotheses))
        self._all_rows = (1 << len(hypotheses)) - 1
        self._starts = (
            self._rows if start is None else [hypotheses.get_row_index(validate_key("start", start))]
        )
        self._max_states = get_memory_cap() // 2 // estimate_state_bytes(hypotheses)

    def find_collusion(self) -> list[Update]:
        """Return a trace whose last update leaves a consistent row that was uniquely preferred."""
        if self._chooser.stays or self._chooser.ranks is not None:
            return []
        for node in self._iter_reachable_updates():
            was_unique = node.parent is not None and node.parent.preferred == 1 << node.current
            if was_unique and node.is_departure:
                trace = [node]
                while trace[-1].parent:
                    trace.append(trace[-1].parent)
                return self._to_updates(*reversed(trace))
        return []

    def find_departure(self) -> list[Update]:
        """Return an update that does not keep a consistent row."""
        if self._chooser.stays:
            return []
        departures = (node for node in self._iter_reachable_updates() if node.is_departure)
        return self._to_updates(*islice(departures, 1))

    def find_preference(self) -> list[Update]:
        """Return an update that prefers some consistent row to another."""
        chooser = self._chooser
        for examples, space in self._iter_spaces():
            for node in self._iter_updates(examples, space):
                if node.preferred != space:
                    return self._to_updates(node)
            if chooser.ranks is not None:
                break
        return []

    def find_row_dependence(self) -> list[Update]:
        """Return two updates in one version space with different results."""
        if self._chooser.forgetful:
            return []
        for examples, space in self._iter_spaces():
            updates = self._iter_updates(examples, space)
            first = next(updates)
            if other := next((node for node in updates if node.preferred != first.preferred), None):
                return self._to_updates(first, other)
        return []

    def find_space_dependence(self) -> list[Update]:
        """Return updates from one row whose preferences form a cycle with a strict edge."""
        if self._chooser.ranks is not None or self._chooser.distances is not None:
            return []
        updates_by_current: dict[int, list[_TraceNode]] = defaultdict(list)

        def find_first_cycle() -> list[Update]:
            cycles = (_find_cycle(updates) for updates in updates_by_current.values())
            return self._to_updates(*next(filter(None, cycles), ()))

        for count, (examples, space) in enumerate(self._iter_spaces(len(self._rows)), 1):
            for node in self._iter_updates(examples, space):
                updates_by_current[node.current].append(node)
            is_power_of_two = count.bit_count() == 1  # amortizes the cycle detection
            if is_power_of_two and (cycle := find_first_cycle()):
                return cycle
        return find_first_cycle()

    @cached_property
    def _chooser(self) -> Chooser:
        return bind_learner(self._learner, self._hypotheses, self._starts[0])

    @cached_property
    def _examples(self) -> dict[int, _Examples]:
        """For each set of rows that one example leaves, the example. No example at all comes first."""
        examples: dict[int, _Examples] = {self._all_rows: ()}
        columns = zip(
            self._hypotheses.instances,
            self._hypotheses.values,
            build_rows_by_label(self._hypotheses),
            strict=True,
        )
        for name, labels, row_sets in columns:
            for label, rows in zip(labels, row_sets, strict=True):
                examples.setdefault(rows, ((name, label),))
        return examples

    def _iter_successors(self, examples: _Examples, space: int) -> Iterator[tuple[_Examples, int]]:
        """Yield ``space``, then the version spaces after one more example."""
        seen = {0}
        for rows, example in self._examples.items():
            if (successor := space & rows) not in seen:
                seen.add(successor)
                yield examples + example, successor

    def _iter_spaces(self, states_per_space: int = 1) -> Iterator[tuple[_Examples, int]]:
        """Yield every non-empty version space, in breadth-first order."""
        queue: list[tuple[_Examples, int]] = [((), self._all_rows)]
        seen = {self._all_rows}
        yield queue[0]
        for examples, space in queue:
            for next_examples, next_space in self._iter_successors(examples, space):
                if next_space not in seen:
                    self._check_limits(len(seen) * states_per_space)
                    seen.add(next_space)
                    queue.append((next_examples, next_space))
                    yield next_examples, next_space

    def _iter_updates(self, examples: _Examples, space: int) -> Iterator[_TraceNode]:
        current_rows = self._rows[:1] if self._chooser.forgetful else self._rows
        for row in current_rows:
            self._check_limits(0)
            yield _TraceNode(examples, space, row, self._chooser.choose(space, row))

    def _iter_reachable_updates(self) -> Iterator[_TraceNode]:
        """Yield every reachable update, in breadth-first order."""
        queue: list[tuple[int, _TraceNode | None]] = [(row, None) for row in self._starts]
        visited: set[tuple[int, int, bool]] = set()
        for current, parent in queue:
            origin = (parent.examples, parent.space) if parent else ((), self._all_rows)
            for examples, space in self._iter_successors(*origin):
                self._check_limits(len(visited))
                preferred = self._chooser.choose(space, current)
                node = _TraceNode(examples, space, current, preferred, parent)
                yield node
                for row in list_members(preferred):
                    state = (space, row, preferred == 1 << row)
                    if state not in visited:
                        visited.add(state)
                        queue.append((row, node))

    def _check_limits(self, state_count: int) -> None:
        if get_budget().expired or state_count > self._max_states:
            raise Stopped

    def _to_updates(self, *updates: _TraceNode) -> list[Update]:
        names = self._hypotheses.names
        return [
            Update(
                examples=dict(node.examples),
                current=names[node.current],
                picks=tuple(names[row] for row in list_members(node.preferred)),
            )
            for node in updates
        ]


def _find_cycle(updates: list[_TraceNode]) -> list[_TraceNode]:
    """Return a chain of weak preferences that a last, strict preference closes to a cycle."""
    budget = get_budget()
    updates_by_row: dict[int, list[_TraceNode]] = defaultdict(list)
    for node in updates:
        for row in list_members(node.preferred):
            updates_by_row[row].append(node)
    for first in updates_by_row:
        budget.raise_if_expired()
        chains: list[tuple[int, list[_TraceNode]]] = [(first, [])]
        reached = 1 << first
        for row, chain in chains:
            for node in updates_by_row.get(row, ()):
                if (node.space & ~node.preferred) >> first & 1:
                    return [*chain, node]
                chains += [(other, [*chain, node]) for other in list_members(node.space & ~reached)]
                reached |= node.space
    return []


@dataclass(frozen=True, repr=False)
class Check(Displayable):
    """Whether a property ``holds``, which is None if the search was stopped. Only a yes is truthy."""

    name: str
    holds: bool | None
    #: For a "no", updates that no learner with the property makes together.
    evidence: tuple[Update, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.holds)

    def iter_lines(self) -> Iterator[str]:
        yield f"{self.name}: " + {True: "yes", False: "no", None: "undecided"}[self.holds]
        yield from (f"  {update}" for update in self.evidence)

    def iter_records(self) -> list[Json]:
        return [{"name": self.name, "holds": self.holds, "evidence": "; ".join(map(str, self.evidence))}]


class Checks(Displayable, dict[str, Check]):
    """A `Check` for each family, by name."""

    def iter_lines(self) -> Iterator[str]:
        return (line for check in self.values() for line in check.iter_lines())

    def iter_records(self) -> list[Json]:
        return [record for check in self.values() for record in check.iter_records()]


@accept_any_source
def is_collusion_free(
    hypotheses: HypothesisClass,
    learner: LearnerLike,
    *,
    start: str | None = None,
    time_limit: float | None = None,
) -> Check:
    """Check that a uniquely preferred row is kept through all examples that are consistent with it.

    This is Definition 1 of Mansouri et al. (2019), over every example sequence from ``start``.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `teachdim.load` accepts.
    learner : Learner, str or callable
        As in `teachdim.teach`.
    start : str, optional
        The initial row. By default every row is tried.
    time_limit : float, optional
        Seconds. A check that reaches the limit is undecided.

    Returns
    -------
    Check
        Truthy if the property holds. Otherwise its ``evidence`` is a violating sequence of updates.

    Examples
    --------
    >>> import teachdim as td
    >>> td.learners.is_collusion_free(td.load("thresholds:n=2"), "max-min")
    collusion-free: no
      given no examples, at h1, it picks h2
      given x1 = yes, at h2, it picks h2 or h3
    """
    checker = _PropertyChecker(hypotheses, learner, start)
    return _decide_property("collusion-free", checker.find_collusion, Budget(time_limit))


@accept_any_source
def is_win_stay_lose_shift(
    hypotheses: HypothesisClass,
    learner: LearnerLike,
    *,
    start: str | None = None,
    time_limit: float | None = None,
) -> Check:
    """Check that the learner keeps its row, the initial row included, whenever that is consistent.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `teachdim.load` accepts.
    learner : Learner, str or callable
        As in `teachdim.teach`.
    start : str, optional
        The initial row. By default every row is tried.
    time_limit : float, optional
        Seconds. A check that reaches the limit is undecided.

    Returns
    -------
    Check
        Truthy if the property holds. Otherwise its ``evidence`` is a violating update.

    Examples
    --------
    >>> import teachdim as td
    >>> td.learners.is_win_stay_lose_shift(td.load("warmuth"), "order")
    win-stay-lose-shift: no
      given no examples, at h2, it picks h1
    """
    checker = _PropertyChecker(hypotheses, learner, start)
    return _decide_property("win-stay-lose-shift", checker.find_departure, Budget(time_limit))


@accept_any_source
def families(
    hypotheses: HypothesisClass,
    learner: LearnerLike,
    *,
    start: str | None = None,
    time_limit: float | None = None,
) -> Checks:
    """Check the learner's membership in each of const, global, gvs, local, wsls and lvs.

    A learner is in a family if it is collusion-free and some preference function of the family makes the
    same choices, from every row and in every reachable version space.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `teachdim.load` accepts.
    learner : Learner, str or callable
        As in `teachdim.teach`.
    start : str, optional
        The initial row. By default every row is tried.
    time_limit : float, optional
        Seconds. A check that reaches the limit is undecided.

    Returns
    -------
    Checks
        A mapping from each family name to its check.

    Examples
    --------
    >>> import teachdim as td
    >>> [name for name, check in td.learners.families(td.load("warmuth"), "hamming").items() if check]
    ['local', 'wsls', 'lvs']
    """
    with Budget(time_limit) as budget:
        checker = _PropertyChecker(hypotheses, learner, start)
        checks = Checks()
        searches: Mapping[str, Callable[[], list[Update]]] = {
            "const": checker.find_preference,
            "global": lambda: checker.find_row_dependence() or checker.find_space_dependence(),
            "gvs": checker.find_row_dependence,
            "local": checker.find_space_dependence,
            "wsls": checker.find_departure,
            "lvs": list,  # no violation other than collusion
        }
        collusion_check = _decide_property("lvs", checker.find_collusion, budget.create_share(1 / 2))
        for index, (name, search) in enumerate(searches.items()):
            share = budget.create_share(1 / (len(searches) - index))
            family_check = (
                collusion_check if collusion_check.holds is False else _decide_property(name, search, share)
            )
            checks[name] = Check(name, family_check.holds and collusion_check.holds, family_check.evidence)
    return checks


def _decide_property(name: str, search: Callable[[], list[Update]], budget: Budget) -> Check:
    with budget, suppress(Stopped):
        evidence = search()
        return Check(name, not evidence, tuple(evidence))
    return Check(name, None)
