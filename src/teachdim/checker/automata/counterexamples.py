"""Checks the counterexamples for an automaton by giving them to AALpy's own learner."""

from operator import eq
from types import SimpleNamespace
from typing import Any

from teachdim.checker.automata.machine import SavedMachine
from teachdim.checker.claim import Claim
from teachdim.checker.control import Poll, refute_unless
from teachdim.core.errors import MissingExtraError, Refuted

#: AALpy has no type annotations, and is imported only when an automaton is checked.
type AalpyAutomaton = Any

_ALGORITHMS = {"lstar": "run_Lstar", "kv": "run_KV", "lsharp": "run_Lsharp"}


def check_counterexamples(claim: Claim) -> str:
    """The learner uses every counterexample, and ends with a hypothesis equivalent to the machine."""
    machine = SavedMachine(claim.options["machine"])
    witness = claim.witness
    words = witness["counterexamples"]
    hypothesis, sizes = _run_learner(claim, machine, words)
    used_count = len(sizes) - 1
    refute_unless(
        used_count == len(words), f"the learner needs only {used_count} of the {len(words)} counterexamples"
    )
    counterexample = _find_shortest_counterexample(machine, hypothesis)
    refute_unless(
        counterexample is None,
        f"after the last counterexample the hypothesis is still wrong on {counterexample}",
    )
    refute_unless(sizes == witness["states"], f"the hypotheses have {sizes} states, not {witness['states']}")
    _check_teacher_costs(claim)
    return claim.confirm_bound("upper", len(words))


def _check_teacher_costs(claim: Claim) -> None:
    """The table of costs agrees with the witness, and no teacher in it beats the best one's lower bound."""
    teachers = claim.answer.get("teachers", {})
    teacher = claim.options["teacher"]
    witness = claim.witness
    for key, stated in teachers.get(teacher, {}).items():
        expected = len(witness[key]) if key == "counterexamples" else witness[key]
        refute_unless(stated == expected, f"teachers gives {stated} {key}, and the witness {expected}")
    if teacher != "best":
        return
    for name, costs in teachers.items():
        refute_unless(
            costs["counterexamples"] >= claim.answer["lower"], f"the teacher {name} beats the lower bound"
        )


def _run_learner(
    claim: Claim, machine: SavedMachine, words: list[list[str]]
) -> tuple[AalpyAutomaton, list[int]]:
    """Answer equivalence queries with ``words``. Return the last hypothesis and the size of each."""
    try:
        from aalpy import learning_algs
        from aalpy.learning_algs.deterministic.ObservationTree import MealyNode, MooreNode
        from aalpy.SULs import AutomatonSUL
    except ImportError as error:
        raise MissingExtraError("Checking an automaton", "automata") from error

    for node_type in (MealyNode, MooreNode):  # L# breaks ties by the low bits of node ids: reset them
        node_type._id_counter += -node_type._id_counter % 2**32
    sizes: list[int] = []

    def find_counterexample(hypothesis: AalpyAutomaton) -> tuple[str, ...] | None:
        sizes.append(hypothesis.size)
        if (
            len(sizes) > len(words)
            or (shortest_word := _find_shortest_counterexample(machine, hypothesis)) is None
        ):
            return None
        word = words[len(sizes) - 1]
        _check_counterexample(machine, hypothesis, word, f"counterexample {len(sizes)}")
        refute_unless(
            claim.options["teacher"] != "shortest" or len(word) == len(shortest_word),
            f"{shortest_word} is shorter than counterexample {len(sizes)}",
        )
        return tuple(word)

    oracle = SimpleNamespace(find_cex=find_counterexample, num_queries=0, num_steps=0)
    run_algorithm = getattr(learning_algs, _ALGORITHMS[claim.options["learner"]])
    system = AutomatonSUL(_TargetMachine(machine, claim.poll))
    try:
        return run_algorithm(machine.inputs, system, oracle, machine.kind, print_level=0), sizes
    except RuntimeError as error:
        raise Refuted(f"the learner fails after {len(sizes)} counterexamples: {error}") from error


class _TargetMachine:
    """The saved machine, with the two methods that AALpy calls."""

    def __init__(self, machine: SavedMachine, poll: Poll) -> None:
        self._machine = machine
        self._state = 0
        self._poll = poll

    def reset_to_initial(self) -> None:
        self._state = 0

    def step(self, symbol: str | None) -> Any:
        self._poll()
        if symbol is None:
            return self._machine.state_outputs[self._state]
        self._state, output = self._machine.transitions[self._state, symbol]
        return output


def _check_counterexample(
    machine: SavedMachine, hypothesis: AalpyAutomaton, word: list[str], name: str
) -> None:
    refute_unless(
        word and set(word) <= set(machine.inputs), f"{name} is not a word over the machine's inputs"
    )
    predictions = hypothesis.execute_sequence(hypothesis.initial_state, word)
    is_correct = list(map(eq, machine.compute_outputs(word), predictions, strict=True))
    refute_unless(
        not is_correct[-1], f"{name} is none: the hypothesis already ends it with {predictions[-1]!r}"
    )
    refute_unless(
        not machine.is_mealy or all(is_correct[:-1]), f"{name} goes on after its first wrong output"
    )


def _find_shortest_counterexample(machine: SavedMachine, hypothesis: AalpyAutomaton) -> list[str] | None:
    """Return a shortest counterexample, by breadth-first search of the product automaton, or None."""
    if not machine.is_mealy and hypothesis.initial_state.output != machine.state_outputs[0]:
        return []
    access_words: dict[tuple[Any, int], list[str]] = {(hypothesis.initial_state, 0): []}
    queue = list(access_words)
    for hypothesis_state, state in queue:
        for symbol in machine.inputs:
            successor, output = machine.transitions[state, symbol]
            word = [*access_words[hypothesis_state, state], symbol]
            if hypothesis.output_step(hypothesis_state, symbol) != output:
                return word
            if (pair := (hypothesis_state.transitions[symbol], successor)) not in access_words:
                access_words[pair] = word
                queue.append(pair)
    return None
