"""Several dimensions of one class, which share one time limit."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import InputError, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Number, Witness
from teachdim.core.validation import validate_name_or_names
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.littlestone import MistakeTree, littlestone_dimension
from teachdim.dimensions.nctd import NonClashingSets, non_clashing_teaching_dimension
from teachdim.dimensions.resuming import AnswerStore, CheckpointPath, open_answer_store, warn_local_search
from teachdim.dimensions.rtd import TeachingPlan, recursive_teaching_dimension
from teachdim.dimensions.td import TeachingSets, teaching_dimension
from teachdim.dimensions.teaching_sets import RowSets, create_dimension_question
from teachdim.dimensions.vcd import ShatteredSet, vc_dimension
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget, get_budget

_TEACHING_DIMENSIONS: dict[str, Callable[..., Answer]] = {
    "td": teaching_dimension,
    "rtd": recursive_teaching_dimension,
    "nctd": non_clashing_teaching_dimension,
}
DIMENSIONS = _TEACHING_DIMENSIONS | {"vcd": vc_dimension, "littlestone": littlestone_dimension}
#: The measures that are computed only if they are named.
FURTHER_MEASURES = ("tdmin", "std", "xtd", "star", "sdc", "ucs", "natarajan")
#: On a finite class, the preference-based teaching dimension equals rtd.
MEASURE_ALIASES = {"pbtd": "rtd"}
#: The measures that ``positive`` changes.
POSITIVE_MEASURES = ("tdmin", *_TEACHING_DIMENSIONS)
_WITNESS_TYPES: dict[str, type[RowSets]] = {"td": TeachingSets, "rtd": TeachingPlan, "nctd": NonClashingSets}
#: By typical running time.
_SOLVE_ORDER = [
    "tdmin",
    "td",
    "rtd",
    "vcd",
    "natarajan",
    "ucs",
    "littlestone",
    "nctd",
    "sdc",
    "star",
    "std",
    "xtd",
]
#: A stopped dimension is run again if the remaining time exceeds its first share by this factor.
_RETRY_TIME_FACTOR = 1.5
#: With more lines than this, the first may scroll out of a terminal.
_MAX_VISIBLE_LINES = 20


class DimensionAnswers(Answers):
    """The result of `dims`. A single dimension prints its witness and, if that is long, its value again."""

    def __getitem__(self, name: Hashable) -> Answer:
        return super().__getitem__(MEASURE_ALIASES.get(name, name) if isinstance(name, str) else name)

    def iter_lines(self) -> Iterator[str]:
        line_count = 0
        for line in super().iter_lines():
            line_count += 1
            yield line
        if line_count > _MAX_VISIBLE_LINES:
            yield next(super().iter_lines())


@accept_any_source
@accept_certify
def dims(
    hypotheses: HypothesisClass,
    only: Iterable[str] | None = None,
    *,
    positive: bool = False,
    certify: bool = False,
    scheduler: str | None = None,
    checkpoint: CheckpointPath | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answers:
    """Compute the dimensions td, rtd, nctd, vcd and littlestone, or the measures named in ``only``.

    Each gets an equal share of the remaining time, so a hard one cannot starve the others.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    only : str or list of str, optional
        The names of the dimensions to compute. These five by default. The others are tdmin, std, xtd, star,
        sdc, ucs and natarajan, and pbtd is another name for rtd.
    positive : bool, default False
        Use only yes-labelled examples for td, rtd, nctd and tdmin. std and xtd refuse it.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers run the long parts of the search.
    checkpoint : path, optional
        A directory in which finished work is saved, and from which the search resumes.
    time_limit : float, optional
        Seconds, after which the result has bounds instead of a value. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answers
        An answer for each dimension, by name.

    Examples
    --------
    >>> import teachdim as td
    >>> {name: answer.value for name, answer in td.dims("warmuth").items()}
    {'td': 3, 'rtd': 3, 'nctd': 2, 'vcd': 2, 'littlestone': 3}
    """
    names = list(DIMENSIONS) if only is None else validate_name_or_names("only", only)
    names = [MEASURE_ALIASES.get(name, name) for name in names]
    known_names = [*DIMENSIONS, *FURTHER_MEASURES]
    question = create_dimension_question(hypotheses, positive)
    for name in names:
        if name not in known_names:
            raise UnknownNameError("dimension", name, known_names)
        if positive and name in ("std", "xtd"):
            raise InputError(f"{name} cannot be used with {format_parameter('positive', True)}.")
    with (
        Budget(time_limit, threads),
        open_answer_store("dims", hypotheses, question.options, scheduler, checkpoint) as store,
    ):
        if local_names := [name for name in names if name == "nctd" or name in FURTHER_MEASURES]:
            warn_local_search(f"The search for {', '.join(local_names)}", scheduler, checkpoint)
        answers = _compute_dimensions(hypotheses, names, positive, store)
    propagate_bounds(answers)
    ordered_answers = [replace(answers[name], question=question) for name in known_names if name in names]
    return DimensionAnswers.from_answers(question, ordered_answers)


def compute_dimension(name: str, hypotheses: HypothesisClass, positive: bool = False) -> Answer:
    """Return one measure within the current budget. Only `POSITIVE_MEASURES` use ``positive``."""
    options = {"positive": positive} if name in POSITIVE_MEASURES else {}
    if name in DIMENSIONS:
        return DIMENSIONS[name](hypotheses, **options)
    from teachdim.dimensions.measures import compute_measure  # plain `dims` does not need its solvers

    return compute_measure(name, hypotheses, **options)


def _load_or_compute(name: str, hypotheses: HypothesisClass, positive: bool, store: AnswerStore) -> Answer:
    solve = partial(compute_dimension, name, hypotheses, positive)
    if name not in DIMENSIONS:
        return solve()

    def restore_answer(value: Number, content: Json) -> Answer:
        witness = _decode_witness(name, hypotheses, content)
        return Answer(create_dimension_question(hypotheses, positive), name, value, value, witness)

    return store.load_or_solve(name, solve, _encode_witness, restore_answer)


def _encode_witness(answer: Answer) -> Json:
    """Return the witness of one of `DIMENSIONS` as a checkpoint holds it."""
    witness = answer.witness
    if not isinstance(witness, RowSets):
        return witness.to_json()
    content: Json = {
        "sets": [[row, list(map(int, witness.get_columns(row)))] for row in witness.order.tolist()]
    }
    if isinstance(witness, TeachingSets):
        content["hardest_row"] = witness.hardest_row
    return content


def _decode_witness(name: str, hypotheses: HypothesisClass, content: Json) -> Witness:
    if name == "vcd":
        return ShatteredSet(hypotheses, list(map(hypotheses.get_column_index, content["columns"])))
    if name == "littlestone":
        return MistakeTree(content["columns"], list(map(tuple, content["labels"])), content["rows"])
    sets = dict(content["sets"])
    witness = _WITNESS_TYPES[name](hypotheses, np.array(list(sets), np.int64), sets.__getitem__)
    if isinstance(witness, TeachingSets):
        witness.hardest_row = content["hardest_row"]
    return witness


def _compute_dimensions(
    hypotheses: HypothesisClass, names: list[str], positive: bool, store: AnswerStore
) -> dict[str, Answer]:
    budget = get_budget()
    answers: dict[str, Answer] = {}
    allotted_seconds: dict[str, float] = {}
    queue = [name for name in _SOLVE_ORDER if name in names]
    while queue:
        name = queue.pop(0)
        with budget.create_share(1 / (len(queue) + 1)) as share:
            allotted_seconds[name] = share.remaining_seconds
            answer = _load_or_compute(name, hypotheses, positive, store)
        answers[name] = min(answer, answers.get(name, answer), key=_compute_gap)
        if queue or budget.expired:
            continue
        # Time that the later dimensions did not use goes to the first one that was stopped.
        for name, seconds in allotted_seconds.items():
            if answers[name].status == "bounded" and budget.remaining_seconds > _RETRY_TIME_FACTOR * seconds:
                queue.append(name)
                break
    return answers


def propagate_bounds(answers: dict[str, Answer]) -> None:
    """Tighten ``answers`` in place with nctd ≤ rtd ≤ td and vcd ≤ littlestone."""
    names = {name for name, answer in answers.items() if not answer.no_value_status}
    for low, high in [("nctd", "rtd"), ("rtd", "td"), ("nctd", "td"), ("vcd", "littlestone")]:
        if low not in names or high not in names:
            continue
        smaller = answers[low]
        larger = answers[high]
        if low != "vcd":  # a lower bound on littlestone needs a mistake tree as its witness
            answers[high] = replace(larger, lower=max(larger.lower or 0, smaller.lower or 0))
        if larger.upper is not None and (smaller.upper is None or larger.upper < smaller.upper):
            witness = smaller.witness if low == "vcd" else larger.witness.convert_to(_WITNESS_TYPES[low])
            answers[low] = replace(smaller, upper=larger.upper, witness=witness, reason=None)


def _compute_gap(answer: Answer) -> tuple[bool, Number]:
    """Return a sort key by which tighter bounds come first."""
    return answer.upper is None, (answer.upper or 0) - (answer.lower or 0)
