"""Gives a certifier the checker's view of an answer, so that both play by the same rules."""

from teachdim.checker.claim import Claim
from teachdim.checker.table import BitsetClass
from teachdim.core.results import Answer
from teachdim.runtime.budget import get_budget


def poll_budget() -> None:
    """Raise `Stopped` if the innermost budget has expired."""
    get_budget().raise_if_expired()


def create_claim(answer: Answer) -> Claim:
    """Return a claim with the question and the name of ``answer``, which polls the current budget."""
    assert answer.question.hypotheses is not None
    table = BitsetClass(answer.question.hypotheses, poll=poll_budget)
    options = dict(answer.question.options)
    return Claim(optional_table=table, options=options, answer={"name": answer.name}, poll=poll_budget)
