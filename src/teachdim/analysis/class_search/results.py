"""The result of a hunt, and the part of a command's time limit that is reserved for writing it."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from teachdim.analysis.class_search.graph_space import list_edges
from teachdim.analysis.class_search.shards import CensusEntry, ShardResult
from teachdim.core.display import Json, format_count
from teachdim.core.results import Answer, Question, Result
from teachdim.io.serialization import to_document
from teachdim.solvers.hypercube.encoding import format_rows

#: The time to write one row of one class. The command line sets it; `teachdim.hunt` writes nothing.
seconds_per_row: ContextVar[float] = ContextVar("seconds_per_row", default=0.0)
#: Writing one witness takes as long as writing this many rows.
ROWS_PER_WITNESS = 300
_MAX_OVERRUN_SECONDS = 0.2


@dataclass(frozen=True, kw_only=True, repr=False)
class HuntResult(Result):
    """The classes that a hunt found, in ascending order of row count, and the extent of the search."""

    question: Question
    searched: int
    #: Whether the result is certain: no class was missed that could change it.
    complete: bool
    #: Whether the time limit or Ctrl-C cut the search short.
    stopped: bool
    #: Whether proved inequalities exclude every class, so that nothing was searched.
    settled: bool
    #: For the first classes, the exact answer for each measure named, with its witness.
    answers: list[dict[str, Answer]]
    _words: list[int]
    _census_entries: list[CensusEntry]
    _graph_by_word: dict[int, int]

    @cached_property
    def graphs(self) -> list[list[tuple[int, int]]]:
        """In a hunt over graphs, the edges of a graph for each class. Node 1 is the first column."""
        return list(map(self._list_edges, self._words)) if self._graph_by_word else []

    @cached_property
    def classes(self) -> list[list[str]]:
        """Each class as its rows, such as ``["001", "010"]``."""
        return list(self._iter_class_rows())

    @cached_property
    def census(self) -> list[Json]:
        """For each combination of census values, its class count and a smallest class."""
        names = self.question.options["census"]
        instances = self.question.options["instances"]
        return [
            {
                "values": dict(zip(names, entry.values, strict=True)),
                "count": entry.class_count,
                "smallest": format_rows(entry.smallest, instances),
            }
            for entry in self._census_entries
        ]

    def iter_lines(self) -> Iterator[str]:
        if self._census_entries:
            yield from self._iter_census_lines()
        else:
            for index, rows in enumerate(self._iter_class_rows()):
                values = "".join(
                    f", {name} {value}" for name, value in self._get_measure_values(index).items()
                )
                yield f"{format_count(len(rows), 'row')}{values}: {' '.join(rows)}"
                if self.graphs:
                    yield f"  edges: {self._format_edges(self._words[index])}"
        yield self._describe_outcome()
        yield self._describe_coverage()

    def iter_records(self) -> Iterator[Json]:
        if self._census_entries:
            yield from map(self._build_census_record, self.census, self._census_entries)
            return
        empty_cells = dict.fromkeys(self._get_measure_values(0))
        for index, rows in enumerate(self._iter_class_rows()):
            yield {
                "hypotheses": len(rows),
                **empty_cells,
                **self._get_measure_values(index),
                "class": " ".join(rows),
                **self._build_edge_cell(self._words[index]),
            }

    def build_json_sections(self) -> Json:
        evidence = [
            {name: to_document(answer) for name, answer in answers.items()} for answers in self.answers
        ]
        return {
            "classes": self.classes,
            "searched": self.searched,
            "complete": self.complete,
            "evidence_count": len(evidence),
            "stopped": self.stopped,
            "evidence": evidence,
            "census": self.census,
            **({"settled": True} if self.settled else {}),
            **({"graphs": self.graphs} if self.question.options.get("graphs") else {}),
        }

    def _list_edges(self, word: int) -> list[tuple[int, int]]:
        edges = list_edges(self._graph_by_word[word], self.question.options["instances"])
        return sorted((first + 1, second + 1) for first, second in edges)

    def _format_edges(self, word: int) -> str:
        return " ".join(f"{first}-{second}" for first, second in self._list_edges(word)) or "none"

    def _build_edge_cell(self, word: int) -> Json:
        return {"edges": self._format_edges(word)} if self._graph_by_word else {}

    def _iter_census_lines(self) -> Iterator[str]:
        records = list(self.iter_records())
        table = [list(records[0])]
        for record in records:
            table.append([f"{value:,}" if isinstance(value, int) else value for value in record.values()])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for row in table:
            yield "  ".join([*map(str.rjust, row[:-1], widths), row[-1]])

    def _iter_class_rows(self) -> Iterator[list[str]]:
        instances = self.question.options["instances"]
        return (format_rows(word, instances) for word in self._words)

    def _get_measure_values(self, index: int) -> Json:
        answers = self.answers[index] if index < len(self.answers) else {}
        return {name: answer.value for name, answer in answers.items()}

    def _build_census_record(self, entry: Json, census_entry: CensusEntry) -> Json:
        rows = entry["smallest"]
        return entry["values"] | {
            "classes": entry["count"],
            "fewest rows": len(rows),
            **(self._build_edge_cell(census_entry.smallest) or {"such as": " ".join(rows)}),
        }

    def _describe_outcome(self) -> str:
        options = self.question.options
        description = f"on {format_count(options['instances'], 'instance')} with {options['condition']}"
        if options.get("graphs"):
            balls = "all balls" if options["radius"] == "all" else f"balls of radius {options['radius']}"
            nodes = format_count(options["instances"], "node")
            description = f"of {balls} in a graph on {nodes} with {options['condition']}"
        if options.get("positive"):
            description += ", for positive examples"
        if not self._words and self.complete:
            return f"None: there is no class {description}."
        if not self._words:
            return f"Not found: a class {description} may still exist."
        if options["all"] or self._census_entries:
            count = sum(entry.class_count for entry in self._census_entries) or len(self._words)
            return f"Found {format_count(count, 'class', 'es')} {description}."
        size = "It has the fewest rows" if self.complete else "One with fewer rows may exist"
        return f"Found a class {description}. {size}."

    def _describe_coverage(self) -> str:
        searched = f"Searched {format_count(self.searched, 'class', 'es')}"
        options = self.question.options
        if self.settled:
            return "Proved inequalities exclude every class, so no search is needed."
        if self.complete and options.get("graphs"):
            return f"{searched}, from every graph up to isomorphism. The search is complete."
        if self.complete:
            symmetries = "permuting" if options.get("positive") else "permuting and flipping"
            return f"{searched}, each once up to {symmetries} columns. The search is complete."
        symmetry = options["symmetry"]
        ending = "was stopped early" if self.stopped else "is not exhaustive"
        restriction = f" with {symmetry} symmetry" if symmetry else ""
        return f"{searched}{restriction}. The search {ending}."


def estimate_output_seconds(result: ShardResult) -> float:
    """Return the time to write a shard's classes, which all have the same number of rows."""
    row_count = len(result.found) * result.found[0].bit_count() if result.found else 0
    return row_count * seconds_per_row.get()


def truncate_results(results: list[ShardResult], remaining_seconds: float) -> list[ShardResult]:
    """Return the longest prefix of ``results`` that can be written in ``remaining_seconds``."""
    totals = accumulate(map(estimate_output_seconds, results))
    return results[: sum(total <= remaining_seconds + _MAX_OVERRUN_SECONDS for total in totals)]
