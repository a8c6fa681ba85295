"""Counterexamples that AALpy's learners need from each teacher, and test suites beside AALpy's Wp-method.

Pass a directory of DOT models, by default the protocol models beside the project.
"""

import argparse
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

from aalpy import AutomatonSUL
from aalpy.oracles import WpMethodEqOracle
from common import SHARED, format_duration, format_ratio, print_heading, print_row, time_interleaved

import teachdim as td
from teachdim.automata import Machine, build_test_suite, read_dot, teach

MODELS = SHARED / "data" / "automata"
MIN_MODEL_STATES = 7
MAX_STATES_WITH_EXTRA = 15
#: Kind, states, inputs and outputs.
RANDOM_MACHINES = [("dfa", 100, 3, 2), ("mealy", 100, 3, 3)]


def create_random_machine(kind: str, states: int, inputs: int, outputs: int, rng: Random) -> Machine:
    """Return a uniformly random machine, except for a spanning tree that makes every state reachable."""
    successors = [rng.choices(range(states), k=inputs) for _ in range(states)]
    unused_transitions: list[tuple[int, int]] = []
    for state in range(1, states):
        unused_transitions += [(state - 1, letter) for letter in range(inputs)]
        parent, letter = unused_transitions.pop(rng.randrange(len(unused_transitions)))
        successors[parent][letter] = state
    rows = [tuple(rng.choices(range(outputs), k=inputs)) for _ in range(states)]
    machine_outputs = tuple(rows if kind == "mealy" else [row[0] for row in rows])
    names = tuple(f"s{state}" for state in range(states))
    return Machine(kind, tuple("abcdefgh"[:inputs]), names, tuple(map(tuple, successors)), machine_outputs)


def measure_teachers(machines):
    costs = "Best", "Shortest", "Random", "Symbols, best / shortest"
    print_heading("Counterexamples", "Machine", "States", "Learner", *costs, "Time")
    totals = Counter()
    for (name, machine), learner in product(machines.items(), ["lstar", "kv", "lsharp"]):
        [(answer, seconds)] = time_interleaved(partial(teach, machine, learner), seconds=0)
        best, shortest, _ = (teachers := answer.details["teachers"]).values()
        counts = {teacher: costs["counterexamples"] for teacher, costs in teachers.items()}
        totals.update(counts)
        others = counts["shortest"], counts["random"], format_ratio(best["symbols"] / shortest["symbols"])
        print_row(name, len(machine.states), learner, answer.figure(), *others, format_duration(seconds))
    print_row("Total", "", "", *totals.values(), "", "")


def compute_wp_size(machine: Machine, extra_states: int) -> int:
    """Return the inputs and resets of AALpy's Wp-method, without tests that are prefixes of others."""
    automaton = machine.to_aalpy()
    automaton.compute_prefixes()
    oracle = WpMethodEqOracle(
        list(machine.inputs), AutomatonSUL(machine.to_aalpy()), automaton.size + extra_states
    )
    oracle.find_cex(automaton)
    tests = sorted(oracle.cache)
    following_tests = [*tests[1:], ()]
    return sum(
        len(test) + 1
        for test, following in zip(tests, following_tests, strict=True)
        if following[: len(test)] != test
    )


def measure_suites(machines):
    print_heading("Complete test suites", "Machine", "Extra states", "Size", "Wp-method", "Size / Wp", "Time")
    for name, model in machines.items():
        machine = model.normalize_symbols().minimize()
        for extra_states in (0, 1) if len(machine.states) <= MAX_STATES_WITH_EXTRA else (0,):
            [(answer, seconds)] = time_interleaved(
                partial(build_test_suite, machine, extra_states), seconds=0
            )
            td.verify(answer)
            wp_size = compute_wp_size(machine, extra_states)
            sizes = answer.figure(), wp_size, f"{answer.upper / wp_size:.2f}"
            print_row(name, extra_states, *sizes, format_duration(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=MODELS)
    parser.add_argument("--seed", type=int, default=2027, help="of the random machines")
    arguments = parser.parse_args()
    models = {path.stem: read_dot(path) for path in sorted(arguments.directory.glob("*.dot"))}
    models = {name: model for name, model in models.items() if len(model.states) >= MIN_MODEL_STATES}
    rng = Random(arguments.seed)
    for shape in RANDOM_MACHINES:
        models["random {0} ({2} inputs, {3} outputs)".format(*shape)] = create_random_machine(*shape, rng)
    teach(create_random_machine("mealy", 10, 2, 2, Random(0)), "kv", effort=0.01)  # compiles the kernels
    measure_teachers(models)
    measure_suites(models)


if __name__ == "__main__":
    main()
