"""`report`: renders the templates in ``assets`` as one HTML file."""

from collections.abc import Hashable, Iterable
from functools import partial
from importlib.resources import files
from os import PathLike

from jinja2 import Environment

from teachdim.analysis.report.abbreviation import format_headings
from teachdim.analysis.report.comparison import LEARNER_DESCRIPTIONS, SCENARIO_WEIGHTS
from teachdim.analysis.report.content import ReportContent, compute_content
from teachdim.analysis.report.embedding import encode_class, encode_teaching_set, format_value
from teachdim.analysis.report.optimality import format_optimality, format_worst_optimality
from teachdim.analysis.report.summaries import build_excerpt
from teachdim.core.display import Json, format_count
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answers
from teachdim.core.validation import validate_boolean, validate_key, validate_keys, validate_path
from teachdim.games.rules import GameRules
from teachdim.io.export import write_output
from teachdim.io.key_export import build_key_document
from teachdim.io.source_arguments import accept_any_source
from teachdim.io.templates import create_template_environment
from teachdim.runtime.budget import Budget


@accept_any_source
def report(
    hypotheses: HypothesisClass,
    path: str | PathLike[str],
    targets: Iterable[Hashable] | None = None,
    *,
    start: Hashable | None = None,
    positive: bool = False,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answers:
    """Write a self-contained HTML page on a class, and return the dimensions that it shows.

    The page has each row's teaching set, the dimensions with their witnesses, the layers of recursive
    teaching, a panel, a key, every built-in learner against every teacher, and a player for the lessons.
    Each answer says whether `verify` proves it optimal.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    path : str or path-like
        The HTML file to write.
    targets : iterable of str, optional
        The rows to teach to the learners. By default all, or 12 of a class with more than 200.
    start : str, optional
        The learners' initial hypothesis, as in `teach_all`.
    positive : bool, default False
        Whether the teacher may show only examples labelled yes.
    certify : bool, default False
        Add certificates for the other bounds. The searches then get half of ``time_limit``.
    time_limit : float, optional
        The limit in seconds, shared among the sections. A stopped search is drawn as bounds. Without a
        limit the teaching sets and the dimensions are exact, and each other part gets 5 to 15 seconds.
    threads : int, optional
        The number of solver threads.

    Returns
    -------
    Answers
        The dimensions by name, as `dims` returns them.

    Examples
    --------
    >>> import teachdim as td
    >>> td.report(td.load("warmuth"), "warmuth.html")["td"].value  # doctest: +SKIP
    3
    """
    if validate_path("path", path).suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"The report is a web page, so {path} must end in .html.")
    positive = validate_boolean("positive", positive)
    certify = validate_boolean("certify", certify)
    start_row = None if start is None else hypotheses.get_row_index(validate_key("start", start))
    start_name = None if start_row is None else hypotheses.names[start_row]
    rules = GameRules(hypotheses, start=start_name, positive=positive)
    target_keys = [] if targets is None else validate_keys("targets", targets)
    target_names = [hypotheses.names[row] for row in sorted({*map(hypotheses.get_row_index, target_keys)})]
    with Budget(time_limit, threads):
        environment = _create_environment(hypotheses)
        content = compute_content(
            hypotheses, target_names, start=hypotheses.names[rules.start], positive=positive, certify=certify
        )
        write_output(path, _render_page(content, environment))
    return content.dimensions


def _create_environment(hypotheses: HypothesisClass) -> Environment:
    """Compile the templates, before the solvers use up the time limit."""
    environment = create_template_environment(__package__)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "format_number": "{:,}".format,
        "format_count": format_count,
        "format_value": format_value,
        "read_asset": _read_asset,
        "abbreviate_columns": lambda columns: format_headings(
            [hypotheses.instances[each] for each in columns]
        ),
        "format_optimality": format_optimality,
        "format_worst_optimality": format_worst_optimality,
        "build_key_document": build_key_document,
        "add_outcome": partial(_add_outcome, hypotheses),
    }
    for name in environment.list_templates(["html"]):
        environment.get_template(name)
    return environment


def _render_page(content: ReportContent, environment: Environment) -> str:
    hypotheses = content.hypotheses
    is_embedded = not content.too_large_reason
    data = _encode_content(content) if is_embedded else None
    environment.globals |= vars(content) | {
        "has_pictures": bool(data and data["points"]),
        "has_inseparable_rows": content.has_inseparable_rows,
    }
    excerpts = {
        name: build_excerpt(hypotheses, answer, is_embedded=is_embedded)
        for name, answer in content.dimensions.items()
    }
    return environment.get_template("page.html").render(
        data=data,
        excerpts=excerpts,
        learner_descriptions=LEARNER_DESCRIPTIONS,
        scenarios=list(SCENARIO_WEIGHTS),
    )


def _encode_content(content: ReportContent) -> Json:
    """Return the data that the script needs for the table and the player."""
    hypotheses = content.hypotheses
    depths = {name: depth for depth, layer in enumerate(content.layering.layers, 1) for name in layer}
    texts = [format_optimality(answer, content.unchecked["sets"]) for answer in content.sets]
    distinct_texts = sorted(set(texts))
    return encode_class(hypotheses) | {
        "optimalityTexts": distinct_texts,
        "sets": [
            (*encode_teaching_set(hypotheses, answer), distinct_texts.index(text))
            for answer, text in zip(content.sets, texts, strict=True)
        ],
        "layers": [depths[name] for name in hypotheses.names] if depths else None,
        "start": hypotheses.get_row_index(content.start),
        "learnerDescriptions": LEARNER_DESCRIPTIONS,
        "hasInseparableRows": content.has_inseparable_rows,
        "lessons": {
            learner.name: learner.encode_lessons() for learner in content.learners if learner.answers
        },
    }


def _read_asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _add_outcome(hypotheses: HypothesisClass, name: str) -> str:
    outcomes = hypotheses.outcomes
    return f"{name} ({outcomes[hypotheses.get_row_index(name)]})" if outcomes else name
