"""Certificates for lessons.

A learner with a fixed ranking reduces to teaching sets. Otherwise the certificate is only a bound, which the
checker proves by search. That search runs here first, so a certificate states only what it confirms in time.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import ceil, inf

from teachdim.checker.claim import Claim
from teachdim.checker.lessons.lesson_bounds import MAX_HORIZON, LessonSearch
from teachdim.checker.lessons.rules import TargetGame
from teachdim.checker.reductions import compute_learner_ranks
from teachdim.core.certificates import Side, create_certificate, read_bound
from teachdim.core.display import Json
from teachdim.core.errors import Refuted, Stopped
from teachdim.core.results import Answer, Number
from teachdim.dimensions.certification import certify_answers
from teachdim.dimensions.checker_claims import create_claim, poll_budget
from teachdim.dimensions.teaching_sets import teaching_sets
from teachdim.runtime.budget import get_budget

#: Under a time limit, each pass divides the remaining time among the targets that are not yet certified.
_PASS_COUNT = 3
#: A search to this depth is cheaper than a reduction.
_MAX_DEPTH_WITHOUT_REDUCTION = 2
#: A weaker bound on an expectation is rounded down to a fraction with this denominator.
_BOUND_DENOMINATOR = 10_000


def certify_lessons(answers: Sequence[Answer]) -> list[Json | None]:
    """Return the strongest certificate found for each lesson. A user-defined learner has none."""
    first_claim = create_claim(answers[0])
    if first_claim.options["learner"]["name"] == "function":
        return []
    claims = [replace(first_claim, answer={"name": answer.name}) for answer in answers]
    certificates: dict[str, Json] = {}
    with suppress(Stopped):
        certificates |= _reduce_to_teaching_sets(TargetGame(first_claim), answers)
        pending = [
            (claim, answer)
            for claim, answer in zip(claims, answers, strict=True)
            if answer.name not in certificates
            or read_bound(certificates[answer.name]) < _get_lower_bound(answer)
        ]
        for _ in range(_PASS_COUNT):
            pending = _run_search_pass(pending, certificates)
    return [certificates.get(answer.name) for answer in answers]


def _get_lower_bound(answer: Answer) -> Number | float:
    return inf if answer.lower is None else answer.lower


def create_reduction(problem: str, reduced: Answer, side: Side, bound: Number | float) -> Json:
    """Return a certificate that holds the answer to another problem."""
    return create_certificate("reduction", side, bound, problem=problem, reduced_answer=reduced.to_json())


def reduce_to_certificate(problem: str, reduced: Answer, max_bound: Number | float) -> Json | None:
    """Return the reduction to a certified answer whose witness proves only the upper bound."""
    if reduced.certificate is None or reduced.status == "impossible":
        return None
    bound = min(max_bound, read_bound(reduced.certificate))
    without_witness = replace(reduced, upper=None, witness=None, certificate_note=None)
    return create_reduction(problem, without_witness, "lower", bound)


def _reduce_to_teaching_sets(game: TargetGame, answers: Sequence[Answer]) -> dict[str, Json]:
    if game.teacher != "best" or game.learner.get_weakly_preferred_rows is None:
        return {}
    lower_bounds = {
        answer.name: answer.lower for answer in answers if (answer.lower or 0) > _MAX_DEPTH_WITHOUT_REDUCTION
    }
    if not lower_bounds:
        return {}
    with get_budget().create_share(1 / 2):
        reduced_answers = teaching_sets(
            game.table.hypotheses,
            list(lower_bounds),
            ranks=compute_learner_ranks(game),
            positive=game.positive,
        )
    return {
        reduced.name: certificate
        for reduced in certify_answers(list(reduced_answers.values()))
        if (certificate := reduce_to_certificate("teaching_set", reduced, lower_bounds[reduced.name] or 0))
        and read_bound(certificate) > _MAX_DEPTH_WITHOUT_REDUCTION
    }


def _run_search_pass(
    pending: list[tuple[Claim, Answer]], certificates: dict[str, Json]
) -> list[tuple[Claim, Answer]]:
    """Improve ``certificates``, and return the lessons whose search was stopped."""
    stopped = []
    for index, (claim, answer) in enumerate(pending):
        poll_budget()
        try:
            with get_budget().create_share(1 / (len(pending) - index)):
                for certificate in _iter_certificates(claim, answer):
                    previous = certificates.get(answer.name, certificate)
                    if certificate["side"] == "upper" or read_bound(certificate) >= read_bound(previous):
                        certificates[answer.name] = certificate
        except Stopped:
            stopped.append((claim, answer))
    return stopped


def _iter_certificates(claim: Claim, answer: Answer) -> Iterator[Json]:
    """Yield certificates of increasing strength."""
    teacher = claim.options["teacher"]
    if teacher == "random" and answer.status == "exact":
        yield create_certificate("witness", "lower", _get_lower_bound(answer))
        return
    search = LessonSearch(claim)
    if answer.lower is None:
        yield _create_search_certificate(search, "lower", inf)
    elif teacher == "best":
        for bound in range(min(1, ceil(answer.lower)), ceil(answer.lower) + 1):
            yield _create_search_certificate(search, "lower", bound)
    elif teacher == "random":
        yield from _iter_truncated_expectations(search, answer.lower, answer.upper)
    elif answer.upper is not None:
        yield _create_search_certificate(search, "upper", answer.upper)


def _create_search_certificate(search: LessonSearch, side: Side, bound: Number | float) -> Json:
    """The search is complete, so a bound that it does not confirm is false."""
    is_bound = search.is_lower_bound if side == "lower" else search.is_upper_bound
    if not is_bound(bound):
        raise Refuted(f"{search.target_name}: certifying disproves the solver's {side} bound {bound}")
    return create_certificate("game_search", side, bound)


def _iter_truncated_expectations(search: LessonSearch, lower: Number, upper: Number | None) -> Iterator[Json]:
    for horizon in range(1, MAX_HORIZON + 1):
        proved_lower, proved_upper = search.compute_truncated_expectation(horizon)
        bound = lower
        if proved_lower < lower:
            bound = Fraction(int(proved_lower * _BOUND_DENOMINATOR), _BOUND_DENOMINATOR)
        yield create_certificate("truncated_expectation", "lower", bound, horizon=horizon)
        if proved_lower >= lower and (upper is None or proved_upper <= upper):
            return
