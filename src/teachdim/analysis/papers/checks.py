"""The record that compares a published claim with a computed value, and the computations behind the checks.

Each ``compute_*`` function returns an exact value, or raises `Stopped` if the budget expires first.
"""

from contextvars import ContextVar
from fractions import Fraction
from typing import Any, NamedTuple

from teachdim.core.errors import Refuted, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Answers
from teachdim.dimensions.certification import certify_result
from teachdim.dimensions.combined import DIMENSIONS
from teachdim.games.teaching import teach_all
from teachdim.io.loader import load
from teachdim.io.verification import verify
from teachdim.runtime.budget import get_budget
from teachdim.synthesis.learner_design import design

# The verdicts.
AGREES = "agrees"
CORRECTS = "corrects the paper"
ANSWERS = "answers the question"
PROVED = "optimal: proved"
OPEN = "remains open"
UNFINISHED = "unfinished"
FAILED = "FAILED"

#: The bit strings of a class on which the families const, global and gvs all have different costs.
FIVE_ROWS = "001 010 100 101 111"
_SAMPLE_SOURCES = ("warmuth", "thresholds:n=7", "hyperplanes:n=3,d=3", "monomials:n=4", "rectangles:n=3,d=2")
_MAX_DENOMINATOR_DISPLAYED = 1000

#: If set, each ``compute_*`` function proves its result optimal and adds it to this list.
proved_results: ContextVar[list[Answer | Answers] | None] = ContextVar("proved_results", default=None)


class Check(NamedTuple):
    """One line of the output. Without a verdict it is a heading for the lines after it."""

    subject: str
    paper: str = ""
    computed: str = ""
    verdict: str = ""


class Plot(NamedTuple):
    """The arguments of `cost_curves`, and the part of the file name that identifies the plot."""

    name: str
    title: str
    x_label: str
    curves: dict[str, list[tuple[float, float]]]


def make_check(
    subject: str, *, paper: object, computed: object, holds: object, verdict: str = AGREES
) -> Check:
    """Return a check with ``verdict`` if the condition ``holds``, and with `FAILED` otherwise."""
    return Check(
        subject=subject,
        paper=format_value(paper),
        computed=format_value(computed),
        verdict=verdict if holds else FAILED,
    )


def check_equal(subject: str, *, paper: object, computed: object) -> Check:
    return make_check(subject, paper=paper, computed=computed, holds=paper == computed)


def format_value(value: object) -> str:
    """Format a number or a list of numbers. A fraction with a large denominator becomes a decimal."""
    if isinstance(value, list):
        return ", ".join(map(format_value, value))
    is_long_fraction = isinstance(value, Fraction) and value.denominator > _MAX_DENOMINATOR_DISPLAYED
    if isinstance(value, float) or is_long_fraction:
        return f"{float(value):.2f}"  # type: ignore[arg-type]
    return str(value)


def get_exact_value(answer: Answer) -> Any:
    """Return the value of ``answer``. A bounded answer means that the budget has expired."""
    if answer.status == "bounded":
        raise Stopped
    if answer.value is None:
        raise Refuted(f"{answer.name} has no value: {answer.reason}")
    return answer.value


def _get_proved_value(result: Answer | Answers) -> Any:
    """Return the value, or that of the worst target. Certify and verify it if results are being collected."""
    value = get_exact_value(result if isinstance(result, Answer) else result.worst)
    results = proved_results.get()
    if results is None:
        return value
    result = certify_result(result)
    get_budget().raise_if_expired()  # a certificate that a stop left incomplete is not a failure
    verify(result, require_optimal=True)
    results.append(result)
    return value


def compute_dimension(name: str, hypotheses: HypothesisClass) -> Any:
    return _get_proved_value(DIMENSIONS[name](hypotheses))


def compute_learner_cost(hypotheses: HypothesisClass, learner: Any, **rules: Any) -> Any:
    """Return the cost of ``learner`` on its worst target."""
    return _get_proved_value(teach_all(hypotheses, learner=learner, **rules))


def compute_query_cost(hypotheses: HypothesisClass, learner: Any, teacher: str) -> Any:
    """Return the cost of ``learner`` on its worst target, under the protocol ``queries``."""
    return compute_learner_cost(hypotheses, learner, protocol="queries", teacher=teacher)


def compute_family_cost(hypotheses: HypothesisClass, family: str, **rules: Any) -> Any:
    """Return the cost of the best learner in ``family``, after verifying that learner and teaching it."""
    answer = design(hypotheses, family=family, **rules)
    expected_cost = _get_proved_value(answer)
    verify(answer)
    actual_cost = get_exact_value(teach_all(hypotheses, learner=answer.witness, **rules).worst)
    if actual_cost != expected_cost:
        raise Refuted(
            f"the best {family} learner should cost {expected_cost}, but teaching it takes {actual_cost}"
        )
    return expected_cost


def parse_bit_strings(text: str) -> HypothesisClass:
    """Return the class with one row for each bit string in the space-separated ``text``."""
    return HypothesisClass.from_codes([list(map(int, bits)) for bits in text.split()])


def load_sample_classes() -> list[HypothesisClass]:
    """Return the classes on which theorems about every class are checked."""
    return list(map(load, _SAMPLE_SOURCES))
