"""Resolves a learner argument: a name, a file, a saved design, a class, an instance or a function."""

from contextlib import suppress
from inspect import isabstract, signature
from os import PathLike, fsdecode
from pathlib import Path

from teachdim.core.errors import InputError, Refuted, Stopped, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.validation import make_argument_error
from teachdim.io.numeric_files import read_distances, read_numbers
from teachdim.learners.base import Learner
from teachdim.learners.function import Function, Preference
from teachdim.learners.local import Distance, Hamming, Manhattan
from teachdim.learners.max_min import MaxMin
from teachdim.learners.ranked import Const, FewestPositives, FewestStates, MostPositives, Order, Rank
from teachdim.learners.vc import VC
from teachdim.runtime.budget import get_budget

LearnerLike = Learner | type[Learner] | Preference | str | PathLike[str]

BUILT_IN_LEARNERS = (
    Const,
    Order,
    FewestPositives,
    MostPositives,
    FewestStates,
    Hamming,
    Manhattan,
    MaxMin,
    VC,
)


def resolve_learner(learner: LearnerLike, hypotheses: HypothesisClass) -> Learner:
    """Resolve a name, ``rank:FILE``, ``distance:FILE``, a saved design or a preference function."""
    if isinstance(learner, type) and issubclass(learner, Learner):
        if isabstract(learner) or _has_required_parameters(learner):
            raise make_argument_error("learner", "an instance, or a class that needs no arguments", learner)
        return learner()
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, str | PathLike):
        return _resolve_name(fsdecode(learner), hypotheses)
    if callable(learner):
        return Function(learner)
    if isinstance(witness := getattr(learner, "witness", None), Learner):
        return witness
    requirement = "a name, a Learner, the result of design, or a preference function"
    raise make_argument_error("learner", requirement, learner)


def _has_required_parameters(learner_type: type[Learner]) -> bool:
    try:
        signature(learner_type).bind()
    except TypeError:
        return True
    return False


def _resolve_name(name: str, hypotheses: HypothesisClass) -> Learner:
    built_in = {kind.name: kind for kind in BUILT_IN_LEARNERS}
    prefix, _, path = name.partition(":")
    if name in built_in:
        return built_in[name]()
    if name == "bayes":
        raise InputError(
            "The learner bayes holds no row, so only teach and tutor take it, and not in a group."
        )
    if prefix == "rank" and path:
        return Rank(read_numbers(path, set(hypotheses.names)))
    if prefix == "distance" and path:
        return Distance(read_distances(path))
    if name == "-" or name.lower().endswith(".json") or Path(name).is_file():
        return read_learner(name, hypotheses)
    raise UnknownNameError("learner", name, [*built_in, "bayes", "rank:FILE", "distance:FILE", "RESULT.json"])


_VERIFICATION_TIME_SHARE = 0.25


def read_learner(path: str | PathLike[str], hypotheses: HypothesisClass) -> Learner:
    """Return the learner in a saved result of `design`. It must be valid, and made for this class.

    Its stated cost is checked for as long as the time limit allows, since no answer of `teach` rests on it.
    """
    # Imported here, since only a saved learner needs them and they slow down start-up.
    from teachdim.checker.claim import Claim
    from teachdim.checker.design.learner import check_designed_learner
    from teachdim.checker.table import BitsetClass
    from teachdim.io.serialization import deserialize_class, read_document
    from teachdim.learners.designed import DesignedLearner, deserialize_learner, require_same_class

    document = read_document(path)
    answer = document.get("answer", {})
    if (answer.get("witness") or {}).get("kind") != DesignedLearner.kind or "class" not in document:
        raise InputError(
            f"{path} holds no learner that `teach` can use. Save one with `teachdim design SOURCE -o FILE`, "
            f"without {format_parameter('membership')} and {format_parameter('improper')}."
        )
    saved_class = deserialize_class(document["class"])
    require_same_class(saved_class, hypotheses)
    try:
        with get_budget().create_share(_VERIFICATION_TIME_SHARE) as budget, suppress(Stopped):
            check_designed_learner(
                Claim(BitsetClass(saved_class), document["options"], answer), budget.raise_if_expired
            )
    except Refuted as error:
        raise InputError(f"The learner in {path} is not valid: {error}.") from None
    return deserialize_learner(answer["witness"], hypotheses)
