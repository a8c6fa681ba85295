"""Greedy construction and repair of a complete test suite, after the SPY and SPYH methods.

The tests form a prefix tree. Tree nodes that reach equivalent states in every implementation that passes
the tests are *convergent*, and share a node of the convergence graph. The graph starts with a *basis* of one
node per state, pairwise separated. A transition is *verified* by merging its node into the basis node of its
target. With k extra states, that needs every word of k inputs after both nodes, and along each such word
every two nodes of different states separated, from each other and from the basis. A verified transition can
be part of any later access or separating word, so one test can serve many transitions.

References: Simão, Petrenko and Yevtushenko (2012); Soucha and Bogdanov (2018).
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import inf
from random import Random

from teachdim.runtime.budget import get_budget
from teachdim.solvers.conformance.specification import SeparatorPool, Specification, Suite, Word
from teachdim.solvers.integer_bitset import list_members

#: A state and an input.
type Transition = tuple[int, int]
#: A graph node, as a basis state and a word from it.
type _Address = tuple[int, Word]
type _TreeNode = dict[int, _TreeNode]


class _GraphNode:
    """A set of convergent tree nodes. Outside the basis, the graph is a forest."""

    __slots__ = ("children", "is_basis", "leaves", "state")

    def __init__(self, state: int) -> None:
        self.state = state
        self.children: dict[int, _GraphNode] = {}
        self.is_basis = False
        #: Its tree nodes at which a test ends. Those that have since been extended are removed lazily.
        self.leaves: list[_TreeNode] = []

    def has_leaf(self) -> bool:
        while self.leaves and self.leaves[-1]:
            self.leaves.pop()
        return bool(self.leaves)


def choose_access_words(specification: Specification, rng: Random) -> list[Word]:
    """Return a shortest word to each state. They form a random breadth-first tree."""
    words: dict[int, Word] = {0: ()}
    queue = [0]
    for state in queue:
        for letter in rng.sample(range(specification.input_count), specification.input_count):
            successor = specification.successors[state][letter]
            if successor not in words:
                words[successor] = (*words[state], letter)
                queue.append(successor)
    return [words[state] for state in range(specification.state_count)]


class SuiteBuilder:
    """Extends the given tests to a complete suite. Its methods may raise `Stopped`.

    ``sharing`` is the weight, in the choice of a separating word, of the symbols that it needs after the
    other states. Below 1 it anticipates that later transitions reuse those symbols.
    """

    def __init__(
        self,
        specification: Specification,
        separators: SeparatorPool,
        access_words: Sequence[Word],
        tests: Iterable[Word],
        sharing: float,
        rng: Random,
    ) -> None:
        self._specification = specification
        self._separators = separators
        self._access_words = access_words
        self._sharing = sharing
        self._rng = rng
        self._budget = get_budget()
        self._tree: _TreeNode = {}
        root = _GraphNode(0)
        self._basis = [self._append_word(self._tree, root, word) for word in access_words]
        for test in tests:
            self._budget.raise_if_expired()
            self._append_word(self._tree, root, test)
        for node in self._basis:
            node.is_basis = True
        self._routes: list[tuple[int, int | None, Word]] | None = None
        #: For a state and a separating word, the bitset of the basis states known to be followed by the word.
        self._present_words: dict[tuple[int, Word], int] = defaultdict(int)
        #: The transitions in the order of their verification.
        self.order: list[Transition] = []
        #: The number of graph nodes visited so far.
        self.work = 0

    def construct_suite(self, order: Sequence[Transition]) -> Suite:
        """Verify each transition that is near the end of a test, and otherwise the next one in ``order``."""
        pending: dict[int, deque[tuple[int, Transition]]] = defaultdict(deque)
        for rank, transition in enumerate(self._separate_basis(order)):
            pending[transition[0]].append((rank, transition))
        while pending:
            routes = self._get_routes()
            _, (_, transition) = min(
                (inf if routes[state][1] is None else routes[state][0], queue[0])
                for state, queue in pending.items()
            )
            self.work += len(pending)
            pending[transition[0]].popleft()
            if not pending[transition[0]]:
                del pending[transition[0]]
            self._verify_transition(transition, extend=True)
        return Suite(tests=sorted(self._iter_tests()), access_words=self._access_words)

    def repair_suite(self, order: Sequence[Transition]) -> Suite:
        """Verify the transitions that need no new test, and then the others.

        ``order`` is that of the suite before it lost tests. In another order, a transition would get new
        tests only because it depends on one that is still pending.
        """
        pending = self._separate_basis(order)
        for extend in (False, True):
            pending = [
                transition for transition in pending if not self._verify_transition(transition, extend)
            ]
        return Suite(tests=sorted(self._iter_tests()), access_words=self._access_words)

    def _separate_basis(self, order: Sequence[Transition]) -> list[Transition]:
        """Separate the basis nodes from each other, and return the transitions that are not verified."""
        for state in sorted(range(len(self._basis)), key=lambda state: -len(self._access_words[state])):
            self._separate_from_basis((state, ()), self._basis[state], extend=True)
        verified = {
            (node.state, letter)
            for node in self._basis
            for letter, child in node.children.items()
            if child.is_basis
        }
        return [transition for transition in order if transition not in verified]

    def _verify_transition(self, transition: Transition, extend: bool) -> bool:
        """Merge the transition if the tests verify it, and return whether so. ``extend`` adds tests."""
        state, letter = transition
        target = self._specification.successors[state][letter]
        extra_states = self._specification.extra_states
        identified: set[_GraphNode] = set()
        for word in product(range(self._specification.input_count), repeat=extra_states):
            self._budget.raise_if_expired()
            addresses: list[_Address] = []
            for length in reversed(range(extra_states + 1)):
                addresses += [(state, (letter, *word[:length])), (target, word[:length])]
            path: list[tuple[_Address, _GraphNode]] = []
            for address in addresses:
                node = self._add_word(address) if extend else self._find_node(address)
                if node is None:
                    return False
                if node.is_basis:
                    continue
                if node not in identified and not self._separate_from_basis(address, node, extend):
                    return False
                identified.add(node)
                if not all(self._separate_pair(address, node, *other, extend) for other in path):
                    return False
                path.append((address, node))
        self._merge_transition(transition)
        return True

    def _separate_pair(
        self, address: _Address, node: _GraphNode, other_address: _Address, other: _GraphNode, extend: bool
    ) -> bool:
        if not self._specification.distances[node.state][other.state] or self._is_separated(node, other):
            return True
        if extend:
            word = self._specification.find_shortest_separator(node.state, other.state)
            self._add_word((address[0], address[1] + word))
            self._add_word((other_address[0], other_address[1] + word))
        return extend

    def _separate_from_basis(self, address: _Address, node: _GraphNode, extend: bool) -> bool:
        """Return whether a node is separated from all other basis nodes. With ``extend``, make it so."""
        self._budget.raise_if_expired()
        others = self._specification.state_peers[node.state]
        while others:
            for state in list_members(others):
                if self._is_separated(node, self._basis[state]):
                    others ^= 1 << state
                elif not extend:
                    return False
            if others:
                others &= ~self._add_separator(address, node.state, others)
        return True

    def _is_separated(self, first: _GraphNode, second: _GraphNode) -> bool:
        """Return whether the graph has a nonempty word from both nodes on which their outputs differ."""
        outputs = self._specification.outputs
        pairs = [(first, second)]
        for first, second in pairs:
            self.work += 2
            first_outputs = outputs[first.state]
            second_outputs = outputs[second.state]
            for letter, child in first.children.items():
                if other := second.children.get(letter):
                    if first_outputs[letter] != second_outputs[letter]:
                        return True
                    if child.state != other.state:
                        pairs.append((child, other))
        return False

    def _add_separator(self, address: _Address, state: int, others: int) -> int:
        """Separate a node from some of the basis states in the bitset ``others``, and return those.

        The word with the least estimated total cost is added after the node and after those states.
        """
        source, prefix = address
        reset_cost = len(self._access_words[source]) + len(prefix) + 1
        candidates = []
        for word, separated in self._separators.find_separators(state, others):
            cost = self._find_cheapest_extension((source, prefix + word))[0] + self._rng.random()
            cost += self._separators.estimate_cost(state, others & ~separated, reset_cost)
            candidates.append((cost, word, separated & others))
        best: tuple[float, Word, int] = (inf, (), 0)
        for cost, word, separated in sorted(candidates):
            if cost >= best[0]:
                break
            for other_address in self._iter_missing_words(state, word, separated):
                cost += self._sharing * self._find_cheapest_extension(other_address)[0]
                if cost >= best[0]:
                    break
            best = min(best, (cost, word, separated))
        _, word, separated = best
        self._add_word((source, prefix + word))
        for other_address in self._iter_missing_words(state, word, separated):
            self._add_word(other_address)
        return separated

    def _iter_missing_words(self, state: int, word: Word, others: int) -> Iterator[_Address]:
        """Yield the missing prefixes of ``word`` that separate each of ``others`` from ``state``."""
        self._budget.raise_if_expired()
        for other in list_members(others & ~self._present_words[state, word]):
            address = (other, self._specification.find_separating_prefix(state, other, word))
            self.work += len(address[1]) + 2
            if self._find_node(address):
                self._present_words[state, word] |= 1 << other
            else:
                yield address

    def _find_node(self, address: _Address) -> _GraphNode | None:
        node = self._basis[address[0]]
        for letter in address[1]:
            if letter not in node.children:
                return None
            node = node.children[letter]
        return node

    def _find_cheapest_extension(self, address: _Address) -> tuple[int, _GraphNode, int]:
        """Return the cost of adding a word, the node on it at which to start, and that node's index."""
        routes = self._get_routes()
        state, word = address
        node = start = self._basis[state]
        cost = routes[state][0] + len(word)
        start_index = 0
        self.work += len(word) + 4
        for index, letter in enumerate(word, 1):
            if letter not in node.children:
                return cost, start, start_index
            node = node.children[letter]
            if node.is_basis or node.has_leaf():
                node_cost = len(word) - index + (routes[node.state][0] if node.is_basis else 0)
                if node_cost <= cost:
                    cost = node_cost
                    start = node
                    start_index = index
        return 0, node, len(word)

    def _add_word(self, address: _Address) -> _GraphNode:
        """Return the node at ``address``. If there is none, add it by the cheapest extension of the tree."""
        if node := self._find_node(address):
            return node
        _, start, index = self._find_cheapest_extension(address)
        suffix = address[1][index:]
        if not start.is_basis:
            return self._append_word(start.leaves[-1], start, suffix)
        _, source, route = self._get_routes()[start.state]
        if source is None:
            return self._append_word(self._tree, self._basis[0], route + suffix)
        return self._append_word(self._basis[source].leaves[-1], self._basis[source], route + suffix)

    def _append_word(self, tree_node: _TreeNode, node: _GraphNode, word: Word) -> _GraphNode:
        for letter in word:
            if node.is_basis and not tree_node:
                self._routes = None
            tree_node = tree_node.setdefault(letter, {})
            if letter not in node.children:
                node.children[letter] = _GraphNode(self._specification.successors[node.state][letter])
            node = node.children[letter]
        node.leaves.append(tree_node)
        return node

    def _get_routes(self) -> list[tuple[int, int | None, Word]]:
        """Return the cheapest way to each basis node over verified transitions.

        A route is its cost, the basis state in which it continues a test (None for a reset), and its word.
        """
        if self._routes is not None:
            return self._routes
        routes: list[tuple[int, int | None, Word]] = [
            (len(word) + 1, None, word) for word in self._access_words
        ]
        queue = [node for node in self._basis if node.has_leaf()]
        for node in queue:
            routes[node.state] = (0, node.state, ())
        for node in queue:
            cost, source, word = routes[node.state]
            for letter, child in node.children.items():
                if child.is_basis and cost + 1 < routes[child.state][0]:
                    routes[child.state] = (cost + 1, source, (*word, letter))
                    queue.append(child)
        self.work += len(routes) + 4 * len(queue)
        self._routes = routes
        return routes

    def _merge_transition(self, transition: Transition) -> None:
        """Merge the transition's node into the basis, and with it the nodes that then converge."""
        source = self._basis[transition[0]]
        node = source.children[transition[1]]
        source.children[transition[1]] = self._basis[node.state]
        pairs = [(node, self._basis[node.state])]
        for node, target in pairs:
            target.leaves += node.leaves
            for letter, child in node.children.items():
                if letter in target.children:
                    pairs.append((child, target.children[letter]))
                else:
                    target.children[letter] = child
        self.work += 2 * len(pairs)
        self._routes = None
        self.order.append(transition)

    def _iter_tests(self) -> Iterator[Word]:
        stack: list[tuple[_TreeNode, Word]] = [(self._tree, ())]
        while stack:
            tree_node, word = stack.pop()
            self.work += 4
            if not tree_node:
                yield word
            stack += [(child, (*word, letter)) for letter, child in tree_node.items()]
