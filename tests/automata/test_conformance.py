import json
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random

import pytest
from aalpy import AutomatonSUL, run_KV, run_Lstar
from aalpy.utils import bisimilar
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.automata import CompleteSuiteOracle, Machine, build_test_suite, parse_regex, read_dot
from teachdim.io.serialization import to_document

DOOR = Path(__file__).parents[2] / "examples" / "door.dot"
KINDS = st.sampled_from(["dfa", "mealy", "moore"])
SEEDS = st.integers(0, 10**6)


def create_machine(kind, state_count, input_count, seed):
    rng = Random(seed)
    successors = [rng.choices(range(state_count), k=input_count) for _ in range(state_count)]
    rows = [tuple(rng.choices(range(2), k=input_count)) for _ in range(state_count)]
    outputs = rows if kind == "mealy" else [row[0] for row in rows]
    names = list(map(str, range(state_count)))
    return Machine(kind, list("abc"[:input_count]), names, successors, outputs).normalize_symbols().minimize()


def list_faulty_machines(machine, extra_states):
    """Every inequivalent machine within the state limit, as its product with ``machine``."""
    state_count = len(machine.states) + extra_states
    input_count = len(machine.inputs)
    values = [False, True] if machine.kind == "dfa" else ["0", "1"]
    output_rows = list(product(values, repeat=input_count)) if machine.kind == "mealy" else values
    successor_rows = list(product(range(state_count), repeat=input_count))
    faulty = []
    for successors in product(successor_rows, repeat=state_count):
        for outputs in product(output_rows, repeat=state_count):
            if machine.kind != "mealy" and outputs[0] != machine.outputs[0]:
                continue
            pairs = [(0, 0)]
            table = {}
            for state, other in pairs:
                for letter, symbol in enumerate(machine.inputs):
                    expected = machine.transition_outputs[state][letter]
                    pair = (machine.successors[state][letter], successors[other][letter])
                    output = outputs[other][letter] if machine.kind == "mealy" else outputs[pair[1]]
                    table[(state, other), symbol] = pair if output == expected else None
                    if output == expected and pair not in pairs:
                        pairs.append(pair)
            if None in table.values():
                faulty.append(table)
    return faulty


def is_detected(table, tests):
    for test in tests:
        pair = (0, 0)
        for symbol in test:
            if (pair := table[pair, symbol]) is None:
                return True
    return False


def compute_outputs(machine, test):
    outputs = [] if machine.kind == "mealy" else [machine.outputs[0]]
    return outputs + machine.compute_outputs(map(machine.inputs.index, test))


def replace_tests(document, machine, tests):
    size = sum(len(test) + 1 for test in tests)
    document["answer"].update(status="bounded", value=None, lower=0, upper=size)
    document["answer"]["witness"].update(
        tests=tests, outputs=[compute_outputs(machine, test) for test in tests]
    )


@given(KINDS, st.sampled_from([(1, 2, 0), (1, 2, 1), (2, 2, 0), (2, 1, 1), (3, 1, 0), (3, 1, 1)]), SEEDS)
@settings(max_examples=40)
def test_least_size_matches_brute_force(kind, shape, seed):
    state_count, input_count, extra_states = shape
    machine = create_machine(kind, state_count, input_count, seed)
    answer = build_test_suite(machine, extra_states)
    faulty = list_faulty_machines(machine, extra_states)
    assert td.verify(answer).proved == {"test-suite": "the upper bound"}
    assert all(is_detected(table, answer.witness.tests) for table in faulty)
    assert answer.status == "exact"
    if answer.value == 1:
        return
    for sequence in product([*machine.inputs, " "], repeat=answer.value - 2):
        tests = "".join(sequence).split(" ")
        assert not all(is_detected(table, tests) for table in faulty)


@given(st.sampled_from([("dfa", 3, 0), ("moore", 2, 1), ("mealy", 2, 0), ("dfa", 1, 2)]), SEEDS)
@settings(max_examples=12)
def test_checker_matches_brute_force_on_truncated_suites(shape, seed):
    kind, state_count, extra_states = shape
    machine = create_machine(kind, state_count, 2, seed)
    faulty = list_faulty_machines(machine, extra_states)
    document = to_document(build_test_suite(machine, extra_states, effort=1e-6))
    witness = document["answer"]["witness"]
    original_tests = witness["tests"]
    access_words = witness["access_words"]
    for index in range(len(original_tests) + 1):
        tests = [test[:-1] if position == index else test for position, test in enumerate(original_tests)]
        replace_tests(document, machine, tests)
        is_complete = all(is_detected(table, tests) for table in faulty)
        assert is_complete or index < len(tests)
        witness["access_words"] = None
        with nullcontext() if is_complete else pytest.raises(td.Refuted):
            td.verify(document)
        if not is_complete:
            witness["access_words"] = access_words
            with pytest.raises(td.Refuted):
                td.verify(document)


@given(KINDS, st.integers(4, 9), st.integers(2, 3), st.integers(0, 2), SEEDS)
@settings(max_examples=20)
def test_suite_detects_mutants_with_extra_states(kind, state_count, input_count, extra_states, seed):
    machine = create_machine(kind, state_count, input_count, seed)
    answer = build_test_suite(machine, extra_states, effort=0.005, seed=seed)
    td.verify(answer)
    rng = Random(seed)
    for _ in range(30):
        origins = [*range(len(machine.states)), *rng.choices(range(len(machine.states)), k=extra_states)]
        copies = [[index for index, origin in enumerate(origins) if origin == state] for state in origins]
        successors = [
            [rng.choice(copies[target]) for target in machine.successors[state]] for state in origins
        ]
        rng.choice(successors)[rng.randrange(input_count)] = rng.randrange(len(origins))
        outputs = [machine.outputs[state] for state in origins]
        mutant = replace(machine, states=list(map(str, origins)), successors=successors, outputs=outputs)
        passes = [compute_outputs(mutant, test) for test in answer.witness.tests] == answer.witness.outputs
        minimal = mutant.minimize()
        assert passes == ((minimal.successors, minimal.outputs) == (machine.successors, machine.outputs))


def test_protocol_suites_are_at_most_half_of_the_wp_method(data):
    machines = [read_dot(path) for path in (data / "automata").glob("*.dot")]
    answers = [build_test_suite(machine, effort=0.001) for machine in machines if len(machine.inputs) > 2]
    assert len(answers) == 5
    assert sum(answer.upper for answer in answers) <= 20_283
    assert all(td.verify(answer).proved == {"test-suite": "the upper bound"} for answer in answers)


@pytest.mark.parametrize(
    ("damage_result", "message"),
    [
        (lambda result: result["options"].update(extra_states=1), "no tests verify the transition"),
        (lambda result: result["options"].update(extra_states=10**9), "no test can reach"),
        (lambda result: result["answer"].update(upper=100), "above the stated 100"),
        (lambda result: result["answer"].update(witness=None), "must have a witness"),
        (lambda result: result["answer"]["witness"]["tests"][0].append("kick"), "no input 'kick'"),
        (lambda result: result["answer"]["witness"]["outputs"][0].pop(), "expected outputs"),
        (lambda result: result["answer"]["witness"]["access_words"].pop(), "an access word for each state"),
        (
            lambda result: result["answer"]["witness"]["access_words"].reverse(),
            "not a test prefix that reaches",
        ),
    ],
)
def test_damaged_result_is_refuted(damage_result, message):
    document = to_document(build_test_suite(DOOR, effort=0.001))
    damage_result(document)
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)


def test_stopped_search_has_true_bounds():
    answer = build_test_suite(DOOR, time_limit=0)
    assert (answer.lower, answer.upper, answer.witness) == (1, None, None)
    assert "nothing" in td.verify(answer).proved["test-suite"]


def test_result_is_independent_of_threads():
    machine = parse_regex("a*b")
    assert build_test_suite(machine, threads=1).to_json() == build_test_suite(machine, threads=2).to_json()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"extra_states": -1}, "extra_states"),
        ({"extra_states": 8}, "The limits are"),
        ({"effort": 0}, "effort"),
        ({"seed": "1"}, "seed"),
    ],
)
def test_invalid_arguments(keywords, message):
    with pytest.raises(td.InputError, match=message):
        build_test_suite(DOOR, **keywords)


@pytest.mark.parametrize("run_learner", [run_Lstar, run_KV])
@pytest.mark.parametrize("kind", ["dfa", "mealy", "moore"])
def test_oracle_learns_a_machine_within_the_state_limit(run_learner, kind):
    machines = (create_machine(kind, 5, 2, seed) for seed in range(100))
    target = next(machine for machine in machines if len(machine.states) == 5).to_aalpy()
    sul = AutomatonSUL(target.copy())
    oracle = CompleteSuiteOracle(["a", "b"], sul, extra_states=target.size - 1)
    assert bisimilar(run_learner(["a", "b"], sul, oracle, kind, print_level=0), target)
    assert oracle.num_steps > oracle.num_queries > 0


def test_command_line_reads_a_partial_machine():
    text = "digraph { __start0 -> p; p [shape=doublecircle]; p -> q [label=a]; q -> p [label=b] }"
    command = [sys.executable, "-m", "teachdim", "test-suite", "-", "--json", "--effort", "0.1"]
    refused = subprocess.run(command, input=text, capture_output=True, text=True)
    assert refused.returncode == 2
    assert "--add-sink" in refused.stderr
    document = json.loads(subprocess.check_output([*command, "--add-sink"], input=text, text=True))
    assert td.verify(document).proved == {"test-suite": "the upper bound"}
