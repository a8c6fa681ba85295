"""Complete test suites: teaching sets of a machine among all machines with a bounded number of states."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from json import dumps
from typing import Any

from aalpy.base import SUL, Oracle

from teachdim.automata.machine import Machine, assign_ids, validate_symbols
from teachdim.automata.teaching import load_machine, validate_effort
from teachdim.core.bounds import Bounds
from teachdim.core.display import Diagram, Json, format_count
from teachdim.core.errors import InputError, Stopped
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Question, Witness
from teachdim.core.validation import validate_instance, validate_integer
from teachdim.dimensions.certification import accept_certify
from teachdim.runtime.budget import Budget
from teachdim.solvers.conformance.search import minimize_suite
from teachdim.solvers.conformance.specification import Specification, Suite

MAX_STATES = 500
MAX_EXTRA_STATES = 16
#: The limit on states × inputs^(extra states + 1), each of which a complete suite must traverse.
MAX_TRAVERSALS = 200_000


@dataclass(frozen=True, repr=False)
class CompleteSuite(Witness):
    """Tests that every inequivalent machine within the state limit fails. Each starts with a reset."""

    kind = "test_suite"

    tests: list[list[str]]
    #: The expected outputs of each test. For a DFA or Moore machine the first is that of the initial state.
    outputs: list[list[Any]]
    #: A word per state, from which the checker proves completeness. None if it must enumerate machines.
    access_words: list[list[str]] | None

    def to_json(self) -> Json:
        return dict(vars(self))

    def format_summary(self) -> str:
        return f"{format_count(len(self.tests), 'test')}, {format_count(sum(map(len, self.tests)), 'input')}"

    def iter_lines(self) -> Iterator[str]:
        yield self.format_summary()
        for record in self.iter_records():
            yield f"{record['inputs'] or '(empty word)'} → {record['outputs']}"

    def iter_records(self) -> Iterator[Json]:
        for test, outputs in zip(self.tests, self.outputs, strict=True):
            yield {"inputs": _format_word(test), "outputs": _format_word(outputs)}

    def build_diagram(self) -> Diagram:
        """Return the prefix tree of the tests, with the expected output at each node."""
        has_initial_output = len(self.outputs[0]) > len(self.tests[0])
        diagram = Diagram([_format_word(self.outputs[0][:1]) if has_initial_output else "reset"], [])
        children: dict[tuple[int, str], int] = {}
        for test, outputs in zip(self.tests, self.outputs, strict=True):
            node = 0
            for symbol, output in zip(test, outputs[has_initial_output:], strict=True):
                if children.setdefault((node, symbol), len(diagram.nodes)) == len(diagram.nodes):
                    diagram.edges.append((node, len(diagram.nodes), symbol))
                    diagram.nodes.append(_format_word([output]))
                node = children[node, symbol]
        return diagram


def _format_word(symbols: list[Any]) -> str:
    """Join symbols with spaces, and quote those that would otherwise be ambiguous."""
    texts = [("accept" if symbol else "reject") if isinstance(symbol, bool) else symbol for symbol in symbols]
    return " ".join(
        text if text.split() == [text] and '"' not in text else dumps(text, ensure_ascii=False)
        for text in texts
    )


@accept_certify
def build_test_suite(
    model: Any,
    extra_states: int = 0,
    *,
    effort: float = 1,
    seed: int = 0,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Find a small complete test suite for a machine.

    If the minimal form of ``model`` has n states, every inequivalent machine with at most
    n + ``extra_states`` states fails a test. A suite's size is its number of inputs, plus one reset per test.

    Parameters
    ----------
    model : path, Machine, or an AALpy Dfa, MealyMachine or MooreMachine
        The specification. A path names a DOT file. `parse_regex` converts a regular expression.
    extra_states : int
        How many more states than the specification an implementation may have.
    effort : float
        A factor on the work of the search: above 0, and at most 1,000,000.
    seed : int
        The seed of all random choices.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        All cores by default. The search uses one.

    Returns
    -------
    Answer
        Bounds on the least size. ``witness.tests`` is a suite of size ``upper``, and ``witness.outputs``
        has its expected outputs. There is no witness if a limit stops the first construction.

    Examples
    --------
    >>> import teachdim as td
    >>> answer = td.automata.build_test_suite(td.automata.parse_regex("(aa)*"))
    >>> answer.value, answer.witness.tests
    (3, [['a', 'a']])
    """
    extra_states = validate_integer("extra_states", extra_states, 0, MAX_EXTRA_STATES)
    effort = validate_effort(effort)
    seed = validate_integer("seed", seed)
    machine = load_machine(model).normalize_symbols()
    with Budget(time_limit, threads):
        try:
            machine = machine.minimize()
            bounds = minimize_suite(_build_specification(machine, extra_states), effort, seed)
        except Stopped:
            bounds = Bounds(lower=1)
    options = {"extra_states": extra_states, "effort": effort, "seed": seed, "machine": machine.to_json()}
    question = Question("test-suite", None, options)
    if bounds.incumbent is None:
        return Answer(question, "test-suite", bounds.lower, None)
    return Answer(
        question, "test-suite", bounds.lower, bounds.upper, _build_witness(machine, bounds.incumbent)
    )


def _build_specification(machine: Machine, extra_states: int) -> Specification:
    """Convert a minimal machine, if it is within the limits."""
    state_count = len(machine.states)
    input_count = len(machine.inputs)
    traversal_count = state_count * input_count ** (extra_states + 1)
    if state_count > MAX_STATES or not 0 < traversal_count <= MAX_TRAVERSALS:
        raise InputError(
            f"The limits are {MAX_STATES:,} states, and 1 to {MAX_TRAVERSALS:,} for states × inputs^(extra "
            f"states + 1). That is {traversal_count:,} for a {machine} with "
            f"{format_parameter('extra_states', extra_states)}."
        )
    ids: dict[Hashable, int] = {}
    return Specification(
        successors=machine.successors,
        outputs=[assign_ids(row, ids) for row in machine.transition_outputs],
        state_outputs=None if machine.kind == "mealy" else assign_ids(machine.outputs, ids),
        extra_states=extra_states,
    )


def _build_witness(machine: Machine, suite: Suite) -> CompleteSuite:
    initial_outputs = [] if machine.kind == "mealy" else [machine.outputs[0]]
    access_words = [list(machine.decode_word(word)) for word in suite.access_words or ()]
    return CompleteSuite(
        tests=[list(machine.decode_word(test)) for test in suite.tests],
        outputs=[initial_outputs + machine.compute_outputs(test) for test in suite.tests],
        access_words=access_words or None,
    )


class CompleteSuiteOracle(Oracle):
    """An AALpy ``Oracle`` that runs a complete test suite of each hypothesis on the system under learning.

    It accepts a hypothesis only if the system is equivalent to it, or has more than ``extra_states`` states
    beyond those of the minimal hypothesis.

    Parameters
    ----------
    alphabet : list
        The input symbols.
    sul : SUL
        AALpy's system under learning.
    extra_states : int
        Each multiplies the size of a suite by about the number of inputs.
    effort : float
        As for `build_test_suite`. Raise it if tests are slow to run.
    seed : int
        The seed of all random choices.

    Examples
    --------
    >>> import teachdim as td
    >>> from aalpy import AutomatonSUL, run_Lstar
    >>> from aalpy.utils import get_Angluin_dfa
    >>> target = get_Angluin_dfa()
    >>> alphabet, sul = target.get_input_alphabet(), AutomatonSUL(target)
    >>> oracle = td.automata.CompleteSuiteOracle(alphabet, sul, extra_states=2)
    >>> run_Lstar(alphabet, sul, oracle, "dfa", print_level=0) == target
    True
    """

    def __init__(
        self, alphabet: list[Any], sul: Any, extra_states: int = 1, *, effort: float = 0.01, seed: int = 0
    ) -> None:
        super().__init__(
            validate_symbols("alphabet", alphabet), validate_instance("sul", sul, SUL, "of AALpy")
        )
        self._extra_states = validate_integer("extra_states", extra_states, 0, MAX_EXTRA_STATES)
        self._effort = validate_effort(effort)
        self._seed = validate_integer("seed", seed)

    def find_cex(self, hypothesis: Any) -> tuple[Any, ...] | None:
        """Return a test up to its first wrong output, or None if the system passes every test."""
        machine = Machine.from_aalpy(hypothesis, self.alphabet).minimize()
        specification = _build_specification(machine, self._extra_states)
        suite = minimize_suite(specification, self._effort, self._seed).incumbent
        if suite is None:
            raise Stopped("The budget expired before the hypothesis had a test suite.")
        for test in sorted(suite.tests, key=len):
            if counterexample := self._run_test(machine.decode_word(test), machine.compute_outputs(test)):
                return counterexample
        return None

    def _run_test(self, test: tuple[Any, ...], expected_outputs: list[Any]) -> tuple[Any, ...] | None:
        self.sul.pre()
        self.num_queries += 1
        try:
            for index, expected in enumerate(expected_outputs):
                self.num_steps += 1
                if self.sul.step(test[index]) != expected:
                    return test[: index + 1]
            return None
        finally:
            self.sul.post()
