"""The best-case teacher as an equivalence oracle for AALpy."""

from contextlib import suppress
from typing import Any

from aalpy.base import SUL

from teachdim.automata.learning import TeacherOracle, create_replay_teacher
from teachdim.automata.machine import Machine, validate_symbols
from teachdim.automata.teaching import TeacherComparison
from teachdim.core.errors import Stopped
from teachdim.core.validation import validate_instance
from teachdim.runtime.budget import Budget


class BestCaseOracle(TeacherOracle):
    """An AALpy ``Oracle`` that knows the target and returns as few counterexamples as it can find.

    The constructor plans the words for one run of ``learner`` with default settings. Any other learner still
    reaches the target: where the planned word is no counterexample, it gets a shortest one.

    Parameters
    ----------
    alphabet : list
        The input symbols, in the order that the learner gets them.
    sul : SUL or None
        AALpy's system under learning. The oracle never queries it.
    target : Machine, or an AALpy Dfa, MealyMachine or MooreMachine
    learner : {"lstar", "kv", "lsharp"}
    effort : float
        A factor on the work of the search: above 0, and at most 1,000,000.
    seed : int
        The seed of all random choices.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        All cores by default.

    Examples
    --------
    >>> import teachdim as td
    >>> from aalpy import AutomatonSUL, run_KV
    >>> from aalpy.utils import get_Angluin_dfa
    >>> target = get_Angluin_dfa()
    >>> alphabet, sul = target.get_input_alphabet(), AutomatonSUL(target)
    >>> oracle = td.automata.BestCaseOracle(alphabet, sul, target, "kv")
    >>> run_KV(alphabet, sul, oracle, "dfa", print_level=0) == target, len(oracle.counterexamples)
    (True, 1)
    """

    def __init__(
        self,
        alphabet: list[Any],
        sul: Any,
        target: Any,
        learner: str,
        *,
        effort: float = 1,
        seed: int = 0,
        time_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        alphabet = validate_symbols("alphabet", alphabet)
        if sul is not None:  # the oracle itself never queries it
            validate_instance("sul", sul, SUL, "of AALpy")
        machine = Machine.from_aalpy(target.to_aalpy() if isinstance(target, Machine) else target, alphabet)
        with Budget(time_limit, threads):
            comparison = TeacherComparison(machine, learner, effort, seed)
            with suppress(Stopped):
                comparison.run_shortest()
                comparison.run_best()
        plan = comparison.runs["best"].words if "best" in comparison.runs else ()
        super().__init__(alphabet, sul, machine, create_replay_teacher(plan))

    @property
    def counterexamples(self) -> list[tuple[Any, ...]]:
        """The counterexamples returned so far."""
        return [self._target.decode_word(word) for word in self.words]
