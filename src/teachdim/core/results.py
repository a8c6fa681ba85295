"""What the solvers return: true bounds with a witness, ready to print, tabulate and save."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, reduce
from itertools import islice
from math import inf
from numbers import Real
from operator import ge, gt, le, lt
from typing import Any, ClassVar, Literal, Self

from teachdim.core.display import Diagram, Displayable, Json
from teachdim.core.errors import UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass

Number = int | Fraction
Status = Literal["exact", "bounded", "impossible", "not_applicable"]
_MAX_PAIRS_DISPLAYED = 20


def to_json_number(number: Number | None) -> int | float | None:
    if number is None or isinstance(number, int):
        return number
    return int(number) if number.denominator == 1 else float(number)


def format_fraction(number: Number) -> str:
    """Return text such as ``263/105``. `Decimal` avoids the limit of `str` on the number of digits."""
    return f"{Decimal(number.numerator)}/{Decimal(number.denominator)}"


def parse_fraction(text: str) -> Fraction:
    numerator, _, denominator = text.partition("/")
    return Fraction(int(Decimal(numerator)), int(Decimal(denominator or 1)))


class Witness(Displayable):
    """The evidence for one bound of an answer, in the user's own names."""

    #: Identifies the witness in a saved result, and with it the checker in `teachdim.checker`.
    kind: ClassVar[str]

    @abstractmethod
    def to_json(self) -> Json:
        """Return the witness as it is saved, without its ``kind``."""

    def serialize(self) -> Json:
        return {"kind": self.kind, **self.to_json()}

    def format_summary(self) -> str:
        """Return one line, for a list of many answers."""
        return "; ".join(line.strip() for line in islice(self.iter_lines(), 3))


@dataclass(frozen=True)
class Question:
    """The input of a solver. With the answer, it is all that the checker needs."""

    command: str
    hypotheses: HypothesisClass | None = None
    options: Json = field(default_factory=dict)
    #: Pairs of rows that differ on no known cell, and so need not be distinguished.
    inseparable: Sequence[tuple[str, str]] = ()

    @property
    def has_row_targets(self) -> bool:
        """Whether the answers are named after rows, and not after dimensions or outcomes."""
        return self.command == "teach" and not self.options.get("per_label")

    @property
    def inseparable_truncated(self) -> bool:
        """Whether ``inseparable`` may omit pairs, because the scan reached its limit or was stopped."""
        return getattr(self.inseparable, "truncated", False)

    def iter_inseparable_lines(self, row_name: str | None = None) -> Iterator[str]:
        """Yield the lines that list the inseparable pairs, or only those that have the row ``row_name``."""
        is_truncated = self.inseparable_truncated  # first, since reading a truncated list otherwise warns
        pairs = self.inseparable if row_name is None else self._pairs_by_row.get(row_name, [])
        if pairs:
            yield "Inseparable, because they differ on no known cell:"
            yield from (f"  {first} and {second}" for first, second in pairs[:_MAX_PAIRS_DISPLAYED])
        if len(pairs) > _MAX_PAIRS_DISPLAYED:
            yield f"  and {len(pairs) - _MAX_PAIRS_DISPLAYED:,} more pairs, which the JSON result lists"
        if is_truncated:
            pair_count = len(self.inseparable)
            yield f"The list of inseparable pairs is truncated: the scan ended after finding {pair_count:,}."

    @cached_property
    def _pairs_by_row(self) -> dict[str, list[tuple[str, str]]]:
        pairs_by_row: dict[str, list[tuple[str, str]]] = {}
        for pair in self.inseparable:
            for name in pair:
                pairs_by_row.setdefault(name, []).append(pair)
        return pairs_by_row


def get_problem_name(command: str, options: Json, answer_name: str) -> str:
    """Return the key of an answer in the registries of certificates, such as ``rtd`` or ``lesson``."""
    if command == "dims":
        return answer_name
    if command == "teach" and "max_examples" in options:
        return "best_examples"
    if command == "panel" and "max_columns" in options:
        return "best_columns"
    if command != "teach":
        return command
    if "implicit_class" in options:
        return "implicit"
    if options.get("per_label"):
        return "diagnosis"
    if (learner_name := options.get("learner", {}).get("name")) in ("bayes", "group"):
        return learner_name
    return "lesson" if "learner" in options else "teaching_set"


class Result(Displayable):
    """What a command returns, and `teachdim.save` writes."""

    question: Question

    @abstractmethod
    def build_json_sections(self) -> Json:
        """Return the saved result's command-specific keys. An `Answer` stands for its JSON."""

    def iter_note_lines(self) -> Iterable[str]:
        return self.question.iter_inseparable_lines()


@dataclass(frozen=True, repr=False, eq=False)
class Answer(Result):
    """True bounds on a number, with a witness for one of them.

    An answer can be compared with a number. If its bounds do not decide the comparison, that raises
    ``ValueError``. An impossible answer is greater than every finite number.

    Attributes
    ----------
    name : str
        The target or dimension.
    status : {"exact", "bounded", "impossible", "not_applicable"}
        Whether the bounds meet, the search was stopped, no finite value exists, or the question does not
        apply to the class.
    value : int, Fraction or None
        The number, if it is exact.
    lower, upper : int, Fraction or None
        The bounds. ``upper`` is None if none is known.
    witness : object or None
        The evidence for one of the bounds.
    certificate : dict or None
        With ``certify=True``, the evidence for the other bound, as it is saved.
    certificate_note : str or None
        Why a requested certificate is missing, or proves a weaker bound.
    reason : str or None
        Why the answer is impossible, not applicable or unfinished.
    question : object
        The input. ``question.inseparable`` lists the pairs of rows that differ on no known cell.

    Examples
    --------
    >>> import teachdim as td
    >>> answer = td.vc_dimension("warmuth")
    >>> answer.status, answer.value, answer == 2, answer < 2
    ('exact', 2, True, False)
    """

    question: Question
    name: str
    lower: Number | None
    upper: Number | None
    witness: Any = None
    reason: str | None = None
    #: The status of an answer that has no bounds.
    no_value_status: Literal["impossible", "not_applicable"] | None = None
    #: Further keys of the saved answer, such as an estimate.
    details: Json = field(default_factory=dict)
    certificate: Json | None = field(default=None, kw_only=True)
    certificate_note: str | None = field(default=None, kw_only=True)

    @classmethod
    def create_impossible(cls, question: Question, name: str, reason: str, witness: Any = None) -> Self:
        return cls(question, name, None, None, witness=witness, reason=reason, no_value_status="impossible")

    @classmethod
    def create_not_applicable(cls, question: Question, name: str, reason: str) -> Self:
        return cls(question, name, None, None, reason=reason, no_value_status="not_applicable")

    def replace_unchecked(self, **changes: Any) -> Self:
        """Like `dataclasses.replace`, but several times faster than a frozen dataclass's constructor."""
        result = object.__new__(type(self))
        object.__setattr__(result, "__dict__", vars(self) | changes)
        return result

    @property
    def status(self) -> Status:
        return self.no_value_status or ("exact" if self.lower == self.upper else "bounded")

    @property
    def value(self) -> Number | None:
        return self.lower if self.status == "exact" else None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Real | Decimal):
            lower, upper = self._get_interval()
            if lower < upper and lower <= other <= upper:
                raise self._make_undecided_error(other)
            return bool(lower == other)
        if type(other) is not type(self):
            return NotImplemented
        names = [each.name for each in fields(self) if each.compare]
        return [getattr(self, name) for name in names] == [getattr(other, name) for name in names]

    def __lt__(self, number: Any) -> bool:
        return self._compare_with(number, lt)

    def __le__(self, number: Any) -> bool:
        return self._compare_with(number, le)

    def __gt__(self, number: Any) -> bool:
        return self._compare_with(number, gt)

    def __ge__(self, number: Any) -> bool:
        return self._compare_with(number, ge)

    def _compare_with(self, number: Any, operator: Callable[[Any, Any], bool]) -> bool:
        if not isinstance(number, Real | Decimal):
            return NotImplemented
        lower, upper = self._get_interval()
        if operator(lower, number) != operator(upper, number):
            raise self._make_undecided_error(number)
        return bool(operator(lower, number))

    def _get_interval(self) -> tuple[Any, Any]:
        if self.status == "not_applicable":
            raise ValueError(f"{self.name} has no value to compare. {self.reason}")
        if self.status == "impossible":
            return inf, inf
        return self.lower or 0, inf if self.upper is None else self.upper

    def _make_undecided_error(self, number: object) -> ValueError:
        return ValueError(
            f"{self.name} is {self.figure()}, which does not decide a comparison with {number}."
        )

    def figure(self) -> str:
        """Format the value or its bounds.

        Returns
        -------
        str
            Text such as ``3``, ``3 to 5``, ``at least 3`` or ``impossible``.

        Examples
        --------
        >>> import teachdim as td
        >>> td.vc_dimension("warmuth").figure()
        '2'
        """
        if self.no_value_status:
            return self.no_value_status.replace("_", " ")
        if self.upper is None:
            return f"at least {_format_number(self.lower)}"
        if self.lower == self.upper:
            return _format_number(self.lower)
        return f"{_format_number(self.lower)} to {_format_number(self.upper)}"

    def format_summary(self) -> str:
        """Return the reason or the witness, in one line."""
        return self.reason or ("" if self.witness is None else self.witness.format_summary())

    def format_line(self) -> str:
        """Return the answer in one line, for a list of many answers."""
        summary = self.format_summary()
        return f"{self.name}: {self.figure()}" + (f"  ({summary})" if summary else "")

    def iter_lines(self) -> Iterator[str]:
        yield f"{self.name}: {self.figure()}" + (f". {self.reason}" if self.reason else "")
        if self.witness is not None:
            yield from (f"  {line}" for line in self.witness.iter_lines())

    def iter_note_lines(self) -> Iterable[str]:
        return self.question.iter_inseparable_lines(self.name if self.question.has_row_targets else None)

    def to_record(self) -> Json:
        """Return the answer as one row of a table of many answers."""
        return self._serialize_bounds() | {"witness": self.format_summary()}

    def iter_records(self) -> Iterable[Json]:
        return [self.to_record()] if self.witness is None else self.witness.iter_records()

    def build_diagram(self) -> Diagram | None:
        return None if self.witness is None else self.witness.build_diagram()

    def to_json(self) -> Json:
        """Convert the answer to the form that a saved result holds.

        Returns
        -------
        dict
            The name, status, value, bounds and witness.

        Examples
        --------
        >>> import teachdim as td
        >>> td.teaching_set("mammals", "zebra").to_json()["witness"]["examples"]
        {'stripes': 'yes', 'hooves': 'yes'}
        """
        document = self._serialize_bounds()
        document["witness"] = None if self.witness is None else self.witness.serialize()
        if type(self.lower) is Fraction and self.lower == self.upper:
            document["fraction"] = format_fraction(self.lower)
        if self.reason:
            document["reason"] = self.reason
        if self.certificate:
            document["certificate"] = self.certificate
        if self.certificate_note:
            document["certificate_note"] = self.certificate_note
        document |= self.details
        return document

    def _serialize_bounds(self) -> Json:
        status = self.status
        lower = to_json_number(self.lower)
        return {
            "name": self.name,
            "status": status,
            "value": lower if status == "exact" else None,
            "lower": lower,
            "upper": to_json_number(self.upper),
        }

    def build_json_sections(self) -> Json:
        if self.question.command == "dims":
            return {"dimensions": {self.name: self}}
        if self.question.command == "teach":
            worst = replace(self, certificate=None)  # a certificate may be large, so it is saved once
            return {"requested_targets": [self.name], "answer": worst, "targets": [self]}
        return {"answer": self}


def _format_number(number: Number | None) -> str:
    if type(number) is Fraction and number.denominator > 1:
        decimal = f"{float(number):.6g}"
        if Fraction(decimal) == number:
            return decimal
        return f"{number} ≈ {decimal}" if number.denominator < 10**6 else f"≈ {decimal}"
    return str(number)


class Answers(Result, Mapping[str, Answer]):
    """A read-only mapping from each target or dimension to its `Answer`, which is built on access.

    Attributes
    ----------
    worst : Answer
        Bounds on the largest of the answers, with the witness of the one that may be largest.
    question : object
        As for `Answer`.

    Examples
    --------
    >>> import teachdim as td
    >>> answers = td.teaching_sets("mammals")
    >>> answers["zebra"].value, answers.worst.name
    (2, 'polar bear')
    """

    def __init__(self, question: Question, names: Sequence[str], get_answer: Callable[[int], Answer]) -> None:
        self.question = question
        self._names = names
        self._get_answer = get_answer

    @classmethod
    def from_answers(cls, question: Question, answers: Sequence[Answer]) -> Self:
        return cls(question, [answer.name for answer in answers], answers.__getitem__)

    def __reduce__(self) -> tuple[Any, ...]:
        return Answers.from_answers, (self.question, list(self.values()))

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, name: Hashable) -> Answer:
        hypotheses = self.question.hypotheses
        if name not in self._indices and hypotheses and self.question.has_row_targets:
            name = hypotheses.names[hypotheses.get_row_index(name)]
        if name not in self._indices:
            raise UnknownNameError("answer", name, self._names)
        return self._get_answer(self._indices[name])

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Real | Decimal):
            raise TypeError(f"Answers is a mapping. Compare answers[name] or answers.worst with {other}.")
        return super().__eq__(other)

    def map_answers(self, convert: Callable[[Answer], Answer]) -> Answers:
        """Return the same answers, each converted on access."""
        return Answers(self.question, self._names, lambda index: convert(self._get_answer(index)))

    @cached_property
    def worst(self) -> Answer:
        return reduce(_select_worse, self.values())

    def iter_lines(self) -> Iterator[str]:
        if len(self) == 1:
            yield from self.worst.iter_lines()
            return
        yield from (answer.format_line() for answer in self._iter_and_cache_worst())
        if self.question.command == "teach":
            yield f"Worst of {len(self):,} targets: {self.worst.figure()} ({self.worst.name})"

    def iter_records(self) -> Iterator[Json]:
        return (answer.to_record() for answer in self.values())

    def build_diagram(self) -> Diagram | None:
        parts = [part for answer in self.values() if (part := answer.build_diagram())]
        combined = Diagram([], [])
        for nodes, edges in parts:
            offset = len(combined.nodes)
            combined.nodes.extend(nodes)
            combined.edges.extend((tail + offset, head + offset, text) for tail, head, text in edges)
        return combined if parts else None

    def build_json_sections(self) -> Json:
        if self.question.command == "dims":
            return {"dimensions": dict(self)}
        targets = [answer.to_json() for answer in self._iter_and_cache_worst()]
        is_complete = self.question.has_row_targets and len(self) == len(self.question.hypotheses or ())
        requested = "all" if is_complete else list(self)
        worst = replace(self.worst, certificate=None)
        return {"requested_targets": requested, "answer": worst.to_json(), "targets": targets}

    def _iter_and_cache_worst(self) -> Iterator[Answer]:
        """Yield the answers and set `worst`, which would otherwise build each answer a second time."""
        worst = None
        for answer in map(self._get_answer, range(len(self))):
            worst = _select_worse(worst or answer, answer)
            yield answer
        vars(self)["worst"] = worst

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        return {name: index for index, name in enumerate(self._names)}


def _select_worse(first: Answer, second: Answer) -> Answer:
    """Return the answer that may be larger, with the greater of the two lower bounds."""
    if first.no_value_status or second.no_value_status:
        return first if first.no_value_status else second
    if second.upper is not None and second.upper <= (first.lower or 0):  # as for most of many targets
        return first
    first_lower, first_upper = first._get_interval()
    second_lower, second_upper = second._get_interval()
    worse = second if (second_upper, second_lower) > (first_upper, first_lower) else first
    lower = max(first_lower, second_lower)
    return worse if worse.lower == lower else replace(worse, lower=lower)
