"""A deterministic machine as plain tables, and its conversion to and from AALpy's objects."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Literal, Self

from aalpy.automata import Dfa, DfaState, MealyMachine, MealyState, MooreMachine, MooreState

from teachdim.core.display import Json, format_count
from teachdim.core.errors import InputError
from teachdim.core.validation import (
    make_argument_error,
    validate_choice,
    validate_integer,
    validate_list,
    validate_names,
)
from teachdim.runtime.budget import get_budget

Kind = Literal["dfa", "mealy", "moore"]
#: A word as indices into a machine's inputs.
Word = tuple[int, ...]

AUTOMATON_TYPES: dict[Kind, Any] = {"dfa": Dfa, "mealy": MealyMachine, "moore": MooreMachine}
_KIND_NAMES = {"dfa": "DFA", "mealy": "Mealy machine", "moore": "Moore machine"}


@dataclass(frozen=True, repr=False)
class Machine:
    """A complete DFA, Mealy machine or Moore machine whose initial state is its first.

    Parameters
    ----------
    kind : {"dfa", "mealy", "moore"}
    inputs : sequence
        The distinct, hashable input symbols.
    states : sequence of str
        The state names.
    successors : sequence of sequence of int
        For each state and input, the index of the next state.
    outputs : sequence
        For each state: whether it accepts (DFA), its output (Moore), or an output per input (Mealy).

    Examples
    --------
    >>> import teachdim as td
    >>> td.automata.Machine("dfa", ["a"], ["even", "odd"], [[1], [0]], [True, False])
    DFA with 2 states and 1 input
    """

    kind: Kind
    inputs: tuple[Any, ...]
    states: tuple[str, ...]
    successors: tuple[tuple[int, ...], ...]
    outputs: tuple[Any, ...]

    def __post_init__(self) -> None:
        """Validate the tables, which the kernels index without bounds checks, and store them as tuples."""
        validate_choice("kind", self.kind, AUTOMATON_TYPES)
        inputs = validate_symbols("inputs", self.inputs)
        states = validate_names("states", self.states)
        if not states:
            raise make_argument_error("states", "a list of at least one name", self.states)
        successors = _validate_table("successors", self.successors, len(states), len(inputs))
        indices = list(chain.from_iterable(successors))
        if set(map(type, indices)) - {int} or not set(indices) <= set(range(len(states))):
            validate_index = partial(
                validate_integer, "Each index in successors", minimum=0, maximum=len(states) - 1
            )
            successors = tuple(tuple(map(validate_index, row)) for row in successors)
        if self.kind == "mealy":
            outputs = _validate_table("outputs", self.outputs, len(states), len(inputs))
        else:
            outputs = _validate_length("outputs", self.outputs, len(states), "state")
        _require_hashable("outputs", outputs)
        vars(self).update(inputs=tuple(inputs), states=tuple(states), successors=successors, outputs=outputs)

    def __repr__(self) -> str:
        states = format_count(len(self.states), "state")
        inputs = format_count(len(self.inputs), "input")
        return f"{_KIND_NAMES[self.kind]} with {states} and {inputs}"

    @cached_property
    def transition_outputs(self) -> tuple[tuple[Any, ...], ...]:
        """For each state and input, the output. Unless this is a Mealy machine, that of the next state."""
        if self.kind == "mealy":
            return self.outputs
        return tuple(tuple(map(self.outputs.__getitem__, row)) for row in self.successors)

    def compute_outputs(self, word: Word) -> list[Any]:
        """Return the output after each letter."""
        state = 0
        outputs = []
        for letter in word:
            outputs.append(self.transition_outputs[state][letter])
            state = self.successors[state][letter]
        return outputs

    def decode_word(self, word: Word) -> tuple[Any, ...]:
        return tuple(self.inputs[letter] for letter in word)

    def minimize(self) -> Self:
        """Return the equivalent machine with the fewest states, in breadth-first order."""
        block = compute_partition(self.successors, self.outputs)
        representatives = [0]
        index_by_block = {block[0]: 0}
        for state in representatives:
            for successor in self.successors[state]:
                if index_by_block.setdefault(block[successor], len(representatives)) == len(representatives):
                    representatives.append(successor)
        return replace(
            self,
            states=tuple(self.states[state] for state in representatives),
            successors=tuple(
                tuple(index_by_block[block[successor]] for successor in self.successors[state])
                for state in representatives
            ),
            outputs=tuple(self.outputs[state] for state in representatives),
        )

    def normalize_symbols(self) -> Self:
        """Return the machine with strings as inputs and outputs, and its inputs sorted."""
        inputs = [str(symbol).strip() or str(symbol) for symbol in self.inputs]
        order = sorted(range(len(inputs)), key=inputs.__getitem__)
        is_mealy = self.kind == "mealy"
        old_columns = list(zip(*self.outputs, strict=True)) if is_mealy else [self.outputs]
        columns = [tuple(map(bool if self.kind == "dfa" else str, column)) for column in old_columns]
        if len(set(inputs)) < len(inputs) or [*map(assign_ids, columns)] != [*map(assign_ids, old_columns)]:
            raise InputError(
                "Two inputs or two outputs of this machine have the same string form. Rename one."
            )
        successors = tuple(tuple(row[letter] for letter in order) for row in self.successors)
        outputs = (
            columns[0]
            if not is_mealy
            else tuple(tuple(columns[letter][state] for letter in order) for state in range(len(self.states)))
        )
        return replace(self, inputs=tuple(sorted(inputs)), successors=successors, outputs=outputs)

    @classmethod
    def from_aalpy(cls, automaton: Any, inputs: Sequence[Any] | None = None) -> Self:
        """Convert the reachable part of an AALpy automaton.

        Parameters
        ----------
        automaton : Dfa, MealyMachine or MooreMachine
        inputs : sequence, optional
            The input symbols to follow, in order. All of the automaton's by default.

        Returns
        -------
        Machine

        Examples
        --------
        >>> import teachdim as td
        >>> from aalpy.utils import get_Angluin_dfa
        >>> td.automata.Machine.from_aalpy(get_Angluin_dfa())
        DFA with 4 states and 2 inputs
        """
        kind = next((kind for kind, base in AUTOMATON_TYPES.items() if isinstance(automaton, base)), None)
        if kind is None:
            raise InputError(
                f"The target must be a Dfa, MealyMachine or MooreMachine, not {type(automaton).__name__}."
            )
        inputs = tuple(
            validate_symbols("inputs", automaton.get_input_alphabet() if inputs is None else inputs)
        )
        states = [automaton.initial_state]
        index_by_state = {automaton.initial_state: 0}
        for state in states:
            for symbol in inputs:
                if symbol not in state.transitions:
                    raise InputError(f"State {state.state_id!r} has no transition on input {symbol!r}.")
                if index_by_state.setdefault(state.transitions[symbol], len(states)) == len(states):
                    states.append(state.transitions[symbol])
        return cls(
            kind=kind,
            inputs=inputs,
            states=tuple(str(state.state_id) for state in states),
            successors=tuple(
                tuple(index_by_state[state.transitions[symbol]] for symbol in inputs) for state in states
            ),
            outputs=tuple(
                tuple(map(state.output_fun.get, inputs)) if kind == "mealy" else state.output
                for state in states
            ),
        )

    def to_aalpy(self) -> Any:
        """Convert the machine to an AALpy automaton.

        Returns
        -------
        Dfa, MealyMachine or MooreMachine

        Examples
        --------
        >>> import teachdim as td
        >>> td.automata.Machine("dfa", ["a"], ["even", "odd"], [[1], [0]], [True, False]).to_aalpy().size
        2
        """
        states = []
        for name, output in zip(self.states, self.outputs, strict=True):
            if self.kind == "mealy":
                states.append(MealyState(name))
                states[-1].output_fun = dict(zip(self.inputs, output, strict=True))
            else:
                states.append((DfaState if self.kind == "dfa" else MooreState)(name, output))
        for state, row in zip(states, self.successors, strict=True):
            state.transitions = {
                symbol: states[successor] for symbol, successor in zip(self.inputs, row, strict=True)
            }
        return AUTOMATON_TYPES[self.kind](states[0], states)

    def to_json(self) -> Json:
        return {
            "kind": self.kind,
            "inputs": list(self.inputs),
            "states": list(self.states),
            "successors": [list(row) for row in self.successors],
            "outputs": [list(output) if self.kind == "mealy" else output for output in self.outputs],
        }


def validate_symbols(parameter: str, value: object) -> list[Any]:
    """Return the input symbols as a list. They must be hashable and distinct."""
    symbols = validate_list(parameter, value, "a list of input symbols")
    _require_hashable(parameter, tuple(symbols))
    if len(set(symbols)) < len(symbols):
        raise make_argument_error(parameter, "a list of distinct input symbols", symbols)
    return symbols


def _require_hashable(parameter: str, values: tuple[Any, ...]) -> None:
    try:
        hash(values)
    except TypeError:
        raise make_argument_error(parameter, "a list of hashable values", list(values)) from None


def _validate_length(parameter: str, value: object, length: int, unit: str) -> tuple[Any, ...]:
    items = value if type(value) is tuple else tuple(validate_list(parameter, value))
    if len(items) != length:
        raise make_argument_error(
            parameter, f"a list with one entry for each {unit}, {length:,} in all", value
        )
    return items


def _validate_table(parameter: str, value: object, state_count: int, input_count: int) -> tuple[Any, ...]:
    rows = _validate_length(parameter, value, state_count, "state")
    row_parameter = f"Each row of {parameter}"
    return tuple(_validate_length(row_parameter, row, input_count, "input") for row in rows)


def assign_ids(items: Iterable[Hashable], ids: dict[Hashable, int] | None = None) -> list[int]:
    """Return an id per item, equal for equal items, in order of first appearance. ``ids`` is extended."""
    ids = {} if ids is None else ids
    return [ids.setdefault(item, len(ids)) for item in items]


def compute_partition(successors: Sequence[Sequence[int]], labels: Iterable[Hashable]) -> list[int]:
    """Return a block id per state in the coarsest stable refinement of ``labels`` (Moore's algorithm)."""
    coarser = None
    finer = assign_ids(labels)
    budget = get_budget()
    while finer != coarser:
        budget.raise_if_expired()
        coarser = finer
        rows = zip(coarser, successors, strict=True)
        finer = assign_ids((block, *map(coarser.__getitem__, row)) for block, row in rows)
    return finer
