"""How the strategies of the portfolio share bounds.

The *open costs* are the cost limits whose feasibility is undecided and matters to the caller: a solver may
stop at a solution within their start, or at a lower bound that reaches their stop. From round to round, the
start must not decrease and the stop must not increase.
"""

from collections.abc import Callable, Sequence

from teachdim.core.bounds import Bounds
from teachdim.runtime.parallel import find_first_result
from teachdim.solvers.status import INFINITE_COST

#: One strategy's part of a round. It does a fixed amount of work, and returns what it has proved.
type Task = Callable[[], Bounds[list[int]]]


def get_open_costs(bounds: Bounds, relevant_costs: range) -> range:
    return range(max(bounds.lower, relevant_costs.start), min(bounds.upper, relevant_costs.stop))


def merge_bounds(bounds: Bounds[list[int]], other: Bounds[list[int]]) -> None:
    bounds.tighten_lower(other.lower)
    if other.incumbent is not None:
        bounds.update_incumbent(other.upper, other.incumbent)


def run_strategy_tasks(tasks: Sequence[Task], open_costs: range) -> Bounds[list[int]]:
    """Run the tasks concurrently, and merge their results up to the first that closes ``open_costs``."""
    results: dict[int, Bounds[list[int]]] = {}

    def run_task(index: int) -> int | None:
        results[index] = tasks[index]()
        return None if get_open_costs(results[index], open_costs) else index

    last_index = find_first_result(run_task, range(len(tasks)))
    bounds: Bounds[list[int]] = Bounds(upper=INFINITE_COST)
    for index in sorted(results):
        if last_index is None or index <= last_index:
            merge_bounds(bounds, results[index])
    return bounds
