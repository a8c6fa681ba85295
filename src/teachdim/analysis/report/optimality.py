"""Certifies the page's answers and runs the checker on them, as `verify` does."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress

from teachdim.checker.optimality import Optimality
from teachdim.core.certificates import Side
from teachdim.core.errors import InputError, Stopped
from teachdim.core.results import Answer, Answers
from teachdim.dimensions.certification import certify_result
from teachdim.io.verification import verify
from teachdim.runtime.budget import Budget, get_budget

#: For each answer by name, the sides whose bound is not proved. It is empty if the checker was stopped.
type UncheckedSides = Mapping[str, tuple[Side, ...]]

_SIDES: tuple[Side, ...] = ("lower", "upper")
#: The fraction of the remaining time that one result may take, unless few results remain.
_MIN_TIME_FRACTION = 1 / 4


def _iter_shares[Key: Hashable](results: Mapping[Key, object]) -> Iterator[tuple[Key, Budget]]:
    for index, key in enumerate(results):
        if not get_budget().expired:
            yield key, get_budget().create_share(max(_MIN_TIME_FRACTION, 1 / (len(results) - index)))


def add_certificates[Key: Hashable](results: Mapping[Key, Answer | Answers]) -> dict[Key, Answer | Answers]:
    """Return ``results`` with the certificates that are found within the current budget."""
    certified = dict(results)
    for key, share in _iter_shares(results):
        with share:
            certified[key] = certify_result(results[key])
    return certified


def check_results[Key: Hashable](results: Mapping[Key, Answer | Answers]) -> dict[Key, UncheckedSides]:
    """Verify ``results`` within the current budget. `Refuted` propagates: the page would be wrong."""
    unchecked: dict[Key, UncheckedSides] = {key: {} for key in results}
    for key, share in _iter_shares(results):
        with share, suppress(Stopped, InputError):  # the checker refuses a result past its size limits
            _ = results[key].question.inseparable_truncated  # or reading a truncated list warns
            unchecked[key] = {name: each.unchecked for name, each in verify(results[key]).optimality.items()}
    return unchecked


def add_tightened_sides(unchecked: UncheckedSides, checked: Answers, shown: Answers) -> UncheckedSides:
    """Add each side on which ``shown`` is tighter than the answer that the checker saw."""
    return {
        name: tuple(
            side
            for side in _SIDES
            if side in sides or getattr(checked[name], side) != getattr(shown[name], side)
        )
        for name, sides in unchecked.items()
    }


def format_optimality(answer: Answer, unchecked: UncheckedSides) -> str:
    """Return what is proved of ``answer``, in the words of `verify`."""
    if answer.status == "not_applicable":
        return ""
    if answer.name not in unchecked:
        return "not checked within the limits"
    if sides := unchecked[answer.name]:
        return Optimality("unchecked", sides).format_summary()
    return Optimality("bounded" if answer.status == "bounded" else "proved").format_summary()


def format_worst_optimality(answers: Answers, unchecked: UncheckedSides) -> str:
    """The maximum needs every upper bound, and the lower bound of one answer that attains it."""
    worst = answers.worst
    if not unchecked:
        return format_optimality(worst, unchecked)
    is_unchecked = {
        "lower": all("lower" in unchecked[name] for name in answers if answers[name].lower == worst.lower),
        "upper": worst.upper is not None and any("upper" in sides for sides in unchecked.values()),
    }
    return format_optimality(worst, {worst.name: tuple(side for side in _SIDES if is_unchecked[side])})
