"""The panel, the key, the diagnoses, and the curves over a limited number of columns or examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod

from teachdim.analysis.report.time_allocation import TimeAllocator
from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Answers
from teachdim.dimensions.key import key
from teachdim.dimensions.panel import panel
from teachdim.games.teaching import teach_all
from teachdim.runtime.budget import get_budget

#: The limit on each stage if the page has none, since a minimum panel or key can take hours.
_DEFAULT_SECONDS = 5
_MAX_CELLS = 32_000_000
_MAX_CURVE_SIZE = 12
_MAX_CURVE_TARGETS = 3


@dataclass
class Identification:
    """For each stage of `compute_identification`, either a result or the reason why there is none."""

    results: dict[str, Answer | Answers] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)


def compute_identification(
    hypotheses: HypothesisClass, allocator: TimeAllocator[str], targets: Sequence[Answer], *, positive: bool
) -> Identification:
    """Solve each stage in its share of the time. ``targets`` are the sets of the rows for the curves."""
    identification = Identification()

    def run_stage(stage: str, solve: Callable[[], Answer | Answers]) -> None:
        with allocator.create_budget(stage, _DEFAULT_SECONDS):
            try:
                get_budget().raise_if_expired()  # before any kernel is compiled
                if prod(hypotheses.shape) > _MAX_CELLS:
                    raise InputError(f"The page computes this for at most {_MAX_CELLS:,} cells.")
                identification.results[stage] = solve()
            except Stopped:
                identification.reasons[stage] = "The time ran out before this was started."
            except InputError as error:
                identification.reasons[stage] = str(error)

    def compute_curve_size(answers: Sequence[object]) -> int:
        sizes = [
            int(each.upper or 1) for each in answers if isinstance(each, Answer) and each.upper is not None
        ]
        return min(max(sizes, default=_MAX_CURVE_SIZE), _MAX_CURVE_SIZE)

    run_stage("panel", lambda: panel(hypotheses))
    run_stage("key", lambda: key(hypotheses))
    if hypotheses.outcomes:
        run_stage("diagnoses", lambda: teach_all(hypotheses, per_label=True, positive=positive))
    max_columns = compute_curve_size([identification.results.get("panel")])
    run_stage("column_curve", lambda: panel(hypotheses, max_columns=max_columns))
    targets = targets[:_MAX_CURVE_TARGETS]
    names = [answer.name for answer in targets]
    run_stage(
        "example_curves",
        lambda: teach_all(hypotheses, names, max_examples=compute_curve_size(targets), positive=positive),
    )
    return identification
