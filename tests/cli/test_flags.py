"""Errors name flags on the command line, and parameters in Python."""

import shlex

import pytest
from typer.core import TyperArgument
from typer.main import get_command

import teachdim as td
from teachdim.cli.flags import FlagFormatter
from teachdim.cli.options import split_list
from teachdim.cli.program import COMMANDS, build_program


@pytest.mark.parametrize("command_name", COMMANDS)
def test_every_parameter_is_formatted_as_the_parser_accepts_it(command_name):
    format_flag = FlagFormatter(command_name)
    for parameter in get_command(build_program([command_name])).commands[command_name].params:
        if isinstance(parameter, TyperArgument):
            assert format_flag(parameter.name, ...) == parameter.metavar.strip("[…]")
            continue
        assert format_flag(parameter.name, ...) in parameter.opts
        negation = format_flag(parameter.name, False)
        if parameter.is_flag:
            assert negation in (parameter.secondary_opts or [f"no {parameter.opts[0]}"])


@pytest.mark.parametrize(
    ("command_name", "name", "value", "expected"),
    [
        ("teach", "target", ..., "TARGET"),
        ("teach", "targets", ["a b", "c"], "TARGET 'a b' c"),
        ("dims", "hypotheses", ..., "SOURCE"),
        ("automaton", "path", ..., "MODEL.dot"),
        ("teach", "path", ..., "path"),
        ("reproduce", "directory", ..., "--plots"),
        ("verify", "membership", True, "--membership"),
        ("dims", "unknown", "none", "--unknown=none"),
        ("dims", "time_limit", None, "--time-limit=0"),
        ("teach", "ties", "first", "ties='first'"),
    ],
)
def test_parameter_format(command_name, name, value, expected):
    assert FlagFormatter(command_name)(name, value) == expected


def test_list_value_survives_the_shell_and_the_parser():
    columns = ["a,b", 'c "d"', "$HOME; it's"]
    (argument,) = shlex.split(FlagFormatter("dims")("ignore", columns))
    assert split_list(argument.removeprefix("--ignore=")) == columns


@pytest.mark.parametrize(
    ("arguments", "flag", "call", "parameter"),
    [
        (["dims", ""], "SOURCE", lambda: td.load(""), "source"),
        (["verify", ""], "RESULT", lambda: td.verify(""), "result"),
        (
            ["hunt", "td > 1", "--instances", "2", "--restarts=-1"],
            "--restarts",
            lambda: td.hunt("td > 1", instances=2, restarts=-1),
            "restarts",
        ),
    ],
)
def test_same_error_names_the_flag_or_the_parameter(cli, arguments, flag, call, parameter):
    with pytest.raises(td.InputError, match=f"^{parameter} must be") as error_info:
        call()
    expected = str(error_info.value).replace(parameter, flag, 1)
    assert f"Error: {expected}" in cli(*arguments, status=2).stderr
