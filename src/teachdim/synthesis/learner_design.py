"""The entry point of learner synthesis: validates the arguments and dispatches on the teacher."""

from collections.abc import Mapping
from typing import Any

from teachdim.core.errors import InputError, Stopped, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Question
from teachdim.core.validation import validate_boolean, validate_string
from teachdim.dimensions.certification import accept_certify
from teachdim.games.rules import GameRules
from teachdim.io.source_arguments import accept_any_source
from teachdim.learners.designed import GlobalLearner
from teachdim.runtime.budget import Budget
from teachdim.synthesis.best_teacher.extended_queries import solve_with_extended_queries
from teachdim.synthesis.best_teacher.search import solve_for_best_teacher
from teachdim.synthesis.problem import DEFAULT_SETTINGS, CooperativeProblem, DesignProblem, SynthesisSettings
from teachdim.synthesis.query_problem import QueryProblem, compute_trivial_bounds, evaluate_learner
from teachdim.synthesis.random_teacher.search import solve_for_random_teacher
from teachdim.synthesis.worst_teacher.search import solve_for_worst_teacher

FAMILIES = ("const", "global", "gvs", "local", "wsls", "lvs")


@accept_any_source
@accept_certify
def design(
    hypotheses: HypothesisClass,
    *,
    family: str = "lvs",
    protocol: str = "samples",
    teacher: str = "best",
    start: str | None = None,
    positive: bool = False,
    weights: Mapping[Any, Any] | None = None,
    membership: bool = False,
    improper: bool = False,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Find the collusion-free learner of a family with the minimum worst-case cost (Mansouri et al., 2019).

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `teachdim.load` accepts.
    family : {"const", "global", "gvs", "local", "wsls", "lvs"}
        What a preference may depend on. ``const``: nothing. ``global``: only the candidate. ``gvs``: also the
        version space. ``local``: also the current row. ``lvs``: both. ``wsls``: both, but the learner keeps a
        consistent row.
    protocol, teacher, start, positive, weights
        The rules of the game, as in `teachdim.teach_all`.
    membership : bool
        Under ``queries``, the learner may also query one cell (Kumar et al., 2021).
    improper : bool
        Under ``queries``, the learner may also query a labelling that is not a row.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        All cores by default.

    Returns
    -------
    Answer
        The cost, or bounds if the search is stopped or too large. The witness is a learner that achieves the
        upper bound, which `teachdim.teach` accepts.

    Examples
    --------
    >>> import teachdim as td
    >>> warmuth = td.load("warmuth")
    >>> [td.design(warmuth, family=family).value for family in ["const", "gvs", "lvs"]]
    [3, 2, 1]
    >>> td.teach_all(warmuth, learner=td.design(warmuth).witness).worst.value
    1
    """
    if validate_string("family", family) not in FAMILIES:
        raise UnknownNameError("family", family, FAMILIES)
    rules = GameRules(hypotheses, protocol, teacher, start, positive, weights)
    hypotheses.require_complete("design")
    membership = validate_boolean("membership", membership)
    improper = validate_boolean("improper", improper)
    if membership or improper:
        _check_extended_queries("membership" if membership else "improper", rules, family)
    with Budget(time_limit, threads):
        return synthesize_learner(rules, family, membership=membership, improper=improper)


def synthesize_learner(
    rules: GameRules,
    family: str,
    *,
    membership: bool = False,
    improper: bool = False,
    settings: SynthesisSettings = DEFAULT_SETTINGS,
) -> Answer:
    """Return the answer of `design` for validated arguments, within the current budget."""
    options = {"family": family, **rules.to_options(), "membership": membership, "improper": improper}
    question = Question("design", rules.hypotheses, options)
    try:
        reason = DesignProblem(rules, family).find_infeasibility_reason()
    except Stopped:
        return Answer(question, family, lower=0, upper=None)
    if reason:
        return Answer.create_impossible(question, family, reason)
    if rules.teacher.is_cooperative and not membership and not improper:
        return solve_for_best_teacher(question, CooperativeProblem(rules, family, settings=settings))
    problem = QueryProblem(rules, family, membership=membership, improper=improper, settings=settings)
    return _solve_query_problem(question, problem)


def _check_extended_queries(parameter: str, rules: GameRules, family: str) -> None:
    """Raise `InputError` unless the kind of query that ``parameter`` enables is defined for the game."""
    subject = format_parameter(parameter, True)
    teacher = rules.teacher
    if (
        family != "lvs"
        or rules.protocol != "queries"
        or not (teacher.is_cooperative or teacher.is_adversarial)
    ):
        raise InputError(
            f"{subject} needs {format_parameter('family', 'lvs')}, {format_parameter('protocol', 'queries')} "
            f"and {format_parameter('teacher')} best or worst."
        )
    if rules.positive:
        raise InputError(
            f"{subject} cannot be used with {format_parameter('positive', True)}, "
            "which leaves some queries unanswered."
        )


def _solve_query_problem(question: Question, problem: QueryProblem) -> Answer:
    bounds = compute_trivial_bounds(problem)
    details = {}
    if bounds.is_solved:
        pass
    elif problem.family == "const":
        details = evaluate_learner(problem, bounds, GlobalLearner(problem.hypotheses))
    elif problem.teacher.is_cooperative:
        solve_with_extended_queries(problem, bounds)
    elif problem.teacher.is_random:
        details = solve_for_random_teacher(problem, bounds)
    else:
        solve_for_worst_teacher(problem, bounds)
    return Answer(
        question,
        problem.family,
        lower=bounds.lower,
        upper=bounds.upper,
        witness=bounds.incumbent,
        details=details,
    )
