"""``certify=True``: after the plain solve, derive a certificate from each answer alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from math import inf
from pkgutil import resolve_name
from typing import Any

from teachdim.core.certificates import read_bound
from teachdim.core.display import Json
from teachdim.core.errors import Stopped
from teachdim.core.results import Answer, Answers, get_problem_name
from teachdim.core.validation import validate_boolean
from teachdim.runtime.budget import Budget, get_budget

#: Takes answers to one question, and yields the strongest certificate that it finds for each, or None.
type Certifier = Callable[[Sequence[Answer]], Iterable[Json | None]]

#: For each problem, its `Certifier` as ``module:function``, which is imported only when it is needed.
CERTIFIERS: dict[str, str] = {
    "vcd": "teachdim.dimensions.strategy_certificates:certify_vcd",
    "littlestone": "teachdim.dimensions.strategy_certificates:certify_littlestone",
    "key": "teachdim.dimensions.strategy_certificates:certify_key",
    "nctd": "teachdim.dimensions.nctd_certificates:certify_nctd",
    "lesson": "teachdim.games.certification:certify_lessons",
    "design": "teachdim.synthesis.certification:certify_design",
    "teaching_set": "teachdim.dimensions.set_certificates:certify_teaching_sets",
    "diagnosis": "teachdim.dimensions.set_certificates:certify_diagnoses",
    "panel": "teachdim.dimensions.set_certificates:certify_panel",
    "td": "teachdim.dimensions.set_certificates:certify_td",
    "rtd": "teachdim.dimensions.set_certificates:certify_rtd",
}

#: The plain solve's share of a time limit. The rest is for certifying the bound that it reaches.
_SOLVE_SHARE = 0.5


def accept_certify[**Parameters, Returned](
    solve: Callable[Parameters, Returned],
) -> Callable[Parameters, Returned]:
    """Implement the keyword ``certify``, which ``solve`` declares and ignores."""

    @wraps(solve)
    def solve_and_certify(*arguments: Parameters.args, **options: Parameters.kwargs) -> Returned:
        if not validate_boolean("certify", options.get("certify", False)):
            return solve(*arguments, **options)
        limits: dict[str, Any] = {name: options.get(name) for name in ("time_limit", "threads")}
        with Budget(**limits):
            return run_certified(partial(solve, *arguments, **options))

    return solve_and_certify


def run_certified(solve: Callable[[], Any]) -> Any:
    """Call ``solve`` with a share of the current budget, and certify its result with the rest."""
    with get_budget().create_share(_SOLVE_SHARE):
        result = solve()
    return certify_result(result)


def certify_result(result: Answer | Answers) -> Any:
    """Return ``result`` with the certificates that are found within the current budget."""
    if isinstance(result, Answer):
        return certify_answers([result])[0]
    return type(result).from_answers(result.question, certify_answers(list(result.values())))


def certify_answers(answers: Sequence[Answer]) -> list[Answer]:
    """Return ``answers`` with certificates. Each problem gets an equal share of the remaining time."""
    indices_by_problem = defaultdict(list)
    for index, answer in enumerate(answers):
        if answer.status != "not_applicable":
            question = answer.question
            indices_by_problem[get_problem_name(question.command, question.options, answer.name)].append(
                index
            )
    certified = list(answers)
    for position, (problem, indices) in enumerate(indices_by_problem.items()):
        certificates: list[Json | None] = []
        with get_budget().create_share(1 / (len(indices_by_problem) - position)) as share, suppress(Stopped):
            share.report_progress("certifying")
            if problem in CERTIFIERS:
                certificates.extend(resolve_name(CERTIFIERS[problem])([answers[index] for index in indices]))
        certificates += [None] * (len(indices) - len(certificates))
        for index, certificate in zip(indices, certificates, strict=True):
            is_stopped = share.expired and problem in CERTIFIERS
            certified[index] = _attach_certificate(answers[index], certificate, is_stopped)
    return certified


def certify_separately(certify_answer: Callable[[Answer], Json | None]) -> Certifier:
    """Turn a function of one answer into a `Certifier`."""

    def certify_each(answers: Sequence[Answer]) -> Iterator[Json | None]:
        for answer in answers:
            get_budget().raise_if_expired()
            yield certify_answer(answer)

    return certify_each


def _attach_certificate(answer: Answer, certificate: Json | None, is_stopped: bool) -> Answer:
    cause = "a limit was reached first" if is_stopped else "none was found for this question"
    if certificate is None:
        # The checker decides most impossible answers from the table.
        note = None if answer.status == "impossible" else f"No certificate: {cause}."
        return replace(answer, certificate_note=note)
    bound = read_bound(certificate)
    if certificate["side"] == "lower":
        is_complete = bound >= (inf if answer.lower is None else answer.lower)
    else:
        is_complete = answer.upper is None or bound <= answer.upper
    note = f"The certificate proves only the {certificate['side']} bound {bound}" + (
        f": {cause}." if is_stopped else "."
    )
    return replace(answer, certificate=certificate, certificate_note=None if is_complete else note)
