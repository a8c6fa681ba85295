"""The registry of items to reproduce, `reproduce` itself, and its result."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from teachdim.analysis.papers import k21, m19
from teachdim.analysis.papers.checks import FAILED, PROVED, UNFINISHED, Check, Plot, proved_results
from teachdim.core.display import Json
from teachdim.core.errors import InputError, Refuted, Stopped, UnknownNameError
from teachdim.core.results import Answer, Answers, Question, Result
from teachdim.core.validation import validate_boolean, validate_name_or_names, validate_path
from teachdim.runtime.budget import Budget, get_budget

logger = logging.getLogger(__name__)

#: The title of each item, and the generator of its checks and plots.
ITEMS: dict[str, tuple[str, Callable[[], Iterable[Check | Plot]]]] = {
    "m19-table-2a": ("The length of the lesson for each row of warmuth", m19.check_table_2a),
    "m19-theorem-1": ("The batch families cost td, rtd and nctd", m19.check_theorem_1),
    "m19-theorem-2": ("Neither of local and gvs is always the better", m19.check_theorem_2),
    "m19-theorem-2.1": ("A learner that is both local and gvs is global", m19.check_family_intersection),
    "m19-theorem-3": ("The sequential families against the VC dimension", m19.check_theorem_3),
    "m19-partition": ("Algorithm 2 splits warmuth into parts of lower VC dimension", m19.check_lemma_4),
    "m19-questions": ("Lower bounds on lvs, and its additivity", m19.check_open_questions),
    "m19-subadditivity": ("Subadditivity holds for wsls, and is open for lvs", m19.check_subadditivity),
    "k21-table-2": ("Three learners and four teachers", k21.check_table_2),
    "k21-table-3": ("The best learner against each teacher", k21.check_table_3),
    "k21-theorem-4": ("Under queries, const costs td and global rtd", k21.check_theorem_4),
    "k21-theorem-5": ("The other families under queries", k21.check_theorem_5),
    "k21-theorem-6": ("The const learner on thresholds", k21.check_theorem_6),
    "k21-theorem-10": ("Adversarial weights force Ω(vcd) random counterexamples", k21.check_theorem_10),
    "k21-theorem-11": ("The manhattan learner needs more queries than samples", k21.check_theorem_11),
    "correction-1": ("K21 equation 18 fails under queries", k21.check_equation_18),
    "correction-2": ("M19 Algorithm 2 must recurse on the columns still left", m19.check_line_14),
    "correction-3": ("K21 Theorem 11 needs positive examples", k21.check_lattice_examples),
    "correction-4": ("Uniform counterexamples beat K21's linear bounds", k21.check_uniform_counterexamples),
    "correction-5": ("K21's harmonic number belongs to another learner", k21.check_harmonic_number),
    "correction-6": ("K21 counts equal hypotheses more than once", k21.check_class_sizes),
    "correction-7": ("The gap that K21 asks about exists", k21.check_protocol_gap),
    "correction-8": ("An entry of K21's elimination graph is too large", k21.check_elimination_entry),
}
_COLUMN_HEADINGS = Check(subject="", paper="paper", computed="computed")


class ItemResult(NamedTuple):
    """The checks and plots of one table, theorem or correction."""

    name: str
    title: str
    checks: list[Check]
    plots: list[Plot]
    #: With ``certify``, the results behind a correction, with their certificates.
    certified_results: list[Answer | Answers]


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    """The result of `reproduce`.

    Attributes
    ----------
    items : list of ItemResult
        For each item, the published claims with the computed values.
    """

    question: Question
    items: list[ItemResult]

    @property
    def verdicts(self) -> Counter[str]:
        """The number of checks with each verdict."""
        return Counter(check.verdict for item in self.items for check in item.checks if check.verdict)

    @property
    def failed(self) -> bool:
        """Whether a computed value matches neither the paper nor its correction."""
        return FAILED in self.verdicts

    def iter_lines(self) -> Iterator[str]:
        for item in self.items:
            yield f"{item.name}: {item.title}"
            aligned_rows = [_COLUMN_HEADINGS, *(check for check in item.checks if check.verdict)]
            widths = [max(map(len, column)) for column in zip(*aligned_rows, strict=True)]
            for row in [_COLUMN_HEADINGS, *item.checks]:
                yield f"  {'   '.join(map(str.ljust, row, widths))}".rstrip()
            yield ""
        yield "; ".join(f"{verdict}: {count}" for verdict, count in self.verdicts.items()).capitalize()

    def iter_records(self) -> Iterator[Json]:
        return ({"item": item.name, **check._asdict()} for item in self.items for check in item.checks)

    def build_json_sections(self) -> Json:
        items = [
            {"name": item.name, "title": item.title, "checks": [check._asdict() for check in item.checks]}
            for item in self.items
        ]
        return {"items": items, "failed": self.failed, "complete": UNFINISHED not in self.verdicts}

    def save_plots(self, directory: str | PathLike[str]) -> list[Path]:
        """Plot cost against n for each teacher, in one PDF per class or learner. Needs the ``plot`` extra.

        Parameters
        ----------
        directory : path
            The output directory, which is created if necessary.

        Returns
        -------
        list of Path
            The files written.
        """
        from teachdim.analysis.plots import cost_curves, save_figure

        output_directory = validate_path("directory", directory)
        try:
            output_directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot create the directory {directory}: {error.strerror}.") from error
        paths = []
        for item in self.items:
            for plot in item.plots:
                path = output_directory / f"{item.name}-{plot.name}.pdf"
                save_figure(cost_curves(plot.title, plot.x_label, plot.curves), path)
                paths.append(path)
        return paths


def reproduce(
    items: Iterable[str] = (),
    *,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Reproduction:
    """Recompute the tables and theorems of both papers, and the eight corrections.

    Parameters
    ----------
    items : str or iterable of str, optional
        Names of items, such as ``"k21-table-3"``, or of the groups ``"m19"``, ``"k21"`` and ``"correction"``.
        All items by default.
    certify : bool, default False
        Certify and verify both bounds of each value behind the corrections. Each item's ``certified_results``
        holds them. A bound that is not proved is a failure.
    time_limit : float, optional
        Seconds, for all items together. An item that it stops is marked unfinished, which is not a failure.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Reproduction
        Each published claim with the computed value and a verdict.

    Examples
    --------
    >>> import teachdim as td
    >>> td.reproduce("correction-7").items[0].checks[0].computed
    'samples 1, queries 2'
    """
    names = _expand_item_names(validate_name_or_names("items", items))
    certify = validate_boolean("certify", certify)
    with Budget(time_limit, threads):
        results = [_run_item(name, certify=certify and name.startswith("correction-")) for name in names]
    return Reproduction(question=Question("reproduce", options={"items": names}), items=results)


def _expand_item_names(prefixes: list[str]) -> list[str]:
    """Return the distinct items whose names start with one of ``prefixes``, or all if there are none."""
    names = []
    for prefix in prefixes:
        matches = [name for name in ITEMS if f"{name}-".startswith(f"{prefix.lower()}-")]
        if not matches:
            raise UnknownNameError("item", prefix, ITEMS)
        names.extend(matches)
    return list(dict.fromkeys(names or ITEMS))


def _run_item(name: str, *, certify: bool) -> ItemResult:
    budget = get_budget()
    title, generate_outputs = ITEMS[name]
    checks = []
    plots = []
    certified_results: list[Answer | Answers] = []
    try:
        budget.raise_if_expired()
        with proved_results.set(certified_results if certify else None):
            for output in generate_outputs():
                budget.raise_if_expired()  # a stopped computation must not get a verdict
                if isinstance(output, Check):
                    checks.append(output)
                else:
                    plots.append(output)
        if certified_results:
            computed = f"{len(certified_results)} results"
            checks.append(Check(subject="certificates", computed=computed, verdict=PROVED))
    except Stopped:
        checks.append(Check(subject="the rest", computed="out of time", verdict=UNFINISHED))
    except Refuted as error:
        checks.append(Check(subject="a witness", computed=str(error), verdict=FAILED))
    logger.debug("item %s: checks=%d plots=%d", name, len(checks), len(plots))
    return ItemResult(name=name, title=title, checks=checks, plots=plots, certified_results=certified_results)
