import json
import os
import subprocess
import sys
import threading
from copy import deepcopy
from itertools import combinations, product
from pathlib import Path
from random import Random

import numpy as np
import pytest
from aalpy.base import Oracle
from aalpy.learning_algs import run_KV, run_Lsharp, run_Lstar
from aalpy.learning_algs.deterministic.ObservationTree import MealyNode, MooreNode
from aalpy.SULs import AutomatonSUL
from aalpy.utils import bisimilar, generate_random_mdp, get_Angluin_dfa
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.automata import BestCaseOracle, Machine, read_dot, teach
from teachdim.automata.kv_bound import compute_last_letter_bound
from teachdim.automata.learning import ProductAutomaton, create_replay_teacher, run_learner
from teachdim.automata.machine import assign_ids
from teachdim.automata.planning import encode_target
from teachdim.core.errors import Stopped
from teachdim.io.serialization import to_document
from teachdim.solvers.automaton_learner_model import DISCOVERED_COUNT, build_hypothesis, create_learner_state
from teachdim.solvers.counterexample_search import WordSearchOptions, search_counterexample

DOOR = Path(__file__).parents[2] / "examples" / "door.dot"
LEARNERS = {"lstar": run_Lstar, "kv": run_KV, "lsharp": run_Lsharp}
KINDS = ["dfa", "mealy", "moore"]


def create_random_machine(kind, states, inputs, seed, outputs=2):
    rng = Random(seed)
    successors = tuple(tuple(rng.choices(range(states), k=inputs)) for _ in range(states))
    rows = [tuple(rng.choices(range(2 if kind == "dfa" else outputs), k=inputs)) for _ in range(states)]
    machine_outputs = tuple(rows if kind == "mealy" else [row[0] for row in rows])
    return Machine(
        kind, tuple("abcd"[:inputs]), tuple(map(str, range(states))), successors, machine_outputs
    ).normalize_symbols()


def draw_machines(kinds=KINDS, states=12):
    sizes = st.integers(1, states), st.integers(1, 3), st.integers(0, 10**6), st.integers(2, 3)
    return st.builds(create_random_machine, st.sampled_from(kinds), *sizes)


class ScriptedOracle(Oracle):
    def __init__(self, words):
        super().__init__([], None)
        self.words = list(words)

    def find_cex(self, hypothesis):
        return tuple(self.words.pop(0)) if self.words else None


def replay_words(machine, learner, words):
    """What plain AALpy learns from the words, and its report."""
    oracle = ScriptedOracle(words)
    sul = AutomatonSUL(machine.to_aalpy())
    learned = LEARNERS[learner](
        sorted(machine.inputs), sul, oracle, machine.kind, print_level=0, return_data=True
    )
    assert not oracle.words
    return learned


@given(
    draw_machines(), st.sampled_from(list(LEARNERS)), st.sampled_from(["best", "best", "shortest", "random"])
)
def test_words_teach_target_in_aalpy(machine, learner, teacher):
    answer = teach(machine, learner, teacher, effort=0.03)
    learned, report = replay_words(machine, learner, answer.witness.counterexamples)
    assert bisimilar(learned, machine.to_aalpy())
    assert answer.lower <= answer.upper == len(answer.witness.counterexamples)
    assert learned.size == answer.witness.states[-1]
    assert learner == "lsharp" or report["queries_learning"] == answer.witness.membership_queries
    if teacher == "best":
        assert answer.upper == min(costs["counterexamples"] for costs in answer.details["teachers"].values())
    td.verify(answer)


@given(draw_machines(states=25), st.sampled_from(["lstar", "kv"]), st.integers(0, 10**6))
def test_learner_simulation_matches_aalpy(machine, learner, seed):
    machine = machine.minimize()
    rng = Random(seed)
    target = encode_target(machine, {}, is_kv=learner == "kv")
    learner_state = create_learner_state(
        target, [0] * len(machine.states) if target.is_kv else assign_ids(machine.outputs)
    )
    words = []
    sizes = []
    while learner_state[DISCOVERED_COUNT, 0] < len(machine.states):
        sizes.append(learner_state[DISCOVERED_COUNT, 0])
        start = rng.choices(range(len(machine.inputs)), k=rng.randrange(30))
        options = WordSearchOptions(start, 30, rng.choice([0, 20_000]), seed)
        word, learner_state = search_counterexample(
            target, build_hypothesis(target, learner_state), learner_state, options, np.zeros(1, np.int64)
        )
        words.append(word)
    run = run_learner(machine, learner, create_replay_teacher(words))
    assert (list(run.words), list(run.sizes)) == (words, sizes)


@given(draw_machines(states=40), st.integers(0, 100))
def test_pruned_lsharp_matches_aalpy(machine, seed):
    machine = machine.minimize()
    rng = Random(seed)
    run = run_learner(machine, "lsharp", lambda automaton, _: automaton.sample_counterexample(rng), seed)
    for node_type in (MealyNode, MooreNode):
        node_type._id_counter += -node_type._id_counter % 2**32 + seed
    learned, report = replay_words(machine, "lsharp", map(machine.decode_word, run.words))
    assert learned.size == len(machine.states)
    assert (report["queries_learning"], report["steps_learning"]) == (run.queries, run.symbols)


def compute_brute_force_minimum(machine, learner, max_length, words=()):
    """The fewest counterexamples of at most that length, by trying every sequence of them."""
    hypothesis = Machine.from_aalpy(replay_words(machine, learner, words)[0], machine.inputs)
    product_automaton = ProductAutomaton(hypothesis, machine)
    if product_automaton.shortest_counterexample is None:
        return 0
    all_words = (
        word for size in range(max_length) for word in product(range(len(machine.inputs)), repeat=size + 1)
    )
    options = [machine.decode_word(word) for word in all_words if product_automaton.is_counterexample(word)]
    return 1 + min(
        (compute_brute_force_minimum(machine, learner, max_length, (*words, word)) for word in options),
        default=np.inf,
    )


@pytest.mark.parametrize(("kind", "learner", "seed"), list(product(KINDS, ["lstar", "kv"], range(4))))
def test_best_teacher_matches_brute_force(kind, learner, seed):
    machine = create_random_machine(kind, 5, 2, seed)
    assert teach(machine, learner, effort=0.2).upper <= compute_brute_force_minimum(machine, learner, 4)


@settings(max_examples=30)
@given(draw_machines(["mealy"], states=4))
def test_last_letter_bound_is_at_most_brute_force_minimum(machine):
    machine = machine.minimize()
    if len(machine.states) > 1:
        assert compute_last_letter_bound(machine) <= compute_brute_force_minimum(machine, "kv", 3)


@given(draw_machines(["mealy"], states=8))
def test_last_letter_bound_matches_definition(machine):
    machine = machine.minimize()
    states = range(len(machine.states))
    letters = range(len(machine.inputs))
    pairs = set(combinations(states, 2))

    def list_reachable(start, is_allowed):
        """The tuples of states that common words reach, by transitions of the first that are allowed."""
        reached = [start]
        for current in reached:
            allowed = [letter for letter in letters if is_allowed(current[0], letter)]
            successors = {tuple(machine.successors[state][letter] for state in current) for letter in allowed}
            reached += successors.difference(reached)
        return reached

    def is_predicted(state, letter):
        return machine.outputs[state][letter] == machine.outputs[0][letter]

    def is_separated_by_first_word(pair, letter):
        return any(
            not is_predicted(end, letter) and machine.outputs[one][letter] != machine.outputs[other][letter]
            for (start,) in list_reachable((0,), is_predicted)
            for end, one, other in list_reachable((start, *pair), is_predicted)
        )

    def is_separated_by_later_word(pair, letter):
        ends = list_reachable(pair, lambda *_: True)
        return any(machine.outputs[one][letter] != machine.outputs[other][letter] for one, other in ends)

    sizes = [
        size
        for size, first_letter in product(range(len(letters) + 1), letters)
        for later_letters in combinations(letters, size)
        if all(
            is_separated_by_first_word(pair, first_letter)
            or any(is_separated_by_later_word(pair, letter) for letter in later_letters)
            for pair in pairs
        )
    ]
    if pairs:
        assert compute_last_letter_bound(machine) == 1 + min(sizes)


def test_first_word_raises_lower_bound():
    # Either letter can separate every pair, but the first word ends in state 1 and has two letters.
    outputs = tuple((output, output) for output in "01110")
    machine = Machine("mealy", tuple("ab"), tuple("01234"), ((1, 1), (2, 2), (3, 3), (4, 4), (4, 4)), outputs)
    assert teach(machine, "kv").lower > 1


def test_lower_bound_above_one_proves_optimum():
    # Two bits: a and b each show one, and c and d each flip one.
    outputs = tuple((str(state & 1), str(state & 2), "-", "-") for state in range(4))
    successors = tuple((state, state, state ^ 1, state ^ 2) for state in range(4))
    answer = teach(Machine("mealy", tuple("abcd"), tuple("0123"), successors, outputs), "kv")
    assert (answer.value, answer.details["teachers"]["shortest"]["counterexamples"]) == (2, 3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("learner", list(LEARNERS))
def test_best_teacher_halves_count_on_random_machines(kind, learner):
    teachers = teach(create_random_machine(kind, 40, 2, 7), learner, effort=0.1).details["teachers"]
    assert 2 * teachers["best"]["counterexamples"] <= teachers["shortest"]["counterexamples"]


def test_protocol_models(data):
    baseline_counts = {
        "OpenSSL": (0, 5),
        "TCP_Linux": (1, 9),
        "CYW": (0, 12),
        "mosq": (4, 10),
        "tcp_server": (16, 43),
    }
    total = 0
    for name, counts in baseline_counts.items():
        model = next((data / "automata").glob(f"{name}*"))
        for learner, count in zip(["lstar", "kv"], counts, strict=True):
            answer = teach(model, learner, effort=0.05)
            assert answer.upper <= answer.details["teachers"]["shortest"]["counterexamples"] == count
            td.verify(answer)
            total += answer.upper
    assert total <= 50


@pytest.mark.parametrize("learner", list(LEARNERS))
def test_oracle_preserves_symbols_and_order(learner):
    machine = create_random_machine("mealy", 15, 3, 1)
    target = Machine(
        "mealy", (2, 10, ("a", 1)), machine.states, machine.successors, machine.outputs
    ).to_aalpy()
    alphabet = [10, ("a", 1), 2]
    sul = AutomatonSUL(target)
    oracle = BestCaseOracle(alphabet, sul, target, learner, effort=0.1)
    assert bisimilar(LEARNERS[learner](alphabet, sul, oracle, "mealy", print_level=0), target)
    assert 0 < len(oracle.counterexamples) <= 4


def test_oracle_supports_unplanned_learner():
    door = read_dot(DOOR)
    alphabet = list(door.inputs)
    sul = AutomatonSUL(door.to_aalpy())
    oracle = BestCaseOracle(alphabet, sul, door, "lstar", effort=0.1)
    learned = run_KV(alphabet, sul, oracle, "mealy", cex_processing="linear_bwd", print_level=0)
    assert bisimilar(learned, door.to_aalpy())


@pytest.mark.parametrize("learner", list(LEARNERS))
def test_stopped_search_returns_valid_bounds(learner):
    answer = teach(create_random_machine("mealy", 30, 2, 3), learner, effort=1e6, time_limit=0)
    assert answer.status == "bounded"
    assert answer.lower <= 1 < answer.upper
    td.verify(answer)


def test_stopped_learner_has_no_witness():
    machine = create_random_machine("mealy", 1500, 4, 3)
    answer = teach(machine, "lsharp", time_limit=0)
    assert answer.lower <= 1 and answer.witness is None
    assert answer.upper >= len(machine.minimize().states) - 1


def test_learner_without_queries_is_cancelled():
    ended = threading.Event()

    def loop_forever(*_):
        try:
            while True:
                budget.cancel()
        finally:
            ended.set()

    with td.Budget() as budget, pytest.raises(Stopped):
        run_learner(read_dot(DOOR), "kv", loop_forever)
    assert ended.wait(60)


def test_lsharp_is_deterministic_across_runs():
    machine = create_random_machine("mealy", 40, 3, 1, outputs=3).minimize()
    assert len({run_learner(machine, "lsharp", create_replay_teacher([])) for _ in range(5)}) == 1


@pytest.mark.parametrize("learner", ["kv", "lsharp"])
def test_answer_is_independent_of_threads_and_hash_seed(learner):
    command = [sys.executable, "-m", "teachdim", "automaton", DOOR, "--json", "--effort", "0.3"]
    printed = subprocess.check_output(
        [*command, "--learner", learner, "--threads", "2"], env=os.environ | {"PYTHONHASHSEED": "5"}
    )
    assert json.loads(printed)["answer"] == teach(DOOR, learner, effort=0.3, threads=1).to_json()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: teach(DOOR, "lstr"), "Did you mean 'lstar'"),
        (lambda: teach(DOOR, teacher="worst"), "no teacher named 'worst'"),
        (lambda: teach(DOOR, effort=0), "effort must be"),
        (lambda: teach(generate_random_mdp(2, 2, 2)), "must be a Dfa"),
        (lambda: teach(create_random_machine("dfa", 2001, 1, 0)), "limits are 2,000 states"),
        (
            lambda: BestCaseOracle(["a", "c"], None, get_Angluin_dfa(), "kv"),
            "'q0' has no transition on input 'c'",
        ),
        (lambda: teach(Machine("dfa", (1, "1"), ("s",), ((0, 0),), (True,))), "same string form"),
        (
            lambda: teach(Machine("mealy", ["a", "b"], ["p", "q"], [[1, 1], [0, 0]], [(1, 2), ("1", 3)])),
            "same string form",
        ),
    ],
)
def test_invalid_input_is_rejected(call, message):
    with pytest.raises(td.InputError, match=message):
        call()


@pytest.fixture(scope="module")
def saved_document():
    return to_document(teach(DOOR, "kv", "shortest"))


def get_words(document):
    return document["answer"]["witness"]["counterexamples"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: get_words(d).pop(), "still wrong on"),
        (lambda d: get_words(d).append(["card"]), "needs only"),
        (lambda d: get_words(d).insert(0, ["card"]), "counterexample 1 is none"),
        (lambda d: get_words(d).insert(1, ["kick"]), "counterexample 2 is not a word"),
        (lambda d: get_words(d).insert(0, []), "counterexample 1 is not a word"),
        (lambda d: get_words(d)[0].append("push"), "goes on after its first wrong output"),
        (lambda d: get_words(d)[0].insert(0, "push"), "is shorter than counterexample 1"),
        (lambda d: d["answer"].update(lower=2, value=2, upper=2), "above the stated 2"),
        (lambda d: d["answer"]["witness"]["states"].pop(), "the hypotheses have"),
        (lambda d: d["options"]["machine"]["successors"][0].append(99), "tables do not fit"),
        (lambda d: d["options"]["machine"]["inputs"].reverse(), "not distinct and sorted"),
    ],
)
def test_verify_refutes_edited_result(saved_document, edit, message):
    document = deepcopy(saved_document)
    edit(document)
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)


def test_automaton_command(cli, tmp_path):
    completed = cli(
        "automaton", "-", "--learner", "kv", "--effort", "0.1", "-o", "r.json", stdin=DOOR.read_text()
    )
    assert "Mealy machine with 9 states and 4 inputs" in completed.stderr
    assert [line.split()[0] for line in completed.stdout.splitlines()[-3:]] == ["best", "shortest", "random"]
    assert td.verify(tmp_path / "r.json").proved == {"counterexamples": "the upper bound"}


def test_missing_extra_is_reported():
    program = "import sys; sys.modules['aalpy'] = None; from teachdim.cli.app import main; main()"
    completed = subprocess.run(
        [sys.executable, "-c", program, "automaton", DOOR], capture_output=True, text=True
    )
    assert completed.returncode == 2
    assert 'pip install ".[automata]"' in completed.stderr
