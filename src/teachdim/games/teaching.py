"""The cost of teaching a target to a learner, with the lesson that achieves it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from math import inf
from typing import Any, cast

from teachdim.core.bounds import Bounds
from teachdim.core.display import Json
from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Question
from teachdim.core.validation import validate_boolean, validate_integer, validate_key, validate_keys
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.resuming import CheckpointPath
from teachdim.dimensions.size_limits import compute_best_examples, refuse_options
from teachdim.dimensions.teaching_sets import resolve_targets
from teachdim.games.bayes import NoiseModel, compute_bayes_lessons
from teachdim.games.best_teacher import solve_best_teacher
from teachdim.games.fixed_policy import solve_fixed_policy
from teachdim.games.game import DEFAULT_SETTINGS, GameSettings, TeachingGame
from teachdim.games.group_lessons import compute_group_lessons
from teachdim.games.lesson import CurveLesson, Lesson, compute_diagnosis_lessons, compute_teaching_set_lessons
from teachdim.games.rules import GameRules
from teachdim.games.strategy import BoundsByTarget, Strategy, create_initial_state, serialize_states
from teachdim.io.source_arguments import accept_any_source
from teachdim.learners.base import Learner
from teachdim.learners.ranked import Const
from teachdim.learners.registry import LearnerLike, resolve_learner
from teachdim.runtime.budget import Budget, get_budget


@accept_any_source
@accept_certify
def teach(
    hypotheses: HypothesisClass,
    target: Hashable,
    *,
    learner: LearnerLike | Sequence[LearnerLike] = "const",
    protocol: str = "samples",
    teacher: str = "best",
    start: Hashable | Iterable[Hashable] | None = None,
    positive: bool = False,
    weights: Mapping[Any, Any] | None = None,
    costs: Mapping[Any, Any] | None = None,
    margin: int = 1,
    require: Iterable[Hashable] = (),
    alternatives: int = 0,
    per_label: bool = False,
    max_examples: int | None = None,
    error_rate: float | Fraction | None = None,
    confidence: float | Fraction | None = None,
    prior: Mapping[Any, Any] | None = None,
    seed: int = 0,
    certify: bool = False,
    scheduler: str | None = None,
    checkpoint: CheckpointPath | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Lesson:
    """Compute the cost of teaching one target, and the lesson. Ties are broken against the teacher.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    target : str
        The row to teach.
    learner : str, Learner, callable or a list of them
        One of `teachdim.learners` or its name, ``rank:FILE``, ``distance:FILE``, a result of `design`, or a
        function ``preference(candidate, version_space, current)``, lowest preferred. ``bayes`` is the noisy
        learner. A list asks for one sequence of examples after which every learner holds the target.
    protocol : {"samples", "queries"}
        Under ``samples`` (Mansouri et al., 2019) the teacher shows any examples, and the cost is their
        number. Under ``queries`` (Kumar et al., 2021) it answers wrong queries, and the cost is their number.
    teacher : {"best", "worst", "random", "binary", "shortest"}
        All but ``best`` need the protocol ``queries``.
    start : str or list of str, optional
        The learner's initial row. The first row by default. A list asks for one sequence of examples that
        works from each of its rows.
    positive : bool
        Whether the teacher may show only examples labelled yes.
    weights : mapping, optional
        For each column, the random teacher's relative probability. ``max-min`` weights its means by them.
    costs, margin, require, alternatives
        As in `teaching_sets`. They need the default learner and protocol, with which a lesson is a minimum
        teaching set.
    per_label : bool
        Whether a target is an outcome of the ``label`` column. Its lesson is a minimum diagnosis: columns on
        which each row of another outcome differs from all of its rows.
    max_examples : int, optional
        Show at most this many examples, with the default learner and protocol. The answer is then the fewest
        rows left, the target included, and its ``curve`` has that number for each smaller limit.
    error_rate, confidence : float or Fraction, optional
        For ``bayes``, which multiplies a row's weight by ``error_rate / (1 - error_rate)`` for each example
        that contradicts it. The target must reach the share ``confidence``. 0.05 and 0.9 by default.
    prior : mapping, optional
        For ``bayes``, the initial weight of every row. They are equal by default.
    seed : int
        The seed of the estimate that accompanies an expected cost that is only bounded.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers run the long parts of the search.
    checkpoint : path, optional
        A directory in which finished work is saved, and from which the search resumes.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Lesson
        The cost, which is exact unless the search is stopped, and its witness.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach(td.load("warmuth"), "h2", learner="hamming")
    h2: 1
      Start: 10 rows, the learner holds h1
      1. x1 = no: 5 rows left, the learner moves to h2
    >>> td.teach(td.load("thresholds:n=7"), "h8", learner="order", protocol="queries", teacher="random").value
    Fraction(363, 140)
    """
    options = locals()
    del options["hypotheses"], options["target"], options["certify"]  # the decorator certifies
    (lesson,) = teach_all(hypotheses, [validate_key("target", target)], **options).values()
    assert isinstance(lesson, Lesson)
    return lesson


@accept_any_source
@accept_certify
def teach_all(
    hypotheses: HypothesisClass,
    targets: Iterable[Hashable] | None = None,
    *,
    learner: LearnerLike | Sequence[LearnerLike] = "const",
    protocol: str = "samples",
    teacher: str = "best",
    start: Hashable | Iterable[Hashable] | None = None,
    positive: bool = False,
    weights: Mapping[Any, Any] | None = None,
    costs: Mapping[Any, Any] | None = None,
    margin: int = 1,
    require: Iterable[Hashable] = (),
    alternatives: int = 0,
    per_label: bool = False,
    max_examples: int | None = None,
    error_rate: float | Fraction | None = None,
    confidence: float | Fraction | None = None,
    prior: Mapping[Any, Any] | None = None,
    seed: int = 0,
    certify: bool = False,
    scheduler: str | None = None,
    checkpoint: CheckpointPath | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answers:
    """Compute the cost of teaching each target, and its lesson. Ties are broken against the teacher.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    targets : iterable of str, optional
        The rows to teach. All by default.
    learner : str, Learner, callable or a list of them
        One of `teachdim.learners` or its name, ``rank:FILE``, ``distance:FILE``, a result of `design`, or a
        function ``preference(candidate, version_space, current)``, lowest preferred. ``bayes`` is the noisy
        learner. A list asks for one sequence of examples after which every learner holds the target.
    protocol : {"samples", "queries"}
        Under ``samples`` (Mansouri et al., 2019) the teacher shows any examples, and the cost is their
        number. Under ``queries`` (Kumar et al., 2021) it answers wrong queries, and the cost is their number.
    teacher : {"best", "worst", "random", "binary", "shortest"}
        All but ``best`` need the protocol ``queries``.
    start : str or list of str, optional
        The learner's initial row. The first row by default. A list asks for one sequence of examples that
        works from each of its rows.
    positive : bool
        Whether the teacher may show only examples labelled yes.
    weights : mapping, optional
        For each column, the random teacher's relative probability. ``max-min`` weights its means by them.
    costs, margin, require, alternatives
        As in `teaching_sets`. They need the default learner and protocol, with which a lesson is a minimum
        teaching set.
    per_label : bool
        Whether a target is an outcome of the ``label`` column. Its lesson is a minimum diagnosis: columns on
        which each row of another outcome differs from all of its rows.
    max_examples : int, optional
        Show at most this many examples, with the default learner and protocol. The answer is then the fewest
        rows left, the target included, and its ``curve`` has that number for each smaller limit.
    error_rate, confidence : float or Fraction, optional
        For ``bayes``, which multiplies a row's weight by ``error_rate / (1 - error_rate)`` for each example
        that contradicts it. The target must reach the share ``confidence``. 0.05 and 0.9 by default.
    prior : mapping, optional
        For ``bayes``, the initial weight of every row. They are equal by default.
    seed : int
        The seed of the estimate that accompanies an expected cost that is only bounded.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers run the long parts of the search.
    checkpoint : path, optional
        A directory in which finished work is saved, and from which the search resumes.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answers
        A `Lesson` for each target, in row order. Its ``worst`` is the learner's cost on the class. The costs
        are exact unless the search is stopped.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("thresholds:n=7"), learner="order").worst.value
    1
    """
    starts = _resolve_starts(hypotheses, start)
    rules = GameRules(
        hypotheses, protocol, teacher, None if starts else cast(Hashable, start), positive, weights
    )
    per_label = validate_boolean("per_label", per_label)
    target_names = None
    if targets is not None and not per_label:
        target_names = [
            hypotheses.names[hypotheses.get_row_index(key)] for key in validate_keys("targets", targets)
        ]
    seed = validate_integer("seed", seed)
    margin = validate_integer("margin", margin, minimum=1)
    alternatives = validate_integer("alternatives", alternatives, minimum=0)
    required_keys = validate_keys("require", require)
    is_bayes = isinstance(learner, str) and learner == "bayes"
    if not is_bayes:
        is_noise_given = {"error_rate": error_rate, "confidence": confidence, "prior": prior}
        refuse_options(
            "A learner other than bayes", {name: value is not None for name, value in is_noise_given.items()}
        )
    # The options that none of bayes, a group and max_examples supports.
    is_given = {
        "costs": costs is not None,
        "margin": margin != 1,
        "require": bool(required_keys),
        "alternatives": alternatives > 0,
        "per_label": per_label,
        "protocol": protocol != "samples",
    }
    is_used = {
        f"A {format_parameter('learner')} other than const": learner != "const"
        and type(learner) is not Const,
        format_parameter("protocol", protocol): protocol != "samples",
        f"A list as {format_parameter('start')}": bool(starts),
        format_parameter("per_label", True): per_label,
        format_parameter("max_examples"): max_examples is not None,
    }
    for feature in filter(is_used.get, is_used):  # only teaching sets run as tasks
        refuse_options(feature, {"scheduler": scheduler is not None, "checkpoint": checkpoint is not None})
    with Budget(time_limit, threads):
        if is_bayes:
            is_given |= {"max_examples": max_examples is not None, "start": start is not None}
            refuse_options("The learner bayes", is_given | {"label": bool(hypotheses.outcomes)})
            model = NoiseModel.from_arguments(hypotheses, error_rate, confidence, prior)
            return compute_bayes_lessons(hypotheses, target_names, model, rules.positive)
        if starts or isinstance(learner, list | tuple):
            is_given["max_examples"] = max_examples is not None
            refuse_options("A lesson for several learners or starts", is_given)
            learners = _resolve_learners(hypotheses, learner)
            return compute_group_lessons(
                hypotheses, target_names, learners, starts or [rules.start], rules.positive
            )
        learner = resolve_learner(cast(LearnerLike, learner), hypotheses).with_weights(rules.weights)
        if max_examples is not None:
            is_given |= {"learner": type(learner) is not Const, "start": start is not None}
            refuse_options(format_parameter("max_examples"), is_given)
            answers = compute_best_examples(hypotheses, target_names, max_examples, rules.positive)
            return answers.map_answers(CurveLesson.from_answer)
        if per_label:
            refuse_options(format_parameter("per_label", True), {"start": start is not None})
            return compute_diagnosis_lessons(
                rules,
                targets,
                is_const_learner=type(learner) is Const,
                costs=costs,
                margin=margin,
                require=required_keys,
                alternatives=alternatives,
            )
        if type(learner) is Const and protocol == "samples":
            return compute_teaching_set_lessons(
                hypotheses,
                target_names,
                positive=positive,
                costs=costs,
                margin=margin,
                require=[hypotheses.instances[hypotheses.get_column_index(key)] for key in required_keys],
                alternatives=alternatives,
                scheduler=scheduler,
                checkpoint=checkpoint,
            )
        if costs is not None or margin != 1 or required_keys or alternatives:
            parameters = ", ".join(map(format_parameter, ["costs", "margin", "require"]))
            raise InputError(
                f"{parameters} and {format_parameter('alternatives')} choose among teaching sets, "
                "so they need the default learner and protocol."
            )
        hypotheses.require_complete(
            "The protocol queries" if type(learner) is Const else f"The learner {learner.name}"
        )
        return compute_lessons(rules, learner, resolve_targets(hypotheses, target_names).tolist(), seed=seed)


def _resolve_starts(hypotheses: HypothesisClass, start: Any) -> list[int]:
    """Return the rows of a list of starts, or none for one start, which may be a tuple of a MultiIndex."""
    is_single = isinstance(start, str | bytes) or (isinstance(start, tuple) and start in hypotheses)
    if is_single or not isinstance(start, Iterable):
        return []
    rows = sorted(set(map(hypotheses.get_row_index, validate_keys("start", start))))
    if not rows:
        raise InputError(f"{format_parameter('start')} must name at least one row.")
    return rows


def _resolve_learners(hypotheses: HypothesisClass, learner: Any) -> list[Learner]:
    members = learner if isinstance(learner, list | tuple) else [learner]
    if not members:
        raise InputError(f"{format_parameter('learner')} must name at least one learner.")
    return [resolve_learner(member, hypotheses) for member in members]


def compute_lessons(
    rules: GameRules,
    learner: Learner,
    targets: list[int],
    *,
    seed: int = 0,
    settings: GameSettings = DEFAULT_SETTINGS,
) -> Answers:
    """Solve the game for each of ``targets`` within the current budget. Each `Lesson` is built on access."""
    budget = get_budget()
    hypotheses = rules.hypotheses
    teacher = rules.teacher
    names = [hypotheses.names[target] for target in targets]
    question = Question("teach", hypotheses, {"learner": learner.describe(hypotheses), **rules.to_options()})
    if reason := learner.find_inapplicability_reason(hypotheses):
        return Answers.from_answers(
            question, [Lesson.create_not_applicable(question, name, reason) for name in names]
        )

    game = None
    bounds_by_target: BoundsByTarget = {
        target: Bounds(maximize=not teacher.is_cooperative) for target in targets
    }
    estimates: dict[int, Json] = {}
    with suppress(Stopped):
        game = TeachingGame(rules, learner, settings)
        estimates = solve_game(game, bounds_by_target, seed)
        if budget.remaining_seconds < inf:  # a time limit covers the witnesses, which are otherwise lazy
            for bounds in bounds_by_target.values():
                budget.raise_if_expired()
                if bounds.incumbent:
                    bounds.incumbent.build_states()

    impossible_reason = "The learner can ask about a row that no example of the teacher's contradicts."
    if teacher.is_cooperative:
        impossible_reason = "No yes-labelled examples bring the learner to it."

    @cache
    def get_lesson(index: int) -> Answer:
        bounds = bounds_by_target[targets[index]]
        details = {}
        if teacher.is_random and bounds.lower < inf:
            bounds.lower = Fraction(bounds.lower)
            bounds.upper = inf if bounds.upper == inf else Fraction(bounds.upper)
            if estimate := estimates.get(targets[index]):
                details["estimate"] = estimate
        return Lesson.from_bounds(
            question, names[index], bounds, bounds.incumbent, impossible_reason, details=details, game=game
        )

    return Answers(question, names, get_lesson)


def solve_game(game: TeachingGame, bounds_by_target: BoundsByTarget, seed: int = 0) -> dict[int, Json]:
    """Tighten each target's bounds. Return the random teacher's estimates for the unsolved targets."""
    for target, bounds in bounds_by_target.items():
        if game.has_zero_cost(target):
            states = serialize_states(game, target, create_initial_state(game, target), lambda _: ())
            bounds.update_incumbent(0, Strategy(game, target, states))
            bounds.tighten_upper(0)
        elif game.has_examples(target) or not game.teacher.gives_examples:
            bounds.tighten_lower(1)
        else:
            bounds.tighten_lower(inf)
    if not game.teacher.is_cooperative:
        return solve_fixed_policy(game, bounds_by_target, seed)
    solve_best_teacher(game, bounds_by_target)
    return {}
