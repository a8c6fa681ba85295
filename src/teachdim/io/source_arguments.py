"""A decorator that lets a solver take any source that `load` accepts instead of a class."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

from teachdim.core.hypothesis_class import HypothesisClass


def accept_any_source[**Parameters, Returned](
    solve: Callable[Concatenate[HypothesisClass, Parameters], Returned],
) -> Callable[Concatenate[Any, Parameters], Returned]:
    @wraps(solve)
    def load_and_solve(
        hypotheses: Any, *arguments: Parameters.args, **options: Parameters.kwargs
    ) -> Returned:
        if not isinstance(hypotheses, HypothesisClass):
            from teachdim.io.loader import load  # the readers are slow to import

            hypotheses = load(hypotheses)
        return solve(hypotheses, *arguments, **options)

    return load_and_solve
