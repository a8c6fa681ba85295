"""On a first run, a second process compiles the kernels of a command's later stages into the kernel cache.

Numba compiles under a global lock, so a thread could not do this.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Literal

from numba.core import event

from teachdim.runtime.budget import get_budget

type Command = Literal["dims", "report"]


@contextmanager
def precompile_in_background(command: Command) -> Iterator[None]:
    """Start the process when a kernel is first missing from the cache, and end it with the block."""
    budget = get_budget()
    if budget.threads == 1 or budget.memory_limit:  # the process would exceed these limits
        yield
        return
    listener = _CompilationListener(command)
    try:
        with event.install_listener("numba:compile", listener):
            yield
    finally:
        if listener.process:
            listener.process.kill()
            listener.process.wait()


class _CompilationListener(event.Listener):
    def __init__(self, command: Command) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._arguments = [sys.executable, "-P", "-m", __name__, command]

    def on_start(self, _: object) -> None:
        self.process = self.process or subprocess.Popen(
            self._arguments, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def on_end(self, _: object) -> None:
        pass


def _run_later_stages(command: str) -> None:
    """Solve a small class. The command itself starts with teaching sets, whose kernel is the largest."""
    from teachdim.dimensions.combined import dims
    from teachdim.games.teaching import teach
    from teachdim.io.loader import load

    hypotheses = load("mammals")
    if command == "report":
        for teacher, learner in product(("worst", "random", "best"), ("max-min", "hamming")):
            teach(hypotheses, hypotheses.names[-1], learner=learner, protocol="queries", teacher=teacher)
    dims(hypotheses, ["vcd", "littlestone", "nctd"])


if __name__ == "__main__":
    _run_later_stages(sys.argv[1])
