"""Complete test suites, and best-case counterexamples for AALpy's learners. Needs the ``automata`` extra."""

from teachdim.core.errors import MissingExtraError

try:
    import aalpy  # noqa: F401
    import lark  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Teaching automata", "automata") from error

from teachdim.automata.conformance import CompleteSuiteOracle, build_test_suite
from teachdim.automata.dot import parse_dot, read_dot
from teachdim.automata.machine import Machine
from teachdim.automata.oracle import BestCaseOracle
from teachdim.automata.regex import parse_regex
from teachdim.automata.teaching import teach

__all__ = [
    "BestCaseOracle",
    "CompleteSuiteOracle",
    "Machine",
    "build_test_suite",
    "parse_dot",
    "parse_regex",
    "read_dot",
    "teach",
]
