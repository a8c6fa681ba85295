"""The deterministic machine in a result's options. Its initial state is 0."""

from typing import Any

from teachdim.checker.control import refute_unless
from teachdim.core.display import Json

#: Maps a state and an input to the next state and the output.
type MachineTransitions = dict[tuple[int, str], tuple[int, Any]]


class SavedMachine:
    def __init__(self, machine: Json) -> None:
        _check_tables(machine)
        self.kind: str = machine["kind"]
        self.is_mealy = self.kind == "mealy"
        self.inputs: list[str] = machine["inputs"]
        self.names: list[str] = machine["states"]
        self.state_outputs = [None] * len(self.names) if self.is_mealy else machine["outputs"]
        self.transitions: MachineTransitions = {}
        for state, row in enumerate(machine["successors"]):
            for index, successor in enumerate(row):
                output = machine["outputs"][state][index] if self.is_mealy else machine["outputs"][successor]
                self.transitions[state, self.inputs[index]] = (successor, output)

    def compute_outputs(self, word: list[str]) -> list[Any]:
        """Return the output after each input of ``word``."""
        outputs = []
        state = 0
        for symbol in word:
            refute_unless((state, symbol) in self.transitions, f"the machine has no input {symbol!r}")
            state, output = self.transitions[state, symbol]
            outputs.append(output)
        return outputs


def _check_tables(machine: Json) -> None:
    """The saved tables describe a complete deterministic machine."""
    state_count = len(machine["states"])
    inputs = machine["inputs"]
    successors = machine["successors"]
    outputs = machine["outputs"]
    output_type = {"dfa": bool, "moore": str, "mealy": list}[machine["kind"]]
    refute_unless(
        inputs and inputs == sorted(set(inputs)), "the machine's inputs are not distinct and sorted"
    )
    refute_unless(
        0 < state_count == len(successors) == len(outputs)
        and all(isinstance(output, output_type) for output in outputs)
        and all(len(row) == len(inputs) for row in successors + (outputs if output_type is list else []))
        and all(isinstance(state, int) and 0 <= state < state_count for row in successors for state in row),
        "the machine's tables do not fit its kind, states and inputs",
    )
