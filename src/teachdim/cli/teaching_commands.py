"""The commands that involve a learner: ``teach``, ``tutor``, ``design``, ``automaton`` and ``test-suite``."""

from dataclasses import fields, is_dataclass, replace
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from teachdim.cli.options import (
    ClusterOptions,
    GameOptions,
    NoiseOptions,
    Plot,
    Positive,
    ReadOptions,
    RunOptions,
    SelectionOption,
    SelectionOptions,
    SolveOptions,
    Start,
    TeachGameOptions,
)
from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter

if TYPE_CHECKING:
    from teachdim.cli.running import Job

_LEARNER_HELP = (
    "const, order, fewest-positives, most-positives, fewest-states, hamming, manhattan, max-min, vc, bayes, "
    "rank:FILE, distance:FILE, or a saved result of design."
)
_Effort = Annotated[float, Option(metavar="FACTOR", help="Multiply the search's work limit by this.")]
_MachineKind = Annotated[
    Literal["dfa", "mealy", "moore"] | None, Option(help="The kind of machine. Detected by default.")
]
_AddSink = Annotated[bool, Option("--add-sink", help="Lead each missing transition to a new sink state.")]


def run_teach(
    read_options: ReadOptions,
    game_options: TeachGameOptions,
    selection_options: SelectionOptions,
    noise_options: NoiseOptions,
    run_options: SolveOptions,
    cluster_options: ClusterOptions,
    targets: Annotated[
        list[str] | None, Argument(metavar="[TARGET…]", help="The rows to teach. All by default.")
    ] = None,
    learner: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"{_LEARNER_HELP} const by default. Repeat it for one lesson for all."),
    ] = None,
    per_label: Annotated[
        bool, Option("--per-label", help="With --label: one diagnosis per outcome, true of all its rows.")
    ] = False,
    max_examples: Annotated[
        int | None, SelectionOption(metavar="K", min=1, help="The K examples that leave the fewest rows.")
    ] = None,
    plot: Plot = None,
) -> None:
    """Find the shortest lesson for each target: the examples that bring a learner to it."""
    arguments = locals()
    from teachdim.cli.running import open_job, prepare_plot
    from teachdim.games.rules import GameRules
    from teachdim.io.catalogue import TableRequiredError

    draw_plot = prepare_plot(plot, "--max-examples", max_examples)
    learner_names = learner or ["const"]
    learner_paths = [name.removeprefix("rank:").removeprefix("distance:") for name in learner_names]
    input_paths = [read_options.source, selection_options.costs, game_options.weights, noise_options.prior]
    with open_job(run_options, *input_paths, *learner_paths, cluster_options=cluster_options) as job:
        try:
            hypotheses = job.load_class(read_options)
        except TableRequiredError:
            if not targets or "*" in read_options.source:
                raise
            _refuse_table_options(arguments)
            if len(learner_names) > 1:
                raise InputError("Several learners need the whole table, which is past the limits.") from None
            _teach_without_table(job, read_options.source, targets, learner_names[0])
            return
        column_keywords = job.read_number_files(selection_options.to_keywords(read_options), hypotheses)
        game_keywords = job.read_number_files(game_options.to_keywords(hypotheses), hypotheses)
        noise_keywords = job.read_number_files(vars(noise_options), hypotheses)
        has_noise = noise_options != NoiseOptions()
        is_variant = per_label or max_examples or has_noise or isinstance(game_keywords["start"], list)
        if learner_names == ["const"] and game_options.protocol == "samples" and not is_variant:
            # These lessons are teaching sets, so the slow import of the game solvers is skipped.
            from teachdim.games.lesson import compute_teaching_set_lessons

            rules = GameRules(hypotheses, **game_keywords)
            solver = partial(compute_teaching_set_lessons, positive=rules.positive)
        else:
            from teachdim.games.teaching import teach_all
            from teachdim.learners.registry import resolve_learner

            learners = [
                name if name == "bayes" else job.read_input(name, partial(resolve_learner, name, hypotheses))
                for name in learner_names
            ]
            solver = partial(
                teach_all,
                learner=learners if len(learners) > 1 else learners[0],
                per_label=per_label,
                max_examples=max_examples,
                seed=run_options.seed,
                **game_keywords,
                **noise_keywords,
            )
        result = job.run_solver(
            lambda: solver(hypotheses, targets or None, **column_keywords, **vars(cluster_options)),
            output_line_count=2 * len(targets or hypotheses),
        )
        draw_plot(result)


def _refuse_table_options(arguments: dict[str, Any]) -> None:
    """Raise `InputError` if one of the ``arguments`` of `run_teach` sets an option that needs a table."""
    changed = []
    for name, parameter in signature(run_teach).parameters.items():
        value = arguments[name]
        if is_dataclass(value) and name != "run_options":
            changed += [each.name for each in fields(value) if getattr(value, each.name) != each.default]
        elif value != parameter.default:
            changed.append(name)
    for name in changed:
        if name not in ("source", "targets", "learner", "run_options"):
            raise InputError(f"{format_parameter(name)} needs the whole table, which is past the limits.")


def _teach_without_table(job: Job, source: str, targets: list[str], learner: str) -> None:
    from teachdim.cli.terminal import print_stderr
    from teachdim.dimensions.implicit import compute_implicit_lessons

    print_stderr(f"Read {source}: an implicit class, since its table is past the limits.")
    # The witness already has the evidence for the lower bound.
    job = replace(job, options=replace(job.options, certify=False))  # type: ignore[call-arg]
    job.run_solver(lambda: compute_implicit_lessons(source, targets, learner))


def run_tutor(
    read_options: ReadOptions,
    noise_options: NoiseOptions,
    target: Annotated[str, Argument(metavar="TARGET", help="The row to teach.")],
    learner: Annotated[str, Option(metavar="NAME", help=_LEARNER_HELP)] = "const",
    start: Start = None,
    positive: Positive = False,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", min=0, help="For planning the lesson. 0 for no limit.")
    ] = 5,
) -> None:
    """Teach one row to a student in the terminal, who replies with guesses or labels."""
    from teachdim.cli.running import open_job
    from teachdim.cli.terminal import watch_progress
    from teachdim.cli.tutor_session import TutorSession, configure_input
    from teachdim.games.teaching import teach

    if "-" in (read_options.source, learner, str(noise_options.prior)):
        raise InputError("tutor reads the student's replies from standard input, so no file can be -.")
    with open_job(RunOptions(time_limit=time_limit)) as job:
        hypotheses = job.load_class(read_options)
        noise_keywords = job.read_number_files(vars(noise_options), hypotheses)
        keywords = noise_keywords if learner == "bayes" else {}
        with watch_progress(job.budget):
            lesson = teach(hypotheses, target, learner=learner, start=start, positive=positive, **keywords)
    configure_input()
    if not TutorSession(lesson, noise_keywords).run_lesson():
        raise SystemExit(1)


def run_design(
    read_options: ReadOptions,
    game_options: GameOptions,
    run_options: SolveOptions,
    family: Annotated[str, Option(metavar="NAME", help="const, global, gvs, local, wsls or lvs.")] = "lvs",
    membership: Annotated[
        bool, Option("--membership", help="The learner may also query a single cell.")
    ] = False,
    improper: Annotated[bool, Option("--improper", help="The learner may query any labelling.")] = False,
) -> None:
    """Find the learner of a family that needs the fewest examples. Save it with -o, for teach --learner."""
    from teachdim.cli.running import open_job
    from teachdim.synthesis.learner_design import design

    with open_job(run_options, read_options.source, game_options.weights) as job:
        hypotheses = job.load_class(read_options)
        keywords = job.read_number_files(vars(game_options), hypotheses)
        job.run_solver(
            lambda: design(hypotheses, family=family, membership=membership, improper=improper, **keywords),
            output_line_count=len(hypotheses),
        )


def run_automaton(
    model: Annotated[
        str, Argument(metavar="MODEL.dot", help="A DFA, Mealy or Moore machine, or - for standard input.")
    ],
    run_options: SolveOptions,
    learner: Annotated[Literal["lstar", "kv", "lsharp"], Option(help="AALpy's L*, KV or L#.")] = "lstar",
    teacher: Annotated[
        Literal["best", "shortest", "random"], Option(help="How counterexamples are chosen.")
    ] = "best",
    effort: _Effort = 1,
    kind: _MachineKind = None,
    add_sink: _AddSink = False,
) -> None:
    """Teach an automaton to one of AALpy's learners with the fewest counterexamples."""
    from teachdim.automata import read_dot, teach
    from teachdim.cli.running import open_job
    from teachdim.cli.terminal import print_stderr

    with open_job(run_options, model) as job:
        machine = job.read_input(model, lambda: read_dot(model, kind, add_sink=add_sink))
        print_stderr(f"Read a {machine}.")
        job.run_solver(lambda: teach(machine, learner, teacher, effort=effort, seed=run_options.seed))


def run_test_suite(
    run_options: SolveOptions,
    model: Annotated[
        str | None,
        Argument(metavar="[MODEL.dot]", help="A DFA, Mealy or Moore machine, or - for standard input."),
    ] = None,
    extra_states: Annotated[
        int, Option(metavar="K", help="How many more states than the model an implementation may have.")
    ] = 0,
    regex: Annotated[
        str | None, Option(metavar="PATTERN", help="A regular expression, instead of MODEL.dot.")
    ] = None,
    alphabet: Annotated[
        str | None,
        Option(metavar="CHARACTERS", help="The inputs for --regex. By default, those that it names."),
    ] = None,
    effort: _Effort = 1,
    kind: _MachineKind = None,
    add_sink: _AddSink = False,
) -> None:
    """Find a small complete test suite for an automaton or a regular expression."""
    from teachdim.automata import build_test_suite, parse_regex, read_dot
    from teachdim.cli.running import open_job
    from teachdim.cli.terminal import print_stderr

    if model is not None and regex is None and alphabet is None:
        read_machine = partial(read_dot, model, kind, add_sink=add_sink)
    elif model is None and regex is not None and kind is None and not add_sink:
        read_machine = partial(parse_regex, regex, alphabet)
    else:
        raise InputError("Give either MODEL.dot [--kind] [--add-sink], or --regex PATTERN [--alphabet].")
    with open_job(run_options, model) as job:
        machine = job.read_input(model, read_machine)
        print_stderr(f"Read a {machine}.")
        job.run_solver(lambda: build_test_suite(machine, extra_states, effort=effort, seed=run_options.seed))
