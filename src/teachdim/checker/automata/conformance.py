"""Checks that a test suite is complete: every inequivalent machine within the state limit fails a test.

With access words, the proof is by convergence (Simão, Petrenko and Yevtushenko, *On Reducing Test Length for
FSMs with Extra States*, STVR 2012). Without them, it enumerates the machines that pass the tests.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

from teachdim.checker.automata.machine import MachineTransitions, SavedMachine
from teachdim.checker.claim import Claim
from teachdim.checker.control import Poll, refute_unless

type _Word = list[str]


def check_test_suite(claim: Claim) -> str:
    """The expected outputs are the machine's, and the tests are complete for its number of extra states."""
    specification = SavedMachine(claim.options["machine"])
    tests = claim.witness["tests"]
    refute_unless(tests, "there is no test")
    initial_outputs = [] if specification.is_mealy else specification.state_outputs[:1]
    refute_unless(
        [initial_outputs + specification.compute_outputs(test) for test in tests] == claim.witness["outputs"],
        "the expected outputs are not those of the machine",
    )
    extra_states = int(claim.options["extra_states"])
    refute_unless(extra_states <= max(map(len, tests)), f"no test can reach {extra_states} extra states")
    if not specification.is_mealy and len(specification.names) == 1:
        # An inequivalent machine spends one state on another output, and no passed test reaches that state.
        extra_states -= 1
    if extra_states >= 0 and claim.witness["access_words"] is None:
        _check_by_enumeration(specification, tests, len(specification.names) + extra_states, claim.poll)
    elif extra_states >= 0:
        graph = _ConvergenceGraph(specification, tests, claim.poll)
        graph.check_basis(claim.witness["access_words"])
        graph.verify_transitions(extra_states)
    return claim.confirm_bound("upper", sum(len(test) + 1 for test in tests))


def _check_by_enumeration(
    specification: SavedMachine, tests: list[_Word], max_states: int, poll: Poll
) -> None:
    """Extend partial machines, each a table of transitions and the outputs of its states, along the tests."""
    expected_outputs = list(map(specification.compute_outputs, tests))
    stack: list[tuple[MachineTransitions, list[Any]]] = [({}, specification.state_outputs[:1])]
    while stack:
        poll()
        table, state_outputs = stack.pop()
        difference = _find_first_difference(table, tests, expected_outputs)
        if difference is None:
            refute_unless(
                _is_equivalent(specification, table),
                f"an inequivalent machine with at most {max_states} states passes every test",
            )
            continue
        key, output = difference
        if key in table:
            continue
        for successor, state_output in enumerate([*state_outputs, output][:max_states]):
            if specification.is_mealy or state_output == output:
                new_outputs = [output] if successor == len(state_outputs) else []
                stack.append((table | {key: (successor, output)}, state_outputs + new_outputs))


def _find_first_difference(
    table: MachineTransitions, tests: list[_Word], expected_outputs: list[list[Any]]
) -> tuple[tuple[int, str], Any] | None:
    """Return the first transition on the tests that is undefined or wrong, with its expected output."""
    for test, outputs in zip(tests, expected_outputs, strict=True):
        state = 0
        for symbol, output in zip(test, outputs, strict=True):
            if (state, symbol) not in table or table[state, symbol][1] != output:
                return (state, symbol), output
            state = table[state, symbol][0]
    return None


def _is_equivalent(specification: SavedMachine, table: MachineTransitions) -> bool:
    pairs = [(0, 0)]
    for state, other in pairs:
        for symbol in specification.inputs:
            successor, output = specification.transitions[state, symbol]
            if (other, symbol) not in table or table[other, symbol][1] != output:
                return False
            if (pair := (successor, table[other, symbol][0])) not in pairs:
                pairs.append(pair)
    return True


@dataclass(eq=False, slots=True)
class _Node:
    """Test prefixes that reach equivalent states in every machine that passes the tests."""

    state: int
    children: dict[str, _Node] = field(default_factory=dict)
    #: The number of leading basis nodes from which it is known to be separated, or whose state it has.
    separated_count: int = 0


class _ConvergenceGraph:
    """The prefix tree of the tests, folded onto a basis of one node per state."""

    def __init__(self, specification: SavedMachine, tests: list[_Word], poll: Poll) -> None:
        self._specification = specification
        self._poll = poll
        self._root = _Node(0)
        self._basis: list[_Node] = []
        for test in tests:
            poll()
            node = self._root
            for symbol in test:
                if symbol not in node.children:
                    node.children[symbol] = _Node(specification.transitions[node.state, symbol][0])
                node = node.children[symbol]

    def check_basis(self, access_words: list[_Word]) -> None:
        """The access words reach pairwise inequivalent states in every machine that passes the tests."""
        names = self._specification.names
        refute_unless(len(access_words) == len(names), "there must be an access word for each state")
        refute_unless(
            all(word[:-1] in access_words for word in access_words), "the access words are not prefix-closed"
        )
        basis = []
        for state, word in enumerate(access_words):
            path = _follow_word(self._root, word)
            refute_unless(
                len(path) > len(word) and path[-1].state == state,
                f"the access word of {names[state]!r} is not a test prefix that reaches it",
            )
            basis.append(path[-1])
        for first, second in combinations(basis, 2):
            refute_unless(
                self._is_separated(first, second),
                f"no two tests separate {names[first.state]!r} from {names[second.state]!r}",
            )
        self._basis = basis

    def verify_transitions(self, extra_states: int) -> None:
        """Merge each transition into the basis once its conditions hold. A merge can enable further ones."""
        pending = {
            key: self._iter_unresolved_pairs(*key, extra_states) for key in self._specification.transitions
        }
        while pending:
            pending_count = len(pending)
            for (state, symbol), unresolved_pairs in list(pending.items()):
                if next(unresolved_pairs, None) is None:
                    self._merge_transition(state, symbol)
                    del pending[state, symbol]
            state, symbol = next(iter(pending), (0, ""))
            refute_unless(
                len(pending) < pending_count,
                f"no tests verify the transition of {self._specification.names[state]!r} on {symbol!r}",
            )

    def _iter_unresolved_pairs(self, state: int, symbol: str, extra_states: int) -> Iterator[_Word]:
        """Yield each word of k inputs for as long as the condition for it fails.

        If the transition and the basis node of its target reached inequivalent states, then the first k
        inputs of a shortest word that tells them apart would lead through k + 1 states outside the basis.
        """
        source = self._basis[state]
        target = self._basis[self._specification.transitions[state, symbol][0]]
        if source.children.get(symbol) is target:
            return
        for word in map(list, product(self._specification.inputs, repeat=extra_states)):
            while True:
                nodes = _follow_word(source, [symbol, *word])[1:] + _follow_word(target, word)
                if len(nodes) == 2 * (extra_states + 1) and self._is_divergence_preserving(nodes):
                    break
                yield word

    def _is_divergence_preserving(self, nodes: list[_Node]) -> bool:
        """Return whether all pairs of different states among ``nodes`` and the basis are separated."""
        for node in nodes:
            while node.separated_count < len(self._basis):
                other = self._basis[node.separated_count]
                if other.state != node.state and not self._is_separated(node, other):
                    return False
                node.separated_count += 1
        return all(
            first.state == second.state or self._is_separated(first, second)
            for first, second in combinations(nodes, 2)
        )

    def _is_separated(self, first: _Node, second: _Node) -> bool:
        """Return whether some word from both nodes has different outputs. Only the basis has cycles."""
        self._poll()
        transitions = self._specification.transitions
        if self._specification.state_outputs[first.state] != self._specification.state_outputs[second.state]:
            return True
        pairs = [(first, second)]
        for first, second in pairs:
            if first.state == second.state:
                continue
            if self._basis and self._basis[first.state] is first and self._basis[second.state] is second:
                return True
            for symbol in first.children.keys() & second.children.keys():
                if transitions[first.state, symbol][1] != transitions[second.state, symbol][1]:
                    return True
                pairs.append((first.children[symbol], second.children[symbol]))
        return False

    def _merge_transition(self, state: int, symbol: str) -> None:
        node = self._basis[state].children[symbol]
        target = self._basis[node.state]
        self._basis[state].children[symbol] = target
        pairs = [] if node is target else [(node, target)]
        for node, target in pairs:
            for child_symbol, child in node.children.items():
                if target.children.setdefault(child_symbol, child) is not child:
                    pairs.append((child, target.children[child_symbol]))


def _follow_word(node: _Node, word: _Word) -> list[_Node]:
    """Return ``node`` and the nodes after it, for as much of ``word`` as the graph has."""
    path = [node]
    for symbol in word:
        if symbol not in path[-1].children:
            break
        path.append(path[-1].children[symbol])
    return path
