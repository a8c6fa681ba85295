"""The groups of options that several commands share. A command takes a group as one parameter.

A field has the name of the Python parameter that it is passed to.
"""

import csv
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from teachdim.core.errors import InputError

if TYPE_CHECKING:
    from teachdim.core.hypothesis_class import HypothesisClass

# Options under a heading of `--help`.
ReadOption = partial(Option, rich_help_panel="Reading the table")
SelectionOption = partial(Option, rich_help_panel="Choosing columns")
GenotypeOption = partial(Option, rich_help_panel="Genotypes")
NoiseOption = partial(Option, rich_help_panel="A learner who errs")
RunOption = partial(Option, rich_help_panel="Output and limits")

Positive = Annotated[bool, Option("--positive", help="Teach with yes-labelled examples only.")]
Start = Annotated[
    str | None, Option(metavar="NAME", help="The learner's initial row. The first row by default.")
]

Plot = Annotated[
    Path | None,
    SelectionOption(metavar="FILE", help="Draw the curve over K as .pdf, .svg or .png."),
]

#: The fields of `ReadOptions` that hold comma-separated lists.
_LIST_FIELDS = ("ignore", "keep", "numeric", "sets", "unknown", "value")


def split_list(text: str | None) -> list[str]:
    """Return the items of a comma-separated option. An item that contains a comma goes in double quotes.

    >>> split_list('a, "b,c"')
    ['a', 'b,c']
    """
    records = csv.reader((text or "").splitlines(), skipinitialspace=True)
    return [item.strip() for record in records for item in record]


def parse_radius(text: Any) -> int | str:
    """Return digits as an integer. The library validates any other text."""
    return int(text) if str(text).isdecimal() else text


@dataclass
class ReadOptions:
    """The source of the hypothesis class, and how to parse it."""

    source: Annotated[
        str,
        Argument(metavar="SOURCE", help="A file, - for standard input, or a built-in class such as warmuth."),
    ]
    ignore: Annotated[str | None, ReadOption(metavar="COL,…", help="Exclude these columns.")] = None
    keep: Annotated[
        str | None, ReadOption(metavar="COL,…", help="Use these columns, even if detection excludes them.")
    ] = None
    numeric: Annotated[
        str | None,
        ReadOption(metavar="COL,…", help="Measurements, which a key asks as thresholds."),
    ] = None
    sets: Annotated[
        str | None,
        ReadOption(metavar="COL,…", help="Columns whose cells list alternatives, as in white/pink."),
    ] = None
    names: Annotated[
        str | None, ReadOption(metavar="COL", help="The column that names the rows, or none.")
    ] = None
    header: Annotated[bool | None, ReadOption(help="Whether the first row names the columns.")] = None
    transpose: Annotated[bool, ReadOption("--transpose", help="Take the columns as hypotheses.")] = False
    unknown: Annotated[
        str | None, ReadOption(metavar="MARK,…", help="More marks for an unknown cell, or none.")
    ] = None
    value: Annotated[
        str | None, ReadOption(metavar="TEXT,…", help="Texts that are values, though they look like marks.")
    ] = None
    literal: Annotated[bool, ReadOption("--literal", help="Keep every row and column.")] = False
    one_hot: Annotated[bool, ReadOption("--one-hot", help="Give each value a yes/no column.")] = False
    graph: Annotated[bool | None, ReadOption(help="Whether the file is a list of edges.")] = None
    directed: Annotated[bool | None, ReadOption(help="Whether a graph's edges have a direction.")] = None
    radius: Annotated[
        Any,
        ReadOption(metavar="R|all", parser=parse_radius, help="In a graph, a row is a ball of this radius."),
    ] = 1
    label: Annotated[
        str | None, ReadOption(metavar="COL", help="Distinguish this column's classes, not the rows.")
    ] = None
    label_file: Annotated[
        str | None, ReadOption(metavar="FILE", help="Take --label from lines of: sequence name, species.")
    ] = None
    label_pattern: Annotated[
        str | None, ReadOption(metavar="REGEX", help="Take --label from this part of each sequence name.")
    ] = None
    genotypes: Annotated[
        bool, GenotypeOption("--genotypes", help="A plain table holds genotypes, such as AG or 140/144.")
    ] = False
    min_call_rate: Annotated[
        float, GenotypeOption(metavar="RATE", help="Exclude markers with a lower call rate, such as 0.9.")
    ] = 0
    min_sample_call_rate: Annotated[
        float, GenotypeOption(metavar="RATE", help="Exclude samples with a lower call rate.")
    ] = 0
    min_maf: Annotated[
        float, GenotypeOption(metavar="RATE", help="Exclude markers with a lower minor allele frequency.")
    ] = 0

    def to_keywords(self) -> dict[str, Any]:
        """Return the keyword arguments for `load`."""
        return vars(self) | {name: split_list(getattr(self, name)) for name in _LIST_FIELDS}


@dataclass
class GameOptions:
    """The rules of the interaction between teacher and learner."""

    protocol: Annotated[
        str, Option(metavar="NAME", help="samples: show any examples. queries: answer the learner's queries.")
    ] = "samples"
    teacher: Annotated[
        str, Option(metavar="NAME", help="best, or under queries also worst, random, binary or shortest.")
    ] = "best"
    start: Start = None
    positive: Positive = False
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="The random teacher's weights, as lines of: column, weight.")
    ] = None


@dataclass
class TeachGameOptions(GameOptions):
    """The rules for ``teach``, which also plans one lesson for several initial rows."""

    start: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="The learner's initial row; the first by default. Repeat it for one lesson from each row.",
        ),
    ] = None  # type: ignore[assignment]
    any_start: Annotated[bool, Option("--any-start", help="One lesson that works from every row.")] = False

    def to_keywords(self, hypotheses: HypothesisClass) -> dict[str, Any]:
        """Return the keyword arguments for `teach_all`."""
        keywords = dict(vars(self))
        if keywords.pop("any_start"):
            if self.start:
                raise InputError("--any-start cannot be used with --start.")
            keywords["start"] = list(hypotheses.names)
        elif self.start and len(self.start) == 1:
            keywords["start"] = self.start[0]
        return keywords


@dataclass
class NoiseOptions:
    """The parameters of a learner who errs."""

    error_rate: Annotated[
        float | None,
        NoiseOption(metavar="E", help="The probability of an error, below 0.5. For bayes, 0.05."),
    ] = None
    confidence: Annotated[
        float | None,
        NoiseOption(metavar="C", help="The probability that the target must reach. 0.9 by default."),
    ] = None
    prior: Annotated[
        Path | None, NoiseOption(metavar="FILE", help="A weight for every row, as lines of: row, weight.")
    ] = None


@dataclass
class SelectionOptions:
    """The objective and constraints for a set of columns."""

    costs: Annotated[
        Path | None, SelectionOption(metavar="FILE", help="A cost per column, as lines of: column, cost.")
    ] = None
    margin: Annotated[
        int, SelectionOption(metavar="K", min=1, help="Differ in at least K columns, or in all that do.")
    ] = 1
    require: Annotated[str | None, SelectionOption(metavar="COL,…", help="Always include these columns.")] = (
        None
    )
    alternatives: Annotated[
        int, SelectionOption(metavar="N", min=0, help="Also list up to N other optimal answers.")
    ] = 0

    def to_keywords(self, read_options: ReadOptions) -> dict[str, Any]:
        """Return the keyword arguments for `teaching_sets` and `panel`."""
        if self.margin > 1 and read_options.one_hot:
            raise InputError("--margin cannot be used with --one-hot, which would count a cell twice.")
        return vars(self) | {"require": split_list(self.require)}


@dataclass
class KeyOptions:
    """The form and the objective of an identification key."""

    two_way: Annotated[bool, Option("--two-way", help="Give each couplet exactly two leads.")] = False
    costs: Annotated[
        Path | None, Option(metavar="FILE", help="A cost per column, as lines of: column, cost.")
    ] = None
    objective: Annotated[
        str, Option(metavar="NAME", help="worst: minimize the greatest depth. mean: the mean depth.")
    ] = "worst"


@dataclass
class RunOptions:
    """The output and the limits. A command can override a field in a subclass."""

    json: Annotated[bool, RunOption("--json", help="Print the result as JSON.")] = False
    output: Annotated[
        Path | None,
        RunOption("--output", "-o", metavar="FILE", help="Save it: JSON, or by suffix .csv, .tex or .dot."),
    ] = None
    time_limit: Annotated[
        float, RunOption(metavar="SECONDS", min=0, help="Stop after this long, with bounds. 0 for no limit.")
    ] = 60
    memory_limit: Annotated[
        str | None, RunOption(metavar="SIZE", help="Stop at this size, such as 500MB or 2GB, with bounds.")
    ] = None
    threads: Annotated[int | None, RunOption(metavar="N", min=1, max=1024, help="All cores by default.")] = (
        None
    )
    seed: Annotated[int, RunOption(metavar="N", min=0, help="The seed for all random choices.")] = 0
    verbose: Annotated[bool, RunOption("--verbose", help="Log solver statistics on standard error.")] = False


@dataclass
class SolveOptions(RunOptions):
    """The options of a command whose answers can have certificates."""

    certify: Annotated[
        bool, RunOption("--certify", help="Add certificates, with which verify proves optimality.")
    ] = False


@dataclass
class ClusterOptions:
    """Where a long search runs, and where it saves its work."""

    scheduler: Annotated[str | None, RunOption(metavar="ADDRESS", help="Run on this Dask cluster.")] = None
    checkpoint: Annotated[
        Path | None,
        RunOption(metavar="DIR", help="Save finished work in this directory, and resume from it."),
    ] = None
