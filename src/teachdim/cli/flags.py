"""Translation of Python parameter names in messages to their spelling on the command line.

The spellings come from the signatures of the commands, so a new option needs no entry here unless its name
differs from the Python parameter's.
"""

import csv
import io
import shlex
from dataclasses import dataclass
from functools import cache

from typer.models import ArgumentInfo, ParameterInfo

from teachdim.cli.program import COMMANDS, list_parameters

#: Python parameters that a command receives under another name. Each applies only to such a command.
_ALIASES = {
    "directory": "plots",
    "hypotheses": "source",
    "machine": "model",
    "path": "model",
    "target": "targets",
}


@dataclass(frozen=True)
class FlagFormatter:
    """The `ParameterFormatter` for one command. A parameter that no command has keeps its Python spelling.

    >>> format_flag = FlagFormatter("teach")
    >>> format_flag("time_limit", ...), format_flag("header", False), format_flag("ignore", ["a", "b"])
    ('--time-limit', '--no-header', '--ignore=a,b')
    >>> format_flag("target", ...), format_flag("ties", ...)
    ('TARGET', 'ties')
    """

    command_name: str

    def __call__(self, name: str, value: object) -> str:
        declarations = _get_declarations(self.command_name)
        if name not in declarations and _ALIASES.get(name) in declarations:
            name = _ALIASES[name]
        # A message can also mention an option of another command, such as the one that saved a result.
        for command_name in (self.command_name, *COMMANDS):
            declaration = _get_declarations(command_name).get(name)
            if isinstance(declaration, ArgumentInfo):
                return _format_argument(declaration, value)
            if declaration:
                return _format_option(name, declaration, value)
        return name if value is ... else f"{name}={value!r}"


@cache
def _get_declarations(command_name: str) -> dict[str, ParameterInfo]:
    """Return the Typer ``Argument`` or ``Option`` of each parameter of a command."""
    parameters = list_parameters(COMMANDS[command_name])
    return {parameter.name: parameter.annotation.__metadata__[0] for parameter in parameters}


def _format_argument(declaration: ArgumentInfo, value: object) -> str:
    metavar = str(declaration.metavar).strip("[…]")
    if value is ...:
        return metavar
    values = value if isinstance(value, list | tuple) else [value]
    return f"{metavar} {shlex.join(map(str, values))}"


def _format_option(name: str, declaration: ParameterInfo, value: object) -> str:
    # Inside Annotated, Typer stores the first explicit flag as `default`. Such a flag has no --no- form.
    has_explicit_flag = isinstance(declaration.default, str)
    flag = str(declaration.default) if has_explicit_flag else "--" + name.replace("_", "-")
    if value is ... or value is True:
        return flag
    if value is False and not has_explicit_flag:
        return "--no-" + flag.removeprefix("--")
    if value is None and name == "time_limit":
        return f"{flag}=0"
    if value is False or value is None:
        return f"no {flag}"
    return f"{flag}={shlex.quote(_format_value(value))}"


def _format_value(value: object) -> str:
    """Return ``value`` as an option takes it. For a list, this is the inverse of `split_list`."""
    if not isinstance(value, list | tuple):
        return str(value)
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(value)
    return buffer.getvalue()
