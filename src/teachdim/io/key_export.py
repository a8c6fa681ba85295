"""An identification key as a document: plain text, Markdown, or an HTML page that can be clicked through."""

import re
from collections.abc import Callable
from string import ascii_lowercase
from typing import Any, NamedTuple

from teachdim.core.couplets import format_condition
from teachdim.core.display import escape_control_characters, format_count
from teachdim.core.errors import InputError

_MAX_PAIRS_LISTED = 100
#: Leads of the text format are padded to a common width, unless they are longer than this.
_MAX_PADDED_WIDTH = 60
#: Inline markup of CommonMark and its common extensions, and the punctuation that makes an address a link.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_{}\[\]<&|~$#@^]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


class PrintedLead(NamedTuple):
    identifier: str  # such as 3a
    condition: str
    next: int | None
    results: list[str]
    destination: str  # the number of the next couplet, or the results


class PrintedCouplet(NamedTuple):
    number: int
    column: str
    source: str | None  # the identifier of the lead that goes to this couplet
    leads: list[PrintedLead]


class KeyDocument(NamedTuple):
    """The content that all formats share. Its texts are not escaped."""

    title: str
    summary: str
    couplets: list[PrintedCouplet]
    notes: list[str]


def build_key_document(answer: Any) -> KeyDocument:
    """Return the content of an `Answer` of `key`."""
    if answer.witness is None:
        raise InputError(
            "The search ended before it found a key, so there is none to write. Save it as JSON."
        )
    sources: dict[int, str] = {}
    couplets = []
    for number, couplet in enumerate(answer.witness.couplets, 1):
        leads = []
        for index, lead in enumerate(couplet.leads):
            identifier = f"{number}{_format_letters(index)}"
            if lead.next:
                sources[lead.next] = identifier
            printed_lead = PrintedLead(
                identifier=identifier,
                condition=format_condition(couplet, lead, ": "),
                next=lead.next,
                results=lead.results,
                destination=str(lead.next or lead.format_results(max_names=None)),
            )
            leads.append(printed_lead)
        couplets.append(
            PrintedCouplet(number=number, column=couplet.column, source=sources.get(number), leads=leads)
        )
    title = answer.question.hypotheses.title
    return KeyDocument(
        title=f"Key to {title}" if title else "Identification key",
        summary=_format_summary(answer),
        couplets=couplets,
        notes=_list_notes(answer),
    )


def _format_letters(index: int) -> str:
    """Return a, b, …, z, aa, ab, … for 0, 1, …."""
    prefix_index, letter_index = divmod(index, len(ascii_lowercase))
    return (_format_letters(prefix_index - 1) if prefix_index else "") + ascii_lowercase[letter_index]


def _format_summary(answer: Any) -> str:
    if not answer.witness.couplets:
        return "There is no question to ask."
    options = answer.question.options
    statistic = "Mean" if options.get("objective") == "mean" else "Greatest"
    quantity = "cost" if options.get("costs") else "number of questions"
    size = format_count(len(answer.witness.couplets), "couplet")
    if answer.status == "exact":
        return f"{size}. {statistic} {quantity}: {answer.figure()}, the least possible."
    return f"{size}. {statistic} {quantity}: {answer.figure()}, from the proven bound to this key."


def _list_notes(answer: Any) -> list[str]:
    pairs = answer.question.inseparable
    is_truncated = answer.question.inseparable_truncated
    notes = [f"No question separates {first} from {second}." for first, second in pairs[:_MAX_PAIRS_LISTED]]
    if is_truncated or len(pairs) > _MAX_PAIRS_LISTED:
        notes.append("The list of inseparable pairs is incomplete.")
    return notes


def format_key_text(answer: Any) -> str:
    document = build_key_document(answer)
    leads = [lead for couplet in document.couplets for lead in couplet.leads]
    identifier_width = max((len(lead.identifier) for lead in leads), default=0)
    width = min(_MAX_PADDED_WIDTH, max((len(lead.condition) for lead in leads), default=0))
    lines = [document.title, document.summary]
    for couplet in document.couplets:
        lines.append("")
        for lead in couplet.leads:
            dots = "." * (3 + max(0, width - len(lead.condition)))
            lines.append(f"{lead.identifier:>{identifier_width}}. {lead.condition} {dots} {lead.destination}")
    if document.notes:
        lines += ["", *document.notes]
    return "".join(escape_control_characters(line) + "\n" for line in lines)


def format_key_markdown(answer: Any) -> str:
    document = build_key_document(answer)
    lines = [f"# {_escape_markdown(document.title)}", "", document.summary]
    if document.couplets:
        lines += ["", "| Lead | From | Character | Go to |", "|---|---|---|---|"]
    for couplet in document.couplets:
        for index, lead in enumerate(couplet.leads):
            source = couplet.source if couplet.source and index == 0 else ""
            condition = _escape_markdown(lead.condition)
            destination = lead.next or f"**{_escape_markdown(lead.destination.strip())}**"
            lines.append(f"| {lead.identifier} | {source} | {condition} | {destination} |")
    if document.notes:
        lines += ["", *(f"- {_escape_markdown(note)}" for note in document.notes)]
    return "\n".join([*lines, ""])


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", escape_control_characters(text))


def format_key_html(answer: Any) -> str:
    from teachdim.io.templates import create_template_environment  # Jinja is slow to import

    environment = create_template_environment(__package__)
    return environment.get_template("key.html").render(document=build_key_document(answer))


KEY_WRITERS_BY_SUFFIX: dict[str, Callable[[Any], str]] = {
    ".txt": format_key_text,
    ".md": format_key_markdown,
    ".html": format_key_html,
    ".htm": format_key_html,
}
