"""AALpy's L#, with the same queries and hypotheses, and without the work that cannot change them.

Two nodes of the observation tree that reach the same state of the target are never apart. The learner cannot
know that, and traverses their subtrees repeatedly. These subclasses know the target, and skip such pairs.
`verify` runs the unmodified learner.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from aalpy.learning_algs.deterministic.ADS import Ads, AdsNode
from aalpy.learning_algs.deterministic.ObservationTree import MealyNode, MooreNode, ObservationTree

from teachdim.automata.machine import AUTOMATON_TYPES, Machine

#: An upper bound on the rounding error in the score of an adaptive distinguishing sequence.
_SCORE_TOLERANCE = 1e-6


@dataclass(eq=False, slots=True)
class _Node:
    """A node of the observation tree with its target state. It maps each letter to an output and a child."""

    state: int
    edges: dict[int, tuple[Any, _Node]] = field(default_factory=dict)


def run_lsharp(target: Machine, system: Any, oracle: Any, node_id_offset: int) -> None:
    """Do what AALpy's ``run_Lsharp`` does by default, on a ``system`` that has a cache.

    AALpy numbers the nodes with a global counter, and the low bits of these ids break rare ties. The counter
    is advanced so that ties break as in a process that has created ``node_id_offset`` nodes.
    """
    for node_type in (MealyNode, MooreNode):
        node_type._id_counter += -node_type._id_counter % 2**32 + node_id_offset
    tree = _PrunedObservationTree(target, system)
    while (word := oracle.find_cex(hypothesis := tree.build_hypothesis())) is not None:
        tree.process_counter_example(hypothesis, word, system.query(word))


class _PrunedObservationTree(ObservationTree):
    def __init__(self, target: Machine, system: Any) -> None:
        super().__init__(list(target.inputs), system, target.kind, "SepSeq", "ADS")
        self._target = target
        self._letters = {symbol: letter for letter, symbol in enumerate(target.inputs)}
        #: The counterpart of each of AALpy's nodes, by id.
        self.nodes = {self.root.id: _Node(0)}

    def insert_observation(self, inputs: list[Any], outputs: list[Any]) -> None:
        tree_node = self.root
        node = self.nodes[tree_node.id]
        for symbol, output in zip(inputs, outputs, strict=True):
            tree_node = tree_node.extend_and_get(symbol, output)
            letter = self._letters[symbol]
            if letter not in node.edges:
                self.nodes[tree_node.id] = _Node(self._target.successors[node.state][letter])
                node.edges[letter] = (output, self.nodes[tree_node.id])
            node = node.edges[letter][1]

    def update_basis_candidates(self, frontier_state: Any) -> None:
        candidates = self.frontier_to_basis_dict[frontier_state]
        self.frontier_to_basis_dict[frontier_state] = [
            candidate for candidate in candidates if not self._is_apart(frontier_state, candidate)
        ]

    def update_frontier_to_basis_dict(self) -> None:
        for frontier_state in self.frontier_to_basis_dict:
            self.update_basis_candidates(frontier_state)

    def construct_hypothesis(self) -> Any:
        """Omit the access sequences and the characterization set, which only AALpy's oracles read."""
        self.construct_hypothesis_states()
        self.construct_hypothesis_transitions()
        states = list(self.states_dict.values())
        return AUTOMATON_TYPES[self._target.kind](self.states_dict[self.root], states)

    def _identify_frontier_ads(self, frontier_state: Any) -> Any:
        sequence = _PrunedAds(self, self.frontier_to_basis_dict[frontier_state])
        return self.adaptive_output_query_base(
            self.get_transfer_sequence(self.root, frontier_state), sequence
        )

    def _is_apart(self, first: Any, second: Any) -> bool:
        if self.automaton_type != "mealy" and first.output != second.output:
            return True
        pairs = [(self.nodes[first.id], self.nodes[second.id])]
        for node, other in pairs:
            if node.state != other.state:
                for letter in node.edges.keys() & other.edges.keys():
                    output, child = node.edges[letter]
                    other_output, other_child = other.edges[letter]
                    if output != other_output:
                        return True
                    pairs.append((child, other_child))
        return False


class _PrunedAds(Ads):
    """An adaptive distinguishing sequence, found by branch and bound instead of by enumeration."""

    def construct_ads_rec(self, ob_tree: Any, current_block: list[Any]) -> AdsNode:
        return self._build_subtree(ob_tree.alphabet, [ob_tree.nodes[node.id] for node in current_block], 0)

    def _build_subtree(self, alphabet: list[Any], block: list[_Node], min_score: float) -> AdsNode:
        """A score is the expected number of nodes of ``block`` that a sequence eliminates.

        The result is AALpy's if that scores at least ``min_score``. Rounding decides ties between inputs, so
        the comparisons and sums are in AALpy's order.
        """
        best = AdsNode(alphabet[0] if len(block) > 1 else None)
        if len({node.state for node in block}) == 1:
            return best
        splits = _split_block(alphabet, block)
        for symbol, parts, size in splits:
            score = 0.0
            for part in parts.values():
                score += self.compute_score(len(part), size, 0)
            if score > best.score:
                best = AdsNode(symbol, None, score)
        for symbol, parts, size in splits:
            if best.score == len(block) - 1:
                break
            # How far the score may fall below its maximum, size - 1, and still matter.
            slack = size - 1 - max(best.score, min_score) + _SCORE_TOLERANCE
            children = {}
            score = 0.0
            for output, part in parts.items():
                if slack < 0:
                    break
                weight = len(part) / size
                children[output] = self._build_subtree(alphabet, part, len(part) - 1 - slack / weight)
                slack -= weight * (len(part) - 1 - children[output].score)
                score += self.compute_score(len(part), size, children[output].score)
            if slack >= 0 and score > best.score:
                best = AdsNode(symbol, children, score)
        return best


def _split_block(alphabet: list[Any], block: list[_Node]) -> list[tuple[Any, dict[Any, list[_Node]], int]]:
    """Return each input that at least two nodes have, with their children by output, and their number."""
    partitions: dict[int, dict[Any, list[_Node]]] = defaultdict(dict)
    for node in block:
        for letter, (output, child) in node.edges.items():
            partitions[letter].setdefault(output, []).append(child)
    return [
        (alphabet[letter], parts, size)
        for letter, parts in sorted(partitions.items())
        if (size := sum(map(len, parts.values()))) > 1
    ]
