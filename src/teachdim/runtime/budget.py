"""The limits on a search: its deadline, memory and thread count, with cancellation and progress.

The current budget is a context variable. No function takes one as an argument: a public function opens one
with ``with Budget(time_limit, threads)``, and the code below it calls `get_budget`.
"""

import _signal as signal  # the `signal` wrapper spends 20 µs per search on enum conversions
import os
import threading
import time
from contextvars import ContextVar
from functools import cache, wraps
from math import inf
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from teachdim.core.errors import Stopped
from teachdim.core.validation import validate_integer, validate_number

#: How often a waiting thread checks the limits.
POLL_SECONDS = 0.05
#: How long after a stop the solvers may take, in total, to complete their witnesses.
GRACE_SECONDS = 0.4
_MIN_GRACE_SECONDS = 0.05

_current_budget: ContextVar[Budget] = ContextVar("budget")
#: For each thread that was started inside a budget's block, that budget.
_inherited_budgets: WeakKeyDictionary[threading.Thread, Budget] = WeakKeyDictionary()


class _SolverClock:
    """A clock that is paused while a kernel compiles, so that a first run gets as long as a later one."""

    def __init__(self) -> None:
        self._pause_times: list[float] = []  # a stack, since compilations nest
        self._paused_seconds = 0.0

    def __call__(self) -> float:
        outermost_pause = self._pause_times[:1]  # a slice, since another thread may resume the clock
        return (outermost_pause[0] if outermost_pause else time.perf_counter()) - self._paused_seconds

    @property
    def paused(self) -> bool:
        return bool(self._pause_times)

    def pause(self) -> None:
        self._pause_times.append(time.perf_counter())

    def resume(self) -> None:
        if len(self._pause_times) == 1:
            self._paused_seconds += time.perf_counter() - self._pause_times[0]
        self._pause_times.pop()


clock = _SolverClock()


class Progress(NamedTuple):
    activity: str
    completed: int
    total: int | None


class Budget:
    """Limits on every search inside a ``with`` block. A search that reaches one returns its bounds.

    Budgets nest: an inner one expires with the outer one, and inherits the limits that it does not set. The
    block also limits threads that are started inside it. Ctrl-C cancels the outermost budget, and a second
    Ctrl-C raises ``KeyboardInterrupt``.

    Parameters
    ----------
    time_limit : float, optional
        Seconds, not counting compilation. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.
    memory_limit : int, optional
        Bytes of resident memory, for the whole process. No limit by default.

    Attributes
    ----------
    expired : bool
        Whether a limit was reached or the budget was cancelled.
    interrupted : bool
        Whether Ctrl-C was pressed.

    Examples
    --------
    >>> import teachdim as td
    >>> with td.Budget(time_limit=10, threads=1), td.Budget() as inner:
    ...     inner.threads, inner.expired
    (1, False)
    """

    def __init__(
        self, time_limit: float | None = None, threads: int | None = None, memory_limit: int | None = None
    ) -> None:
        has_time_limit = time_limit is not None and not (isinstance(time_limit, float) and time_limit == inf)
        seconds = validate_number("time_limit", time_limit, minimum=0) if has_time_limit else inf
        if threads is not None:
            threads = validate_integer("threads", threads, minimum=1)
        if memory_limit is not None:
            memory_limit = int(validate_number("memory_limit", memory_limit, minimum=0))

        parent = _find_current_budget()
        self._parent = parent
        self._root: Budget = parent._root if parent else self
        self._children: set[Budget] = set()
        self._is_open = False
        self._needs_watchdog = has_time_limit or memory_limit is not None
        self._closed_event: threading.Event | None = None
        self._deadline: float = min(clock() + seconds, parent._deadline if parent else inf)
        self._expiry_time = inf
        self.memory_limit: int | None = memory_limit or (parent.memory_limit if parent else None)
        self.threads: int = threads or (parent.threads if parent else os.process_cpu_count() or 1)
        #: Nonzero once the budget has expired. Kernels poll it with `is_flag_set`.
        self.stop_flag = np.zeros(1, np.int64)
        self.interrupted = False
        self.progress = Progress("working", 0, None)

    def __enter__(self) -> Self:
        _propagate_budgets_to_threads()
        self._is_open = True
        self._token = _current_budget.set(self)
        if self._parent:
            self._parent._children.add(self)
        if self._parent and self._parent.expired:
            self.cancel()
        elif self._needs_watchdog and not self._check_limits():
            self._closed_event = threading.Event()
            threading.Thread(target=self._run_watchdog, args=[self._closed_event], daemon=True).start()
        self._handles_interrupt = (
            self._parent is None
            and threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._handles_interrupt:
            signal.signal(signal.SIGINT, self._handle_interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        if self._closed_event:
            self._closed_event.set()
        if self._handles_interrupt:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._parent:
            self._parent._children.discard(self)
        _current_budget.reset(self._token)

    @property
    def expired(self) -> bool:
        return bool(self.stop_flag[0])

    @property
    def remaining_seconds(self) -> float:
        """The time until the deadline, which is infinite without a time limit."""
        return max(0.0, self._deadline - clock())

    @property
    def overdue_seconds(self) -> float:
        """The time since the outermost budget expired, or 0."""
        return max(0.0, clock() - self._root._expiry_time)

    def raise_if_expired(self) -> None:
        """Raise `Stopped` if the budget has expired."""
        if self.stop_flag[0]:
            raise Stopped

    def cancel(self) -> None:
        """Expire this budget and those inside it. Any thread may call this.

        Examples
        --------
        >>> with Budget() as budget:
        ...     budget.cancel()
        >>> budget.expired
        True
        """
        self._expiry_time = min(self._expiry_time, clock())
        self.stop_flag[0] = 1
        for child in self._children.copy():
            child.cancel()

    def create_share(self, fraction: float) -> Budget:
        """Return an inner budget with ``fraction`` of the remaining time."""
        return Budget(None if self._deadline == inf else self.remaining_seconds * fraction)

    def reserve_time(self, seconds: float) -> None:
        """Advance the deadline by ``seconds``, but by at most half the remaining time."""
        self._deadline -= min(seconds, self.remaining_seconds / 2)

    def report_progress(self, activity: str, completed: int = 0, total: int | None = None) -> None:
        """Set what the progress bar shows."""
        self._root.progress = Progress(activity, completed, total)

    def _handle_interrupt(self, *_: object) -> None:
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True
        self.cancel()

    def _run_watchdog(self, closed_event: threading.Event) -> None:
        while not closed_event.wait(min(POLL_SECONDS, max(self.remaining_seconds, 0.001))):
            if self._check_limits():
                return

    def _check_limits(self) -> bool:
        """Cancel the budget if it has reached a limit, and return whether it has expired."""
        # The parent expires first, or a solver could mistake a stopped subproblem for a finished one.
        if self._parent:
            self._parent._check_limits()
        if self.remaining_seconds == 0 or (self.memory_limit and measure_memory() > self.memory_limit):
            self.cancel()
        return self.expired


def get_budget() -> Budget:
    """Return the innermost open budget, or one without limits if there is none."""
    return _find_current_budget() or Budget()


def create_grace_budget() -> Budget:
    """Return a budget that outlives the expired ones around it, for completing a witness after a stop."""
    return _create_detached_budget(max(GRACE_SECONDS - get_budget().overdue_seconds, _MIN_GRACE_SECONDS))


def create_unlimited_budget() -> Budget:
    """Return a budget that ignores those around it, for a short step whose partial result is useless."""
    return _create_detached_budget(None)


def measure_memory() -> int:
    """Return the resident memory of this process, in bytes."""
    import psutil  # only a memory limit needs it

    return psutil.Process().memory_info().rss


def _create_detached_budget(time_limit: float | None) -> Budget:
    budget = Budget(time_limit)
    budget._parent = None
    budget._root = budget
    budget._deadline = inf if time_limit is None else clock() + time_limit
    budget.memory_limit = None
    return budget


def _find_current_budget() -> Budget | None:
    budget = _current_budget.get(None) or _inherited_budgets.get(threading.current_thread())
    while budget and not budget._is_open:  # a thread or an asyncio task can outlive the block
        budget = budget._parent
    return budget


@cache
def _propagate_budgets_to_threads() -> None:
    """Wrap `Thread.start` to record the caller's budget: a new thread does not inherit context variables."""
    start_thread = threading.Thread.start

    @wraps(start_thread)
    def start_with_budget(thread: threading.Thread) -> None:
        if budget := _find_current_budget():
            _inherited_budgets[thread] = budget
        start_thread(thread)

    threading.Thread.start = start_with_budget  # type: ignore[assignment, method-assign]
