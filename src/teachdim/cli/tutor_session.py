"""The dialogue of ``teachdim tutor``: it shows examples and reads the student's replies."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from teachdim.cli.options import split_list
from teachdim.cli.terminal import write_stdout
from teachdim.core.display import escape_control_characters, format_count
from teachdim.core.errors import InputError, UnknownNameError
from teachdim.games.lesson import Lesson
from teachdim.games.tutoring import Advice

_INSTRUCTIONS = (
    "Find the hidden row. Type your guess, or your labels: COLUMN = LABEL, ...",
    "Enter shows the next example, ? lists the names, and quit ends the lesson.",
)
_MAX_NAMES_LISTED = 200
#: Seconds to plan an example. A student does not notice this delay.
_ADVICE_TIME_LIMIT = 0.25


@dataclass
class TutorSession:
    """One student's lesson. ``noise_keywords`` are the arguments of `Lesson.next_example` for its errors."""

    lesson: Lesson
    noise_keywords: dict[str, Any]
    shown: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        assert self.lesson.question.hypotheses is not None
        self._hypotheses = self.lesson.question.hypotheses

    def run_lesson(self) -> bool:
        """Teach until the student has found the target or leaves. Return whether they found it."""
        advice = self._compute_advice({})
        _print_lines(*_INSTRUCTIONS)
        has_replied = False
        while advice.status != "impossible":
            if advice.status == "done" and has_replied:
                _print_lines(f"Done after {self._format_length()}: it is {self._format_target(advice)}.")
                return True
            self._print_advice(advice)
            try:
                advice, has_replied = self._read_response()
            except EOFError:
                _print_lines(f"Stopped after {self._format_length()}, before the lesson was done.")
                return False
        _print_lines("No further examples can bring you to the hidden row.")
        return False

    def _print_advice(self, advice: Advice) -> None:
        if advice.status == "no_fit":
            _print_lines("Those labels fit no row.")
        if advice.status == "done":
            _print_lines("You have seen enough. Which row is it?")
        if advice.column is not None:
            prefix = "Again" if advice.column in self.shown else "Example"
            self.shown.append(advice.column)
            _print_lines(f"{prefix}: {advice.column} = {advice.label}")

    def _read_response(self) -> tuple[Advice, bool]:
        """Prompt until a line is valid. Return the advice, and whether the line has a guess or labels."""
        while True:
            text = _read_line()
            try:
                if (row := _match_name(text, self._hypotheses)) is not None:
                    return self._compute_advice({"guess": row}), True
                if text.casefold() == "quit":
                    raise EOFError
                if text == "?":
                    self._list_names()
                elif "=" in text:
                    return self._compute_advice({"answers": self._parse_labels(text)}), True
                elif text:
                    raise UnknownNameError("row", text, self._hypotheses.names)
                else:
                    return self._compute_advice({}), False
            except InputError as error:
                _print_lines(str(error))

    def _parse_labels(self, text: str) -> dict[str, str]:
        labels = {}
        for item in filter(None, split_list(text)):
            name, _, label = map(str.strip, item.rpartition("="))
            if not name or not label:
                raise InputError(f"Write each label as COLUMN = LABEL, not {item!r}.")
            column = _match_name(name, self._hypotheses.instances) or name
            if column in labels:
                raise InputError(f"There are two labels for {column!r}.")
            labels[column] = label
        return labels

    def _compute_advice(self, response: dict[str, Any]) -> Advice:
        return self.lesson.next_example(
            self.shown, **response, **self.noise_keywords, time_limit=_ADVICE_TIME_LIMIT
        )

    def _list_names(self) -> None:
        for heading, names in (("Rows", self._hypotheses.names), ("Columns", self._hypotheses.instances)):
            ending = f" and {len(names) - _MAX_NAMES_LISTED:,} more" if names[_MAX_NAMES_LISTED:] else ""
            _print_lines(f"{heading}: {', '.join(names[:_MAX_NAMES_LISTED])}{ending}")

    def _format_length(self) -> str:
        return format_count(len(self.shown), "example")

    def _format_target(self, advice: Advice) -> str:
        if advice.posterior is None:
            return self.lesson.name
        probability = advice.posterior[self.lesson.name]
        return f"{self.lesson.name}, which you hold with probability {probability:.4f}"


def _match_name(text: str, names: Any) -> str | None:
    """Return ``text`` if it is one of ``names``, or else the only name that differs from it in case alone."""
    if text in names:
        return text
    matches = [name for name in names if name.casefold() == text.casefold()]
    return matches[0] if len(matches) == 1 else None


def _read_line() -> str:
    """Return the next reply. Without a terminal, which would echo it, print it as part of the transcript."""
    try:
        text = input("> ")
    except EOFError:
        _print_lines("")
        raise
    if not sys.stdin.isatty():
        _print_lines(text)
    return text.strip()


def configure_input() -> None:
    """Give `input` cursor keys and a history, and keep undecodable bytes from ending the lesson."""
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    with suppress(ImportError):  # Windows has no readline, and its console edits lines itself
        import readline  # noqa: F401


def _print_lines(*lines: str) -> None:
    write_stdout(escape_control_characters(line) + "\n" for line in lines)
