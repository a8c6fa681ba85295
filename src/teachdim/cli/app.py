"""The entry point of ``teachdim``: it runs a command and converts errors to exit statuses."""

import codecs
import gc
import sys
from typing import Any, NoReturn

from teachdim.core.errors import InputError, Refuted
from teachdim.core.parameters import set_parameter_formatter

_ENCODING_ERROR_HANDLER = "teachdim"
_ASCII_REPLACEMENTS = str.maketrans(
    {"×": "x", "≈": "~", "…": "...", "→": "->", "≤": "<=", "≥": ">=", "–": "-"}
)


def main() -> None:
    gc.set_threshold(200_000)  # importing Numba allocates many objects and no garbage
    codecs.register_error(_ENCODING_ERROR_HANDLER, _replace_with_ascii)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors=_ENCODING_ERROR_HANDLER)  # type: ignore[union-attr]
    try:
        _run_program()
    except KeyboardInterrupt:
        sys.exit(130)
    except Refuted as error:
        _exit_with_error(f"Wrong: {error}", exit_status=1)
    except InputError as error:
        _exit_with_error(f"Error: {error}", exit_status=2)
    except MemoryError:
        _exit_with_error("Error: This needs more memory than the machine has.", exit_status=2)
    finally:
        gc.freeze()  # skips a slow collection of Numba's objects at exit


def _run_program() -> None:
    # Imported here so that Ctrl-C during the import of Typer prints no traceback.
    from teachdim.cli.flags import FlagFormatter
    from teachdim.cli.program import COMMANDS, build_program

    command_names = list(COMMANDS)
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
        command_names = [sys.argv[1]]  # building the other commands would only slow start-up
        set_parameter_formatter(FlagFormatter(sys.argv[1]))
    build_program(command_names)(prog_name="teachdim")


def _replace_with_ascii(error: Any) -> tuple[str, int]:
    """Return the replacement for characters that the stream cannot encode, and the index to resume at."""
    text = error.object[error.start : error.end].translate(_ASCII_REPLACEMENTS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _exit_with_error(message: str, exit_status: int) -> NoReturn:
    from teachdim.cli.terminal import print_stderr

    print_stderr(message)
    sys.exit(exit_status)
