"""How messages refer to a parameter: as Python code, unless a front end installs its own formatter."""

from collections.abc import Callable

#: Takes a parameter's name and its value, which is ``...`` if the message mentions no value.
type ParameterFormatter = Callable[[str, object], str]


def _format_python_parameter(name: str, value: object) -> str:
    return name if value is ... else f"{name}={value!r}"


_formatter: ParameterFormatter = _format_python_parameter


def set_parameter_formatter(formatter: ParameterFormatter) -> None:
    """Change how all later messages in this process refer to parameters."""
    global _formatter
    _formatter = formatter


def format_parameter(name: str, value: object = ...) -> str:
    """Return a reference to a public parameter for a message. The command line turns it into a flag.

    >>> format_parameter("margin"), format_parameter("one_hot", True), format_parameter("unknown", "none")
    ('margin', 'one_hot=True', "unknown='none'")
    """
    return _formatter(name, value)
