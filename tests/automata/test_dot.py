from pathlib import Path
from random import Random

import pytest
from aalpy.utils import generate_random_deterministic_automata, load_automaton_from_file

from teachdim.automata import Machine, parse_dot, read_dot
from teachdim.core.errors import InputError

DOOR = Path(__file__).parents[2] / "examples" / "door.dot"


def get_canonical_form(machine):
    minimized = machine.normalize_symbols().minimize()
    return minimized.kind, minimized.inputs, minimized.successors, minimized.outputs


@pytest.mark.parametrize("kind", ["dfa", "mealy", "moore"])
def test_aalpy_output_round_trips(kind):
    automaton = generate_random_deterministic_automata(kind, 9, 3, 3)
    assert get_canonical_form(parse_dot(str(automaton))) == get_canonical_form(Machine.from_aalpy(automaton))


def test_protocol_models_match_aalpy(data):
    for path in (data / "automata").glob("*.dot"):
        machine = read_dot(path)
        expected = Machine.from_aalpy(
            load_automaton_from_file(path, "dfa" if "tomita" in path.name else "mealy")
        )
        assert get_canonical_form(machine)[:3] == get_canonical_form(expected)[:3]


@pytest.mark.parametrize(
    "text",
    [
        'digraph{__start0->p p->q[label="a/x"]p->p[label="b/y"]q->q[label="a/y"]q->q[label="b/y"]}',
        """strict DiGraph "a -> b" { rankdir=LR; "" [shape=none]; "" -> "p 1" /* } */
           "p 1" -> "q\\"" ["label"=" a / x ", color=red]  // a comment
           # another
           "p 1":n -> "p 1":s [color=red][label="b/" + "y"]; "q\\"" -> "q\\"" [label="a/y\\nb/y"] }""",
        """digraph { legend [label="no state"]; i [shape=point]; i -> 1 [label=start]
           subgraph cluster { edge [label="b/y"]; 1 -> 1; 2 -> 2 }
           1 -> {2} [label=<<b>a</b>/x>]; 2 -> 2 -> 2 [label="a/\\\ny"] }""",
    ],
)
def test_equivalent_mealy_syntaxes(text):
    assert get_canonical_form(parse_dot(text)) == (
        "mealy",
        ("a", "b"),
        ((1, 0), (1, 1)),
        (("x", "y"), ("y", "y")),
    )


def test_textbook_dfa_syntax():
    text = """digraph { node [shape=doublecircle]; yes; node [shape=circle]
              start -> no; no -> no [label=0]; no -> yes [label=1]; yes -> yes [label="0, 1"] }"""
    assert get_canonical_form(parse_dot(text)) == ("dfa", ("0", "1"), ((0, 1), (1, 1)), (False, True))


@pytest.mark.parametrize("label", ["{}|{}", "{{ {} | {} }}", "{} / {}"])
def test_moore_output_labels(label):
    text = f"""digraph {{ p [label="{label.format("p", "low")}"]; q [label="{label.format("q", "high")}"]
               __start0 -> q; p -> q [label="f(x,y)"]; q -> p [label="f(x,y)"] }}"""
    assert get_canonical_form(parse_dot(text)) == ("moore", ("f(x,y)",), ((1,), (0,)), ("high", "low"))


def test_kind_overrides_labels():
    text = 'digraph { s -> p; p [shape=doublecircle]; p -> p [label="GET /"] }'
    assert get_canonical_form(parse_dot(text, "dfa")) == ("dfa", ("GET /",), ((0,),), (True,))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings(tmp_path, encoding):
    text = DOOR.read_text().replace("card", "clé")
    (tmp_path / "door.dot").write_text(text, encoding, newline="\r\n")
    assert read_dot(tmp_path / "door.dot") == parse_dot(text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('open -> held [label="card/beep"];', "", "State 'open' has no transition on input 'card'"),
        ("open -> held", "open -> hold", "State 'hold' has no transition on input 'card' .4 transitions"),
        (
            "}",
            'held -> held [label="card/beep"] }',
            "State 'held' has conflicting transitions on input 'card'",
        ),
        ("}", 'held -> open [label="card/buzz"] }', "'card': to 'open' with output 'beep' .* output 'buzz'"),
        (
            "push/swing",
            "push",
            r"Line \d+: the edge from 'unlocked' to 'open' has no output for input 'push'",
        ),
        (' [label="push/swing"]', "", "from 'unlocked' to 'open' has no input"),
        ("__start0 -> locked;", "", "No state is marked as the initial one"),
        ("}", "__start1 -> open }", "Both '__start0' -> 'locked' .* mark an initial state"),
        ("}", "", "ends before"),
        ("digraph", "graph", "Line 2, column 1: 'graph door {' does not fit"),
        ('"push/swing"', "push/swing", "go in double quotes"),
        ("}", "{" * 60 + "}" * 61, "nested subgraphs"),
    ],
)
def test_errors_name_the_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_dot(DOOR.read_text().replace(old, new))


def test_mutated_files_parse_or_raise_input_error():
    rng = Random(0)
    original = DOOR.read_text()
    pieces = [
        *'{}[]<>"\\;,=/|:+\n\0é',
        "->",
        "--",
        "node",
        "edge",
        "subgraph",
        "/*",
        "label",
        "__start0",
        "1.5",
    ]
    outcomes = set()
    for _ in range(300):
        text = original
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text))
            text = text[:start] + rng.choice([*pieces, ""]) + text[start + rng.choice([0, 0, 1, 5, 40]) :]
        try:
            machine = parse_dot(text)
        except InputError:
            outcomes.add("refused")
        else:
            assert Machine.from_aalpy(machine.to_aalpy()).inputs == machine.inputs
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def build_graph(*statements):
    return "digraph { __start0 -> p; " + "; ".join(statements) + " }"


def test_html_label_has_inputs_above_the_output():
    text = build_graph(
        "p -> q [label=<GET /a | put<br/>2 / 3>]",
        "q -> p [label=<GET /a<br />4 / 5>]",
        "q -> q [label=<put<BR/>x>]",
    )
    expected = ("mealy", ("GET /a", "put"), ((1, 1), (0, 1)), (("2 / 3", "2 / 3"), ("4 / 5", "x")))
    assert get_canonical_form(parse_dot(text)) == expected


def test_html_lines_can_be_separate_transitions():
    assert parse_dot(build_graph("p -> p [label=<a/x<br/>b/y>]")).outputs == (("x", "y"),)
    assert parse_dot(build_graph("p [shape=doublecircle]", "p -> p [label=<a<br/>b>]")).inputs == ("a", "b")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["PUT /v1/item / 201", "DELETE / / 204 / gone"], None),
        (["PUT /v1/item / 201", "quit/bye"], {"PUT /v1/item": "201", "quit": "bye"}),
        (["tcp/ip / up", "ping / text/plain"], {"tcp/ip": "up", "ping": "text/plain"}),
        (["hello/hello / cert", "alert/close"], {"hello": "hello / cert", "alert": "close"}),
        (["PUT /v1/201"], None),
    ],
)
def test_slash_in_an_input(labels, expected):
    text = build_graph(*(f'p -> p [label="{label}"]' for label in labels))
    if expected is None:
        with pytest.raises(InputError, match="ambiguous label"):
            parse_dot(text)
        return
    machine = parse_dot(text)
    assert dict(zip(machine.inputs, machine.outputs[0], strict=True)) == expected


def test_paths_as_dfa_inputs():
    machine = parse_dot(build_graph("p [shape=doublecircle]", 'p -> p [label="GET /a/b"]'))
    assert (machine.kind, machine.inputs) == ("dfa", ("GET /a/b",))


@pytest.mark.parametrize(
    ("statements", "outputs"),
    [
        (["sink [shape=doublecircle]", "p -> sink [label=x]"], (False, True, False)),
        (['p -> sink [label="x/undefined"]'], (("undefined",), ("undefined_",), ("undefined_",))),
        (['p [label="p|0"]', 'sink [label="sink|1"]', "p -> sink [label=x]"], ("0", "1", "undefined")),
    ],
)
def test_partial_machine_needs_add_sink(statements, outputs):
    text = build_graph(*statements)
    with pytest.raises(InputError, match="add_sink=True"):
        parse_dot(text)
    machine = parse_dot(text, add_sink=True)
    assert machine.states == ("p", "sink", "sink_")
    assert machine.successors == ((1,), (2,), (2,))
    assert machine.outputs == outputs


def test_add_sink_leaves_a_complete_machine_unchanged():
    assert read_dot(DOOR, add_sink=True) == read_dot(DOOR)


@pytest.mark.parametrize("prefix", ["send:", "send/ack:", ""])
def test_stochastic_model_is_refused(prefix):
    text = build_graph(
        f'p -> p [label="{prefix}0.33"]', f'p -> q [label="{prefix}0.66"]', f'q -> q [label="{prefix}1"]'
    )
    with pytest.raises(InputError, match="stochastic model"):
        parse_dot(text)


def test_numbers_that_are_no_distribution_are_symbols():
    assert parse_dot(build_graph('p -> p [label="volts:0.5"]')).inputs == ("volts:0.5",)
