from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import Budget
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio


def test_strategies_alternate_until_the_bounds_meet():
    bounds = Bounds(upper=90)
    calls = []

    def raise_lower_bound(work):
        calls.append(("lower", work))
        bounds.tighten_lower(work)

    strategies = [raise_lower_bound, lambda work: calls.append(("upper", work))]
    run_portfolio("test", strategies, WorkSchedule(initial_work=10, work_multiplier=3), bounds)
    assert calls == [("lower", 10), ("upper", 10), ("lower", 30), ("upper", 30), ("lower", 90)]


def test_work_is_capped_and_can_be_resumed():
    work_limits = []
    schedule = WorkSchedule(initial_work=1, max_work=3, max_rounds=3)
    assert run_portfolio("test", [work_limits.append], schedule) == 3
    assert work_limits == [1, 2, 3]


def test_no_strategy_runs_after_the_budget_expires():
    work_limits = []
    with Budget() as budget:
        run_portfolio("test", [lambda _: budget.cancel(), work_limits.append], WorkSchedule(initial_work=1))
    assert work_limits == []
