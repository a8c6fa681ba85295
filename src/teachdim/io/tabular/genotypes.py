"""Genotypes as labels, and the call-rate and minor-allele filters.

A genotype is an unordered multiset of alleles. Its label lists them in ascending order, as in ``A/G`` or
``98/102``, so every format gives the same labels. A call with a missing allele is unknown.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from teachdim.core.display import format_count, format_truncated
from teachdim.core.errors import InputError
from teachdim.core.names import make_distinct_names, normalize_text
from teachdim.core.parameters import format_parameter
from teachdim.io.options import NONE, ReadOptions
from teachdim.io.tabular.grid import EMPTY, Grid, Schema, StringPool


def format_genotype(alleles: Sequence[str | None]) -> str:
    """Return the label of a call, in which None is a missing allele. The label of a failed call is empty.

    >>> format_genotype("GA"), format_genotype(["102", "98"]), format_genotype(["A", None])
    ('A/G', '98/102', '')
    """
    known = [allele for allele in alleles if allele is not None]
    if len(known) < len(alleles):
        return ""
    return "/".join(sorted(known, key=lambda allele: (len(allele), allele)))


def build_genotype_grid(
    calls: np.ndarray,
    pool: StringPool,
    options: ReadOptions,
    *,
    samples: Sequence[str] | None,
    markers: Sequence[str],
    attributes: Mapping[str, Sequence[str]] | None = None,
    has_dosages: bool = False,
) -> Grid:
    """Return the grid of ``calls``, a (samples, markers) matrix of the codes of genotype labels in ``pool``.

    ``attributes`` has further columns, such as the population. Only the one that ``label`` names is used.
    """
    headings = list(map(normalize_text, markers))
    if attributes and options.label and options.label in attributes:
        outcomes = pool.encode_texts(attributes[options.label])
        calls = np.column_stack([calls, outcomes.astype(pool.code_type)])
        headings.append(options.label)
    names = None if samples is None else list(map(normalize_text, samples))
    if names and (repeated := [name for name, count in Counter(names).items() if name and count > 1]):
        options.notes.append(f"numbered the repeats of {format_truncated(repeated)}")
    return Grid(
        cells=calls,
        texts=pool.texts,
        headings=headings,
        names=names and make_distinct_names(names, "h", len(names)),
        schema=Schema.LITERAL,
        call_type="dosages" if has_dosages else "alleles",
    )


def check_layout_options(format_name: str, options: ReadOptions) -> None:
    """Raise `InputError` for an option that describes a layout, which a genotype format defines itself."""
    is_given = {
        "transpose": options.transpose,
        "names": options.names is not None,
        "header": options.header is not None,
    }
    for parameter in filter(is_given.__getitem__, is_given):
        raise InputError(
            f"{format_parameter(parameter)} does not apply to a {format_name} file, whose samples are always "
            "the rows and whose markers are the columns."
        )


def filter_genotypes(grid: Grid, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Apply ``ignore``, then the sample filter, then the marker filters. Return the options that remain."""
    sample_names = make_distinct_names(grid.names, "h", len(grid.cells))
    ignored = set(options.ignore)
    found = ignored.intersection([*sample_names, *grid.column_names])
    if found:
        options.notes.append(f"ignored {format_truncated(sorted(found))}")
    rows = np.array([name not in ignored for name in sample_names])
    columns = np.array([name not in ignored or name == options.label for name in grid.column_names])
    is_marker = columns & np.array([name != options.label for name in grid.column_names])

    if options.min_sample_call_rate and is_marker.any():
        call_counts = np.array([np.count_nonzero(row[is_marker]) for row in grid.cells])
        is_low = rows & (call_counts / is_marker.sum() < options.min_sample_call_rate)
        low_samples = [sample_names[row] for row in np.flatnonzero(is_low)]
        _record_filtered(len(low_samples), int(rows.sum()), "sample", "min_sample_call_rate", options)
        if low_samples:
            options.notes[-1] += f" ({format_truncated(low_samples)})"
        rows &= ~is_low
    if not rows.any() or not is_marker.any():
        raise InputError(f"{format_parameter('ignore')} leaves no samples or no markers.")

    if not rows.all():
        grid = replace(grid, cells=grid.cells[rows])
    is_exempt = np.array([name in options.keep for name in grid.column_names])
    statistics = {"min_call_rate": _compute_call_rates, "min_maf": _compute_minor_allele_frequencies}
    for parameter, compute_statistic in statistics.items():
        if threshold := getattr(options, parameter):
            candidates = np.flatnonzero(is_marker & ~is_exempt)
            low_markers = candidates[compute_statistic(grid, candidates) < threshold]
            _record_filtered(len(low_markers), int(is_marker.sum()), "marker", parameter, options)
            is_marker[low_markers] = False
            columns[low_markers] = False

    filtered = replace(
        grid,
        cells=grid.cells if columns.all() else grid.cells[:, columns],
        headings=_select_items(grid.column_names, columns),
        names=_select_items(sample_names, rows),
        row_keys=_select_items(grid.row_keys, rows),
    )
    return filtered, replace(options, ignore=tuple(ignored - found))


def clear_table_options(options: ReadOptions) -> ReadOptions:
    """Return ``options`` without those that the conversion of a table to genotypes has applied."""
    unknown = (NONE,) if NONE in options.unknown else ()
    return replace(options, names=None, unknown=unknown, value=(), ignore=())


def _select_items[Item](items: Sequence[Item], mask: np.ndarray) -> list[Item]:
    return [item for item, is_selected in zip(items, mask.tolist(), strict=False) if is_selected]


def _record_filtered(count: int, total: int, noun: str, parameter: str, options: ReadOptions) -> None:
    option = format_parameter(parameter, getattr(options, parameter))
    if count == total:
        raise InputError(f"No {noun} passes {option}.")
    options.notes.append(f"{format_count(count, noun)} below {option} left out")


def _compute_call_rates(grid: Grid, markers: np.ndarray) -> np.ndarray:
    return np.array([np.count_nonzero(grid.cells[:, marker]) for marker in markers]) / len(grid.cells)


def _compute_minor_allele_frequencies(grid: Grid, markers: np.ndarray) -> np.ndarray:
    """Return, for each marker, the share of the called alleles that are not its most frequent allele."""
    texts = grid.texts
    dosages = []
    if grid.call_type == "dosages":
        dosages = [int(texts[code]) for code in np.unique(grid.cells[:, markers]) if code != EMPTY]

    @cache
    def count_alleles(code: int) -> dict[str, int]:
        if grid.call_type == "alleles":
            return Counter(texts[code].split("/"))
        dosage = int(texts[code])
        return {"counted": dosage - min(0, *dosages), "other": max(dosages) - dosage}

    frequencies = np.zeros(len(markers))
    for index, marker in enumerate(markers):
        codes, sample_counts = np.unique(grid.cells[:, marker], return_counts=True)
        totals: Counter[str] = Counter()
        for code, sample_count in zip(codes.tolist(), sample_counts.tolist(), strict=True):
            for allele, copy_count in () if code == EMPTY else count_alleles(code).items():
                totals[allele] += sample_count * copy_count
        if total := totals.total():
            frequencies[index] = (total - max(totals.values())) / total
    return frequencies
