"""The answer for one target, and the lessons that are plain teaching sets.

This module does not import the game solvers, so that a teaching set needs no time to load them.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import inf
from typing import TYPE_CHECKING, Any, Self

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Question
from teachdim.core.validation import validate_key
from teachdim.dimensions.diagnosis import DiagnosisAnswer, compute_diagnoses
from teachdim.dimensions.size_limits import CurveAnswer
from teachdim.dimensions.teaching_sets import TargetAnswer, TeachingSet, teaching_sets
from teachdim.games.rules import GameRules
from teachdim.runtime.budget import Budget

if TYPE_CHECKING:
    from teachdim.games.game import TeachingGame
    from teachdim.games.tutoring import Advice


@dataclass(frozen=True, repr=False, eq=False)
class Lesson(Answer):
    """The cost of teaching a target. The witness is a `Strategy`, or by default a teaching set."""

    game: TeachingGame | None = field(default=None, compare=False, kw_only=True)

    @classmethod
    def from_bounds(
        cls,
        question: Question,
        name: str,
        bounds: Bounds,
        witness: Any,
        impossible_reason: str,
        **fields: Any,
    ) -> Self:
        """Return the lesson for a solver's bounds, in which an infinite lower bound means impossible."""
        if bounds.lower == inf:
            return replace(cls.create_impossible(question, name, impossible_reason), **fields)
        reason = None
        if bounds.stop_reason is StopReason.MEMORY_CAP and not bounds.is_solved:
            reason = f"The search reached its memory cap, which {format_parameter('memory_limit')} raises."
        lacks_witness = bounds.is_solved and witness is None  # an exact answer needs one
        upper = None if bounds.upper == inf or lacks_witness else bounds.upper
        return cls(question, name, bounds.lower, upper, witness=witness, reason=reason, **fields)

    @classmethod
    def from_answer(cls, answer: Answer) -> Self:
        """Return the fields of ``answer`` as a lesson. Skipping ``__init__`` avoids setting each again."""
        lesson = object.__new__(cls)
        vars(lesson).update(vars(answer))
        return lesson

    def next_example(
        self,
        shown: Iterable[Hashable] = (),
        answers: Mapping[Any, Any] | None = None,
        *,
        guess: Hashable | None = None,
        error_rate: float | Fraction | None = None,
        confidence: float | Fraction | None = None,
        prior: Mapping[Any, Any] | None = None,
        time_limit: float | None = 0.025,
    ) -> Advice:
        """Return the example to show a student next, planned against every row that the student may hold.

        Parameters
        ----------
        shown : iterable of str
            The columns shown so far, in order.
        answers : mapping or pandas.Series, optional
            The student's current labels for any columns, in any notation that `load` accepts. None and NaN
            mean unanswered.
        guess : str, optional
            The row that the student names, instead of ``answers``.
        error_rate : float, optional
            The probability, below 1/2, that an answer or a guess is a slip, or that an example is missed.
            The advice then has a ``posterior``. A lesson for ``bayes`` supplies its own by default.
        confidence : float, optional
            With an error rate, the posterior probability of the target that ``done`` needs. 0.9 by default.
        prior : mapping, optional
            With an error rate, a relative probability for every row. They are equal by default.
        time_limit : float or None
            Seconds. The example is optimal unless this expires.

        Returns
        -------
        Advice
            The status, the example, and bounds on the number of examples still needed.

        Examples
        --------
        >>> import teachdim as td
        >>> lesson = td.teach(td.load("thresholds:n=7"), "h4")
        >>> lesson.next_example(["x3"], {"x4": "yes"})
        Show x4 = no. Examples needed, with this one: 1
        >>> lesson.next_example(["x3"], {"x3": "no"}).status
        'repeat'
        """
        from teachdim.games.tutoring import Student, compute_advice

        hypotheses = self.question.hypotheses
        assert hypotheses is not None
        if guess is not None and answers is not None:
            raise InputError("Give either answers or guess, not both.")
        named_row = None if guess is None else hypotheses.get_row_index(validate_key("guess", guess))
        answers = {} if answers is None else answers
        if error_rate is not None or isinstance(self, BayesLesson):
            from teachdim.games.noisy_tutoring import compute_noisy_advice, resolve_noise_model

            student = Student(self, shown, answers)
            return compute_noisy_advice(
                student, resolve_noise_model(student, error_rate, confidence, prior), named_row
            )
        if confidence is not None or prior is not None:
            raise InputError(
                f"{format_parameter('confidence')} and {format_parameter('prior')} need "
                f"{format_parameter('error_rate')}."
            )
        if named_row is not None:
            answers = hypotheses[hypotheses.names[named_row]]
        if self.game is None and not isinstance(self, SetLesson):
            raise InputError(self.reason or "This lesson was stopped before its learner was built.")
        with Budget(time_limit, threads=1):
            return compute_advice(Student(self, shown, answers), self.game)

    def format_summary(self) -> str:
        return "; ".join(filter(None, [super().format_summary(), self._format_estimate()]))

    def iter_lines(self) -> Iterator[str]:
        heading, *other_lines = super().iter_lines()
        yield heading
        if estimate := self._format_estimate():
            yield f"  {estimate}"
        yield from other_lines

    def _format_estimate(self) -> str:
        estimate = self.details.get("estimate")
        if not estimate:
            return ""
        low, high = estimate["interval"]
        if estimate["ties"]:
            return (
                f"estimate, not a bound: at least {low:.3g} with {estimate['confidence']:.0%} confidence; "
                f"{estimate['plays']:,} plays averaged {estimate['mean']:.3g}, and other ties may cost more"
            )
        return (
            f"estimate, not a bound: {estimate['mean']:.3g}, {estimate['confidence']:.0%} interval "
            f"{low:.3g} to {high:.3g} from {estimate['plays']:,} plays"
        )


@dataclass(frozen=True, repr=False, eq=False)
class SetLesson(TargetAnswer, Lesson):
    """A lesson for the const learner under ``samples``: a teaching set, in any order."""


@dataclass(frozen=True, repr=False, eq=False)
class DiagnosisLesson(DiagnosisAnswer, Lesson):
    """The diagnosis of one outcome."""

    def next_example(self, *arguments: Any, **keywords: Any) -> Advice:
        raise InputError(
            f"next_example needs a row as its target, not {format_parameter('per_label', True)}."
        )


@dataclass(frozen=True, repr=False, eq=False)
class CurveLesson(CurveAnswer, Lesson):
    """The best examples of a limited number."""

    def next_example(self, *arguments: Any, **keywords: Any) -> Advice:
        raise InputError(f"next_example needs a lesson without {format_parameter('max_examples')}.")


@dataclass(frozen=True, repr=False, eq=False)
class BayesLesson(Lesson):
    """A lesson for the ``bayes`` learner: a set of examples, in any order."""


@dataclass(frozen=True, repr=False, eq=False)
class GroupLesson(Lesson):
    """One sequence of examples for several learners or initial rows."""

    def next_example(self, *arguments: Any, **keywords: Any) -> Advice:
        raise InputError("next_example advises one student, so it needs a lesson for one learner and start.")


def compute_diagnosis_lessons(
    rules: GameRules, targets: Iterable[Hashable] | None, *, is_const_learner: bool, **options: Any
) -> Answers:
    """Return a diagnosis for each outcome in ``targets``. ``options`` are those of `compute_diagnoses`."""
    if not is_const_learner or rules.protocol != "samples" or rules.positive:
        raise InputError(
            f"{format_parameter('per_label', True)} needs the default learner and protocol, "
            f"without {format_parameter('positive', True)}."
        )
    answers = compute_diagnoses(rules.hypotheses, targets, **options)
    return answers.map_answers(DiagnosisLesson.from_answer)


def compute_teaching_set_lessons(
    hypotheses: HypothesisClass, targets: Iterable[str] | None, **options: Any
) -> Answers:
    """Return the const learner's lessons under ``samples``. ``options`` are those of `teaching_sets`."""

    def to_lesson(answer: Answer) -> SetLesson:
        lesson = SetLesson.from_answer(answer)
        if lesson.witness is None or len(lesson.witness):
            return lesson
        return _add_cheapest_example(hypotheses, lesson)

    return teaching_sets(hypotheses, targets, **options).map_answers(to_lesson)


def _add_cheapest_example(hypotheses: HypothesisClass, lesson: SetLesson) -> SetLesson:
    """Replace an empty teaching set by one example, if any: the learner updates only after an example."""
    options = lesson.question.options
    costs = {
        column: Fraction((options["costs"] or {}).get(column, 1))
        for column, label in hypotheses[lesson.name].items()
        if label == "yes" or not (label is None or options["positive"])
    }
    if not costs:
        return lesson
    column = min(costs, key=costs.__getitem__)
    cost = int(costs[column]) if costs[column].is_integer() else costs[column]
    target = hypotheses.get_row_index(lesson.name)
    witness = TeachingSet(hypotheses, target, [hypotheses.get_column_index(column)])
    return replace(
        lesson, lower=cost, upper=cost, witness=witness, alternatives=(), details={"nonempty": True}
    )
