"""The registry of commands, the Typer program built from it, and the layout of ``--help``."""

import dataclasses
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from teachdim.cli import analysis_commands, checking_commands, dimension_commands, teaching_commands
from teachdim.io.catalogue import list_help_rows

#: Its docstring is its help text. A parameter whose type is a dataclass is a group of options.
type CommandFunction = Callable[..., None]

#: In the order of ``--help``.
COMMANDS: dict[str, CommandFunction] = {
    "teach": teaching_commands.run_teach,
    "tutor": teaching_commands.run_tutor,
    "dims": dimension_commands.run_dims,
    "panel": dimension_commands.run_panel,
    "key": dimension_commands.run_key,
    "design": teaching_commands.run_design,
    "verify": checking_commands.run_verify,
    "report": analysis_commands.run_report,
    "automaton": teaching_commands.run_automaton,
    "test-suite": teaching_commands.run_test_suite,
    "hunt": analysis_commands.run_hunt,
    "reproduce": analysis_commands.run_reproduce,
}


def build_program(command_names: Iterable[str]) -> typer.Typer:
    """Return a Typer program with the named commands."""
    program = typer.Typer(
        cls=_ProgramHelp,
        callback=_accept_global_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in command_names:
        program.command(name, cls=_CommandHelp)(_expand_option_groups(COMMANDS[name]))
    return program


def list_parameters(command: CommandFunction) -> list[inspect.Parameter]:
    """Return the parameters of ``command``, with each option group replaced by its fields."""
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            parameters.extend(inspect.signature(parameter.annotation).parameters.values())  # type: ignore[arg-type]
        else:
            parameters.append(parameter)
    return [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]


def _expand_option_groups(command: CommandFunction) -> CommandFunction:
    """Wrap ``command`` so that Typer sees each field of an option group as a parameter."""
    group_types: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in inspect.signature(command).parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }

    def call_command(**arguments: Any) -> None:
        groups = {}
        for name, group_type in group_types.items():
            values = {field.name: arguments.pop(field.name) for field in dataclasses.fields(group_type)}
            groups[name] = group_type(**values)
        command(**groups, **arguments)

    parameters = list_parameters(command)
    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call_command.__doc__ = command.__doc__
    return call_command


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print("teachdim", version("teachdim"))
        raise typer.Exit


def _accept_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Exact machine teaching: the fewest examples that single out each row of a table, with proof.

    Try: teachdim teach mammals
    """


class _ProgramHelp(TyperGroup):
    """Lists the commands with their full descriptions, then the built-in classes."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = [(name, command.help) for name, command in self.commands.items()]
        _write_section(formatter, "Commands", rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_built_in_classes(formatter)


class _CommandHelp(TyperCommand):
    """Lists the options under the headings of their groups, then the built-in classes."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [parameter for parameter in self.params if isinstance(parameter, TyperArgument)]
        return [*(str(argument.metavar) for argument in arguments), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows_by_heading: dict[str, list[Any]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                rows_by_heading["Arguments"].append((parameter.metavar, parameter.help))
            else:
                heading = getattr(parameter, "rich_help_panel", "") or "Options"
                rows_by_heading[heading].append(parameter.get_help_record(ctx))
        for heading, rows in rows_by_heading.items():
            _write_section(formatter, heading, rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if any(parameter.name == "source" for parameter in self.params):
            _write_built_in_classes(formatter)


def _write_built_in_classes(formatter: Any) -> None:
    _write_section(formatter, "Built-in classes, to give as SOURCE", list_help_rows())


def _write_section(formatter: Any, heading: str, rows: list[Any]) -> None:
    with formatter.section(heading):
        formatter.write_dl(rows, col_max=24)
