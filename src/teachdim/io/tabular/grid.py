"""Dictionary-encoded text cells: each distinct text is stored once, and a cell holds its code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import chain
from typing import Literal, Self

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.label_matrix import MAX_ROWS, check_size
from teachdim.core.names import make_distinct_names, normalize_text
from teachdim.io.options import ReadOptions
from teachdim.io.tabular import tokens
from teachdim.io.tabular.set_values import CellSets, has_overlapping_ranges

#: The code of the empty text.
EMPTY = 0
MAX_TEXTS = 2 * MAX_ROWS
TEXT_LIMIT_MESSAGE = f"The limit is {MAX_TEXTS:,} different texts in a table, and this one has more."
_MAX_SAMPLED_TEXTS = 2_000
_SORT_BATCH_CELLS = 100_000


class StringPool(dict[str, int]):
    """Assigns each normalized text a code when it is first looked up."""

    def __init__(self) -> None:
        super().__init__({"": EMPTY})
        self.texts = [""]

    def __missing__(self, text: str) -> int:
        normalized = text if text.isalnum() and text.isascii() else normalize_text(text)
        if normalized != text:
            code = self[normalized]
        else:
            code = len(self.texts)
            if code > MAX_TEXTS:
                raise InputError(TEXT_LIMIT_MESSAGE)
            self.texts.append(text)
        self[text] = code
        return code

    @property
    def code_type(self) -> type:
        """The narrowest integer type that holds every code."""
        return np.int8 if len(self.texts) <= 2**7 else np.int16 if len(self.texts) <= 2**15 else np.int32

    def encode_texts(self, texts: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, texts), np.int32)


@dataclass(frozen=True)
class Records:
    """The non-blank rows of a file, which may differ in length."""

    codes: np.ndarray  # all cells in row-major order, as indices into `texts`
    texts: list[str]
    starts: np.ndarray  # for each row, the index of its first cell in `codes`
    widths: np.ndarray  # for each row, its cell count
    lines: np.ndarray  # for each row, its 1-based line number
    is_space_delimited: bool = False

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[str]], *, is_space_delimited: bool = False) -> Self:
        pool = StringPool()
        widths = []

        def record_width(row: Sequence[str]) -> Sequence[str]:
            widths.append(len(row))
            return row

        codes = pool.encode_texts(chain.from_iterable(map(record_width, rows)))
        return cls.from_codes(codes, pool.texts, np.array(widths), is_space_delimited=is_space_delimited)

    @classmethod
    def from_codes(
        cls, codes: np.ndarray, texts: list[str], widths: np.ndarray, *, is_space_delimited: bool
    ) -> Self:
        if not codes.any():
            raise InputError("The table is empty.")
        records = cls(
            codes=codes,
            texts=texts,
            starts=np.cumsum(widths) - widths,
            widths=widths,
            lines=np.arange(1, len(widths) + 1),
            is_space_delimited=is_space_delimited,
        ).take_rows(widths > 0)
        return records.take_rows(np.maximum.reduceat(codes, records.starts) != EMPTY)

    def __len__(self) -> int:
        return len(self.starts)

    def take_rows(self, rows: slice | np.ndarray) -> Self:
        """Return the rows in a slice or a boolean mask."""
        if isinstance(rows, np.ndarray) and rows.all():
            return self
        return replace(self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows])

    def get_codes(self, index: int) -> np.ndarray:
        return self.codes[self.starts[index] :][: self.widths[index]]

    def get_row(self, index: int, max_cells: int | None = None) -> list[str]:
        return [self.texts[code] for code in self.get_codes(index)[:max_cells].tolist()]

    def get_first_columns(self, width: int) -> np.ndarray:
        """Return the first ``width`` cells of each row. Each row must have that many."""
        windows = np.lib.stride_tricks.sliding_window_view(self.codes, width)
        strides = np.diff(self.starts)
        if len(strides) and strides.min() == strides.max():  # a view avoids the copy
            return windows[self.starts[0] : self.starts[-1] + 1 : strides[0]]
        return windows[self.starts]


class Schema(Enum):
    """How much a source states about its cells, and so how much is left to detect."""

    #: Delimited text or a sheet: totals, ids, remarks and missing-value markers are detected.
    UNTYPED = auto()
    #: A DataFrame, an array or ARFF: nothing is dropped, but a column may hold names or measurements.
    TYPED = auto()
    #: Each row is a hypothesis and each column an instance.
    LITERAL = auto()


@dataclass(frozen=True)
class Grid:
    """A rectangle of cells, with the names of its columns and rows once they are known."""

    cells: np.ndarray  # (rows, columns) of indices into `texts`
    texts: list[str]
    headings: Sequence[str] | None = None
    names: Sequence[str] | None = None
    schema: Schema = Schema.UNTYPED
    #: The values of a DataFrame's integer index and columns, where they did not become names.
    row_keys: Sequence[int | None] = ()
    column_keys: Sequence[int | None] = ()
    #: The columns whose values the source enumerates. Only a heading can make one of them the row names.
    nominal_headings: frozenset[str] = frozenset()
    cell_sets: CellSets = field(default_factory=dict)
    #: Set once the cells are genotype labels, which are final: 1 or T does not mean yes.
    call_type: Literal["alleles", "dosages"] | None = None

    def __post_init__(self) -> None:
        check_size(*self.cells.shape)

    @classmethod
    def from_rows(
        cls,
        rows: Sequence[Sequence[str]],
        headings: Sequence[str],
        names: Sequence[str] | None,
        schema: Schema,
    ) -> Self:
        pool = StringPool()
        cells = pool.encode_texts(chain.from_iterable(rows)).reshape(len(rows), len(headings))
        return cls(cells=cells, texts=pool.texts, headings=headings, names=names, schema=schema)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The headings, with x1, x2, … for missing ones. A generated name never shadows a heading."""
        headings = self.headings or [""] * self.cells.shape[1]
        used = set(headings)
        names = [
            heading or (f"column{number}" if f"x{number}" in used else "")
            for number, heading in enumerate(headings, 1)
        ]
        return make_distinct_names(names, "x", len(names))

    def decode_cells(self, codes: np.ndarray) -> list[str]:
        return [self.texts[code] for code in codes.tolist()]

    def delete_rows(self, rows: Sequence[int] | np.ndarray) -> Self:
        """Return an untyped grid, which has no names or keys yet, without the rows at these indices."""
        return replace(self, cells=np.delete(self.cells, rows, axis=0))

    def transpose(self) -> Self:
        return replace(
            self,
            cells=self.cells.T,
            headings=self.names,
            names=self.headings,
            row_keys=self.column_keys,
            column_keys=self.row_keys,
        )


@dataclass(eq=False)
class Domain:
    """The distinct texts of a column. Columns with equal domains share one, which speeds up wide tables."""

    codes: np.ndarray  # ascending
    texts: list[str]
    known: list[str]  # the texts that are not missing-value markers

    @cached_property
    def true_texts(self) -> set[str] | None:
        return tokens.find_true_texts(self.known)

    @property
    def is_boolean(self) -> bool:
        return self.true_texts is not None

    @cached_property
    def numbers(self) -> list[float]:
        """The numbers in an evenly spaced sample of the texts, ascending."""
        return sorted(number for number in map(tokens.parse_number, self._sample) if number is not None)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least 80% of the texts are numbers, which allows for a word such as "trace"."""
        return not self.is_boolean and len(self.numbers) >= 0.8 * len(self._sample)

    @cached_property
    def is_integer(self) -> bool:
        return self.is_numeric and all(number.is_integer() for number in self.numbers)

    @cached_property
    def is_text(self) -> bool:
        return not (self.is_boolean or self.is_numeric or tokens.CHECK_MARKS.issuperset(self.known))

    @cached_property
    def has_ranges(self) -> bool:
        """Whether the texts are numbers and ranges that overlap, as those of a trait do."""
        return has_overlapping_ranges(self.known)

    @property
    def _sample(self) -> list[str]:
        return self.known[:: len(self.known) // _MAX_SAMPLED_TEXTS + 1]


@dataclass(eq=False)
class Column:
    name: str
    heading: str | None  # None in a table without a header
    index: int
    cells: np.ndarray
    domain: Domain

    @cached_property
    def heading_kind(self) -> str | None:
        """See `tokens.classify_heading`. An empty heading marks ids only in the first column."""
        if self.heading is None or (not self.heading and self.index > 0):
            return None
        return tokens.classify_heading(self.heading)

    @property
    def distinct_ratio(self) -> float:
        return len(self.domain.known) / len(self.cells)

    @property
    def is_mostly_distinct(self) -> bool:
        return self.distinct_ratio >= 0.8

    def get_first_texts(self, count: int) -> list[str]:
        indices = np.searchsorted(self.domain.codes, self.cells[:count])
        return [self.domain.texts[index] for index in indices.tolist()]


def iter_columns(grid: Grid, options: ReadOptions) -> Iterator[Column]:
    domains: dict[bytes, Domain] = {}
    for index, codes in enumerate(_iter_distinct_codes(grid.cells)):
        if (key := codes.tobytes()) not in domains:
            texts = grid.decode_cells(codes)
            domains[key] = Domain(codes=codes, texts=texts, known=options.filter_known(texts))
        yield Column(
            name=grid.column_names[index],
            heading=grid.headings[index] if grid.headings else None,
            index=index,
            cells=grid.cells[:, index],
            domain=domains[key],
        )


def _iter_distinct_codes(cells: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each column's distinct codes, ascending. Short columns are sorted in batches."""
    batch_size = _SORT_BATCH_CELLS // len(cells) + 1
    for start in range(0, cells.shape[1], batch_size):
        batch = cells[:, start : start + batch_size].T.astype(
            np.int32, order="C"
        )  # which NumPy sorts fastest
        batch.sort()
        yield from map(np.ndarray.__getitem__, batch, np.diff(batch, prepend=np.int32(-1)) > 0)
