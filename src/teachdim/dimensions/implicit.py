"""`teach_implicit`: minimum teaching sets in classes that are too large to list."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from teachdim.core.bounds import StopReason
from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.implicit_class import ImplicitClass
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Question
from teachdim.core.validation import make_argument_error, validate_string
from teachdim.dimensions.teaching_sets import TeachingSet
from teachdim.io import catalogue
from teachdim.runtime.budget import Budget, get_budget
from teachdim.solvers.implicit.boxes import Conjunctions, Rectangles
from teachdim.solvers.implicit.halfspaces import Halfspaces
from teachdim.solvers.implicit.search import ImplicitTeachingSearch

MAX_VARIABLES = 10_000
MAX_GRID_SIZE = 10**18

#: For each name in `catalogue.IMPLICIT_NAMES`.
_BUILDERS: dict[str, Callable[..., Conjunctions | Rectangles | Halfspaces]] = {
    "monomials": partial(Conjunctions, has_negation=False),
    "conjunctions": Conjunctions,
    "rectangles": Rectangles,
    "halfspaces": Halfspaces,
}


class ImplicitTeachingSet(TeachingSet):
    """Examples by name, with ``competitors`` that each need an example of their own."""

    kind = "implicit_teaching_set"

    def __init__(
        self, examples: Mapping[str, str], instances: list[Hashable], competitors: list[str]
    ) -> None:
        self._examples = dict(examples)
        self.instances = instances
        self.competitors = competitors

    def to_json(self) -> Json:
        return super().to_json() | {"competitors": self.competitors}


def teach_implicit(
    hypotheses: ImplicitClass | str,
    target: Any,
    *,
    learner: str = "const",
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Find a minimum teaching set without listing the class.

    Parameters
    ----------
    hypotheses : ImplicitClass or str
        A class of your own, or ``monomials``, ``conjunctions``, ``rectangles`` or ``halfspaces`` with its
        parameters.
    target : object
        A hypothesis. In a built-in class, its name.
    learner : str
        ``const``, or another of the class's ``learners``. Hypotheses that it prefers less than ``target``
        need not be eliminated. The built-in classes other than ``halfspaces`` have ``fewest-positives``.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answer
        Bounds on the number of examples. The witness maps the names of instances to labels. Its
        ``instances`` are the objects themselves, and its ``competitors`` name hypotheses of which no example
        eliminates two.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_implicit("rectangles:n=1000000,d=2", "10-20x30-40", learner="fewest-positives")
    10-20x30-40: 2
      x10_30 = yes, x20_40 = yes
    """
    with Budget(time_limit, threads):
        return compute_implicit_lessons(hypotheses, [target], learner).worst


def compute_implicit_lessons(source: ImplicitClass | str, targets: Sequence[Any], learner: str) -> Answers:
    """Solve each of ``targets`` with an equal share of the remaining time."""
    hypotheses: ImplicitClass
    if isinstance(source, ImplicitClass):
        hypotheses = source
        description: Json = {"name": "python", "type": type(source).__qualname__}
    else:
        hypotheses, description = _build_built_in(source)
        names = [validate_string("target", target) for target in targets]
        targets = list(dict.fromkeys(map(hypotheses.parse_hypothesis, names)))
    if validate_string("learner", learner) not in hypotheses.learners:
        raise InputError(
            f"{format_parameter('learner', learner)} needs the whole table. Without it, this class has the "
            f"learners {', '.join(hypotheses.learners)}."
        )
    question = Question("teach", None, {"implicit_class": description, "preference": learner})
    answers = []
    for index, target in enumerate(targets):
        search = ImplicitTeachingSearch(hypotheses, target, learner)
        with get_budget().create_share(1 / (len(targets) - index)):
            search.run_search()
        answers.append(_create_answer(question, hypotheses, target, search))
    return Answers.from_answers(question, answers)


def _build_built_in(source: object) -> tuple[Conjunctions | Rectangles | Halfspaces, Json]:
    if not isinstance(source, str) or source.partition(":")[0].strip() not in _BUILDERS:
        requirement = f"an ImplicitClass, or one of {', '.join(map(catalogue.format_usage, _BUILDERS))}"
        raise make_argument_error("hypotheses", requirement, source)
    name, parameters = catalogue.parse_specification(source)
    if parameters.get("d", parameters["n"]) > MAX_VARIABLES or parameters["n"] > MAX_GRID_SIZE:
        raise InputError(
            f"The limits are {MAX_VARIABLES:,} variables or axes and {MAX_GRID_SIZE:,} points on an axis, "
            f"and {source} has more."
        )
    return _BUILDERS[name](**parameters), {"name": name, **parameters}


def _create_answer(
    question: Question, hypotheses: ImplicitClass, target: Any, search: ImplicitTeachingSearch
) -> Answer:
    bounds = search.bounds
    name = hypotheses.format_hypothesis(target)
    reason = None
    if bounds.stop_reason is StopReason.TOO_LARGE and not bounds.is_solved:
        reason = "The search reached its limit on competitors and instances."
    if bounds.upper == inf:
        return Answer(question, name, bounds.lower, None, reason=reason)
    instances = bounds.incumbent or list(islice(_iter_informative_instances(hypotheses, target), 1))
    examples = {
        hypotheses.format_instance(instance): _format_label(hypotheses.get_label(target, instance))
        for instance in instances
    }
    if len(examples) < len(instances):
        raise InputError("format_instance must give different instances different names.")
    competitors = list(map(hypotheses.format_hypothesis, search.packing.competitors))
    witness = ImplicitTeachingSet(examples, instances, competitors)
    lower = max(bounds.lower, min(1, len(instances)))
    return Answer(question, name, lower, len(instances), witness, reason=reason)


def _iter_informative_instances(hypotheses: ImplicitClass, target: Any) -> Iterator[Hashable]:
    """A learner updates only after an example, so even its most preferred hypothesis needs one."""
    if "const" not in hypotheses.learners:
        return
    for competitor in hypotheses.iter_competitors(target, {}, "const"):
        yield from hypotheses.iter_differences(target, competitor)


def _format_label(label: object) -> str:
    if isinstance(label, bool | np.bool_):
        return "yes" if label else "no"
    return str(label)
