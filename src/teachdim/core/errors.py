"""The exceptions of teachdim. Their messages are meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

_MAX_NAMES_SEARCHED = 20_000
_MAX_NAMES_SUGGESTED = 8


class TeachdimError(Exception):
    """The base of every error that teachdim raises on purpose."""


class InputError(TeachdimError, ValueError):
    """A file, name or argument is invalid. The message names the cause and, if there is one, the fix.

    It is a ``ValueError``.

    Examples
    --------
    >>> import teachdim as td
    >>> try:
    ...     td.teaching_set("mammals", "zebr")
    ... except td.InputError as error:
    ...     print(error)
    There is no row named 'zebr'. Did you mean 'zebra'?
    """


class UnknownNameError(InputError, KeyError):
    """A name that is not among the known ones. The message suggests the nearest."""

    def __init__(self, kind: str, name: object, valid_names: Iterable[str]) -> None:
        super().__init__(f"There is no {kind} named {name!r}.{_format_suggestions(str(name), valid_names)}")

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


class MissingExtraError(InputError):
    """A feature needs packages that an optional extra installs."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra. In a clone of teachdim, run: pip install ".[{extra}]"'
        )


class Refuted(TeachdimError):
    """`verify` found a false claim. The message names the offending pair or step.

    Examples
    --------
    >>> import json, pathlib, tempfile
    >>> import teachdim as td
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "panel.json")
    ...     td.save(td.panel("warmuth"), path)
    ...     document = json.loads(path.read_text())
    >>> del document["answer"]["witness"]["columns"][0]
    >>> try:
    ...     td.verify(document)
    ... except td.Refuted:
    ...     print("refuted")
    refuted
    """


class Stopped(TeachdimError):
    """The budget has expired. `verify` raises it, since it has no bounds to return; a solver never does.

    Examples
    --------
    >>> import teachdim as td
    >>> result = td.panel("warmuth")
    >>> try:
    ...     td.verify(result, time_limit=0)
    ... except td.Stopped:
    ...     print("no verdict")
    no verdict
    """


def _format_suggestions(name: str, valid_names: Iterable[str]) -> str:
    names_by_key = {text.casefold(): text for text in islice(valid_names, _MAX_NAMES_SEARCHED)}
    key = name.casefold()
    close_keys = [other for other in names_by_key if key in other][:3] + get_close_matches(key, names_by_key)
    suggested_keys = list(dict.fromkeys(close_keys or names_by_key))
    if not suggested_keys:
        return ""
    names = ", ".join(repr(names_by_key[other]) for other in suggested_keys[:_MAX_NAMES_SUGGESTED])
    if len(suggested_keys) > _MAX_NAMES_SUGGESTED:
        names += ", …"
    return f" Did you mean {names}?" if close_keys else f" Choose from {names}."
