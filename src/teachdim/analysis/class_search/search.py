"""`hunt`: the search for classes that satisfy a condition, and their witnesses."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from os import PathLike

from teachdim.analysis.class_search.conditions import Condition
from teachdim.analysis.class_search.filtering import ClassPredicate
from teachdim.analysis.class_search.measures import (
    MEASURES,
    POSITIVE_HUNT_MEASURES,
    decode_class,
    infer_ranges,
    solve_measure,
)
from teachdim.analysis.class_search.results import (
    ROWS_PER_WITNESS,
    HuntResult,
    estimate_output_seconds,
    seconds_per_row,
    truncate_results,
)
from teachdim.analysis.class_search.shards import (
    CensusEntry,
    HuntPlan,
    ShardResult,
    create_checkpoint,
)
from teachdim.core.errors import InputError, Stopped, UnknownNameError
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Question
from teachdim.core.validation import (
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_names,
    validate_path,
    validate_string,
)
from teachdim.dimensions.combined import MEASURE_ALIASES
from teachdim.io.options import Radius, validate_radius
from teachdim.runtime.budget import Budget, create_grace_budget, get_budget
from teachdim.runtime.checkpoint import Checkpoint
from teachdim.runtime.tasks import open_executor, run_tasks
from teachdim.solvers.hypercube.encoding import get_size_key
from teachdim.solvers.measures import compression

MAX_INSTANCES = 16
MAX_RESTARTS = 1_000_000
_MIN_WITNESS_SECONDS = 0.3
_EVERY_CLASS = "hypotheses >= 1"


def hunt(
    condition: str | ClassPredicate = _EVERY_CLASS,
    *,
    instances: int,
    all: bool = False,
    census: Iterable[str] = (),
    positive: bool = False,
    graphs: bool = False,
    radius: Radius = 1,
    symmetry: str | None = None,
    restarts: int = 10_000,
    witnesses: int = 100,
    seed: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> HuntResult:
    """Search for a binary class that satisfies a condition and has the fewest rows.

    Up to five instances, every class is visited once up to permuting and flipping columns. Beyond that the
    search is local, and an empty result proves nothing. A condition that proved inequalities exclude needs
    no search.

    Parameters
    ----------
    condition : str or callable
        Comparisons of dimensions, family costs (from the best start), ``hypotheses`` and integers. Or a
        function that takes a `HypothesisClass` and returns whether it matches.
    instances : int
        The number of columns, from 1 to 16.
    all : bool
        Return every match, not only a smallest one.
    census : iterable of str
        Measures whose joint distribution over the matches is counted.
    positive : bool
        Use only yes-labelled examples for td, rtd, nctd and tdmin, and distinguish flipped columns.
    graphs : bool
        Search the graphs on ``instances`` nodes, with their balls as rows. Exhaustive up to eight nodes.
    radius : int or "all"
        The radius of the balls, with ``graphs``.
    symmetry : {"cyclic"}, optional
        Search only classes that are closed under rotating the columns.
    restarts : int
        The maximum number of local searches.
    witnesses : int
        The number of classes that get a checkable answer for each measure.
    seed : int
        The seed of the local searches.
    checkpoint : path, optional
        A directory in which completed shards are saved, and from which the search resumes.
    executor : concurrent.futures.Executor, optional
        Runs the shards. Local threads by default.
    scheduler : str, optional
        The address of a Dask scheduler that runs the shards.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        All cores by default.

    Returns
    -------
    HuntResult
        It has ``classes``, ``graphs``, ``answers``, ``census``, ``searched``, ``complete``, ``stopped`` and
        ``settled``.

    Examples
    --------
    Warmuth's class is the smallest whose rtd exceeds its vcd (Mansouri et al., 2019, footnote 4):

    >>> import teachdim as td
    >>> found = td.hunt("rtd > vcd", instances=5)
    >>> len(found.classes[0]), found.answers[0]["rtd"].value, found.complete
    (10, 3, True)
    """
    radius = validate_radius(radius)
    if not validate_boolean("graphs", graphs) and radius != 1:
        raise InputError(f"{format_parameter('radius', radius)} needs {format_parameter('graphs', True)}.")
    plan = HuntPlan(
        condition=Condition.parse(
            _EVERY_CLASS if callable(condition) else validate_string("condition", condition)
        ),
        predicate=condition if callable(condition) else None,
        positive=validate_boolean("positive", positive),
        radius=radius if graphs else None,
        instances=validate_integer("instances", instances, 1, MAX_INSTANCES),
        find_all=validate_boolean("all", all),
        census=_validate_census(census),
        symmetry=None if symmetry is None else validate_choice("symmetry", symmetry, ["cyclic"]),
        seed=validate_integer("seed", seed),
    )
    restarts = validate_integer("restarts", restarts, 1, MAX_RESTARTS)
    witnesses = validate_integer("witnesses", witnesses, 0, 10**9)
    store = None if checkpoint is None else create_checkpoint(validate_path("checkpoint", checkpoint), plan)
    _validate_plan(plan, has_checkpoint=store is not None)
    with Budget(time_limit, threads):
        with open_executor(executor, scheduler) as workers:
            results, is_finished = _search_shards(plan, restarts, workers, store)
        census_entries = _merge_census(results)
        words = _select_classes(plan, results, census_entries)
        output_seconds = sum(map(estimate_output_seconds, results)) if plan.find_all else 0.0
        answers = _compute_witnesses(plan, words[:witnesses], output_seconds)
    return HuntResult(
        question=Question("hunt", None, plan.build_options()),
        searched=sum(result.searched for result in results),
        complete=is_finished and (plan.is_exhaustive or plan.is_decided_by_theorem),
        stopped=not is_finished,
        settled=plan.is_decided_by_theorem,
        _graph_by_word={word: graph for result in reversed(results) for word, graph in result.graphs},
        answers=answers,
        _words=words,
        _census_entries=census_entries,
    )


def _validate_plan(plan: HuntPlan, *, has_checkpoint: bool) -> None:
    """Reject the options that cannot be combined."""
    names = plan.condition.measures + plan.census
    if plan.radius is not None and plan.symmetry:
        raise InputError(
            f"{format_parameter('symmetry')} cannot be used with {format_parameter('graphs', True)}."
        )
    if plan.census and not plan.is_enumerated:
        raise InputError(
            "A census lists every class, so it needs at most 5 instances, 6 with a symmetry, or 8 for graphs."
        )
    if plan.predicate is not None and has_checkpoint:
        raise InputError(
            "checkpoint needs a condition as text, since it cannot tell if a function has changed."
        )
    for name in names:
        if plan.positive and name not in POSITIVE_HUNT_MEASURES:
            raise InputError(f"A hunt cannot use {name} with {format_parameter('positive', True)}.")
    if "ucs" in names and plan.instances > compression.MAX_COLUMNS:
        raise InputError(f"A hunt with ucs needs at most {compression.MAX_COLUMNS} instances.")


def _validate_census(census: Iterable[str]) -> tuple[str, ...]:
    given_names = [census] if isinstance(census, str) else validate_names("census", census)
    names = tuple(dict.fromkeys(MEASURE_ALIASES.get(name, name) for name in given_names))
    for name in names:
        if name not in MEASURES:
            raise UnknownNameError("measure", name, MEASURES)
    return names


def _search_shards(
    plan: HuntPlan, restarts: int, executor: Executor, checkpoint: Checkpoint[ShardResult] | None
) -> tuple[list[ShardResult], bool]:
    """Return the results of the required shards, and whether none is missing."""
    budget = get_budget()
    output_seconds = 0.0

    def record_result(index: int, result: ShardResult) -> int | None:
        nonlocal output_seconds
        output_seconds += estimate_output_seconds(result)
        return plan.count_required_shards(index, result)

    task_results = run_tasks(
        lambda index: partial(HuntPlan.search_shard, index=index),
        plan.count_shards(restarts),
        executor,
        context=plan,
        activity="hunting",
        show_total=plan.is_enumerated,
        checkpoint=checkpoint,
        on_result=record_result,
        should_stop=lambda: plan.find_all and output_seconds > budget.remaining_seconds,
    )
    results = list(task_results.by_index.values())
    if plan.find_all:  # a checkpoint may hold more classes than there is time to write
        results = truncate_results(results, budget.remaining_seconds)
    return results, task_results.is_complete and len(results) == len(task_results.by_index)


def _merge_census(results: list[ShardResult]) -> list[CensusEntry]:
    merged: dict[tuple[int, ...], CensusEntry] = {}
    for result in results:
        for entry in result.census_entries:
            previous = merged.get(entry.values, entry._replace(class_count=0))
            merged[entry.values] = CensusEntry(
                values=entry.values,
                class_count=previous.class_count + entry.class_count,
                smallest=min(previous.smallest, entry.smallest, key=get_size_key),
            )
    return sorted(merged.values())


def _select_classes(
    plan: HuntPlan, results: list[ShardResult], census_entries: list[CensusEntry]
) -> list[int]:
    """Return every match, a smallest one per census entry, or a smallest one, by ascending row count."""
    if census_entries and not plan.find_all:
        return sorted((entry.smallest for entry in census_entries), key=get_size_key)
    words = [word for result in results for word in result.found]
    # Enumerated shards are disjoint and ordered by row count, which avoids sorting a million classes.
    ordered = words if plan.is_enumerated else sorted(set(words), key=get_size_key)
    return ordered if plan.find_all else ordered[:1]


def _compute_witnesses(plan: HuntPlan, words: list[int], output_seconds: float) -> list[dict[str, Answer]]:
    """Return the public solvers' answers for as many of ``words`` as the time limit allows.

    ``output_seconds`` are reserved for writing the classes, and more is reserved for each answer.
    """
    budget = get_budget()
    names = dict.fromkeys(plan.condition.measures + plan.census)
    answers: list[dict[str, Answer]] = []
    timeout = max(budget.remaining_seconds - output_seconds, _MIN_WITNESS_SECONDS)
    seconds_per_class = len(names) * ROWS_PER_WITNESS * seconds_per_row.get()
    witness_budget = create_grace_budget() if budget.expired else Budget(timeout)
    with witness_budget, suppress(Stopped):
        for word in words:
            witness_budget.raise_if_expired()
            if len(answers) * seconds_per_class > witness_budget.remaining_seconds:
                break
            budget.report_progress("finding witnesses", len(answers), len(words))
            hypotheses = decode_class(word, plan.instances)
            known = {"hypotheses": word.bit_count()}
            ranges = infer_ranges(plan.instances, known, plan.positive)
            answers.append(
                {name: solve_measure(name, hypotheses, ranges[name][0], plan.positive) for name in names}
            )
    return answers
