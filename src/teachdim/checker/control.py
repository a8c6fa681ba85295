"""Control flow for every check: refuting, polling for a stop, and recursion without a depth limit."""

from collections.abc import Callable, Generator
from itertools import count

from teachdim.core.errors import Refuted

_OPTIONAL_WORK_LIMIT = 500_000

#: Called often during a check, so that the caller can stop it by raising an exception.
type Poll = Callable[[], None]
#: A call of a recursive predicate. It yields each recursive call, and is sent that call's result.
type RecursiveCall = Generator[RecursiveCall, bool, bool]


def refute_unless(condition: object, message: str) -> None:
    """Raise `Refuted` with ``message`` if ``condition`` is false."""
    if not condition:
        raise Refuted(message)


def skip_poll() -> None:
    """The `Poll` of a check without limits."""


class WorkLimitExceeded(Exception):
    """An optional search ended without a decision."""


def add_work_limit(shape: tuple[int, int], poll: Poll) -> Poll:
    """Wrap ``poll`` to raise `WorkLimitExceeded` after a number of calls that falls with a table's shape."""
    row_count, column_count = shape
    call_limit = _OPTIONAL_WORK_LIMIT // ((1 + column_count) * (1 + row_count // 200))
    call_counter = count()

    def poll_and_count() -> None:
        poll()
        if next(call_counter) > call_limit:
            raise WorkLimitExceeded

    return poll_and_count


def run_recursion(call: RecursiveCall) -> bool:
    """Return the result of ``call``. The stack is explicit, since a game can exceed the recursion limit."""
    stack = [call]
    result = None
    while stack:
        try:
            stack.append(stack[-1].send(result))  # type: ignore[arg-type]
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return bool(result)
