"""The shards of a hunt, which are deterministic tasks, and their checkpoint format.

Checkpoints identify a shard by its index, so the partition of the enumeration must never change.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import comb, factorial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from teachdim.analysis.class_search import graph_space
from teachdim.analysis.class_search.conditions import Condition
from teachdim.analysis.class_search.filtering import ClassPredicate, ConditionFilter
from teachdim.analysis.class_search.local_search import STEP_COUNT, ClassLocalSearch
from teachdim.analysis.class_search.measures import SLOW_MEASURES
from teachdim.core.display import Json
from teachdim.io.options import ALL_RADII, Radius
from teachdim.io.overwrite import check_input
from teachdim.runtime.checkpoint import Checkpoint
from teachdim.solvers.hypercube.encoding import compute_orbits, encode_rows
from teachdim.solvers.hypercube.enumeration import MAX_COLUMNS, enumerate_classes, expand_flips

_MAX_ENUMERATED_ORBITS = 14
_RESTARTS_PER_ROUND = 8
_PARTS_PER_GRAPH_ROW_COUNT = 8
#: A canonical class stands for up to 32 classes without flips, so such a hunt has more shards.
_POSITIVE_CLASSES_PER_SHARD = 1_000


class CensusEntry(NamedTuple):
    """The classes with the same census values: their count, and the word of a smallest one."""

    values: tuple[int, ...]
    class_count: int
    smallest: int


class ShardResult(NamedTuple):
    """The number of classes searched, the words of the matches, and their census."""

    searched: int
    found: list[int]
    census_entries: list[CensusEntry]
    #: In a hunt over graphs, each word of ``found`` and ``census_entries`` with a graph that has it.
    graphs: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True, kw_only=True)
class HuntPlan:
    """All parameters that determine the result of a shard."""

    condition: Condition
    instances: int
    find_all: bool
    census: tuple[str, ...]
    symmetry: str | None
    seed: int
    positive: bool = False
    #: If set, the search space is the graphs, and the rows are their balls of this radius.
    radius: Radius | None = None
    predicate: ClassPredicate | None = field(default=None, hash=False)

    @property
    def is_decided_by_theorem(self) -> bool:
        """Whether the proved inequalities exclude every class, so that there is nothing to search."""
        return _get_worker_state(self).condition_filter.is_unsatisfiable()

    @property
    def is_exhaustive(self) -> bool:
        if self.radius is not None:
            return self.instances <= graph_space.MAX_ENUMERATED_NODES
        return self.instances <= MAX_COLUMNS and not self.symmetry

    @property
    def is_enumerated(self) -> bool:
        """Whether the classes are enumerated by row count, rather than sampled by local search."""
        return (
            self.is_exhaustive or len(compute_orbits(self.instances, self.symmetry)) <= _MAX_ENUMERATED_ORBITS
        )

    def build_options(self) -> Json:
        """Return the options of the saved result. The optional ones are present only if they are used."""
        options: Json = {
            "condition": self.condition.text,
            "instances": self.instances,
            "all": self.find_all,
            "census": list(self.census),
            "symmetry": self.symmetry,
            "seed": None if self.is_enumerated else self.seed,
        }
        if self.predicate is not None:
            options["condition"] = f"the predicate {getattr(self.predicate, '__name__', 'given')[:100]}"
            options["predicate"] = True
        if self.positive:
            options["positive"] = True
        if self.radius is not None:
            options |= {"graphs": True, "radius": self.radius}
        return options

    def count_shards(self, restarts: int) -> int:
        if self.is_decided_by_theorem:
            return 0
        return len(_partition_enumeration(self)) if self.is_enumerated else restarts

    def count_required_shards(self, index: int, result: ShardResult) -> int | None:
        """Return how many shards are required given the result of shard ``index``, or None for all."""
        if self.find_all or self.census or not result.found:
            return None
        if self.is_enumerated:
            return index + 1
        return (index // _RESTARTS_PER_ROUND + 1) * _RESTARTS_PER_ROUND

    def search_shard(self, index: int) -> ShardResult:
        """Search one shard to its end, or raise `Stopped`."""
        if not self.is_enumerated:
            return self._run_restart(Random(f"{self.seed} {index}"))
        condition_filter = _get_worker_state(self).condition_filter
        row_count, part, part_count = _partition_enumeration(self)[index]
        words = self._list_words(row_count, part, part_count)
        candidates = condition_filter.select_candidates(words)
        groups = list(condition_filter.filter_classes(candidates, {"hypotheses": row_count}, self.census))
        found = np.sort(np.concatenate([words[:0], *(group for _, group in groups)]))
        census_entries = [
            CensusEntry(values=values, class_count=len(group), smallest=int(group.min()))
            for values, group in groups
            if self.census
        ]
        result = ShardResult(
            searched=len(words),
            found=(found if self.find_all else found[:1]).tolist(),
            census_entries=census_entries,
        )
        if self.radius is None:
            return result
        graph_by_word = graph_space.map_classes_to_graphs(self.instances, self.radius)
        listed_words = [*result.found, *(entry.smallest for entry in census_entries)]
        return result._replace(graphs=tuple((word, graph_by_word[word]) for word in listed_words))

    def _run_restart(self, rng: Random) -> ShardResult:
        worker_state = _get_worker_state(self)
        if self.radius is None:
            found, searched = worker_state.local_search.run_restart(rng)
            return ShardResult(searched=searched, found=found, census_entries=[])
        match = graph_space.search_graphs(worker_state.condition_filter, self.radius, rng)
        return ShardResult(STEP_COUNT, found=list(match), census_entries=[], graphs=tuple(match.items()))

    def _list_words(self, row_count: int, part: int, part_count: int) -> np.ndarray:
        if self.radius is not None:
            all_words = graph_space.map_classes_to_graphs(self.instances, self.radius)
            words = np.array([word for word in all_words if word.bit_count() == row_count], object)
            return words[part::part_count]
        if not self.is_exhaustive:
            orbit_unions = _get_worker_state(self).orbit_unions
            return orbit_unions[np.bitwise_count(orbit_unions) == row_count][part::part_count]
        words = enumerate_classes(self.instances, row_count, part, part_count)
        return expand_flips(words, self.instances) if self.positive else words


def create_checkpoint(directory: Path, plan: HuntPlan) -> Checkpoint[ShardResult]:
    options = plan.build_options()
    # A checkpoint compares only the options that every hunt has, so the others are part of the condition.
    for name in ("positive", "graphs", "radius"):
        if name in options:
            options["condition"] += f"; {name} {str(options.pop(name)).lower()}"
    return Checkpoint(
        directory=directory,
        job_name="hunt",
        options=options,
        encode=_encode_result,
        decode=_decode_result,
        check_path=check_input,
    )


def _encode_result(result: ShardResult) -> Json:
    graphs = {"graphs": {f"{word:x}": f"{graph:x}" for word, graph in result.graphs}} if result.graphs else {}
    return {
        "searched": result.searched,
        "found": [f"{word:x}" for word in result.found],
        "cells": [
            [entry.values, entry.class_count, f"{entry.smallest:x}"] for entry in result.census_entries
        ],
        **graphs,
    }


def _decode_result(document: Json) -> ShardResult:
    entries = [
        CensusEntry(values=tuple(values), class_count=int(count), smallest=int(word, 16))
        for values, count, word in document["cells"]
    ]
    found = [int(word, 16) for word in document["found"]]
    graphs = tuple(
        (int(word, 16), int(graph, 16)) for word, graph in dict(document.get("graphs", {})).items()
    )
    return ShardResult(searched=int(document["searched"]), found=found, census_entries=entries, graphs=graphs)


@lru_cache(maxsize=2)
def _partition_enumeration(plan: HuntPlan) -> list[tuple[int, int, int]]:
    """Return the row count, part index and part count of each shard of an enumeration."""
    if plan.radius is not None:
        row_counts = range(1, plan.instances**2 + 1 if plan.radius == ALL_RADII else plan.instances + 1)
        part_count = _PARTS_PER_GRAPH_ROW_COUNT if plan.instances > 6 else 1
        return [(row_count, part, part_count) for row_count in row_counts for part in range(part_count)]
    names = plan.condition.measures + plan.census
    is_slow = not set(SLOW_MEASURES).isdisjoint(names) or plan.predicate is not None
    is_slow |= plan.positive and "nctd" in names
    vertex_count = 1 << plan.instances
    group_order = factorial(plan.instances) << plan.instances
    shards = []
    for row_count in range(1, vertex_count + 1):
        expected_count = comb(vertex_count, row_count) // group_order if plan.is_exhaustive else 1_000
        max_parts = 2 if row_count <= 20 else 5  # nctd takes longest on the classes with the most rows
        part_count = 2 + expected_count // 128 if is_slow else min(max_parts, 1 + expected_count // 1_200)
        if plan.positive and plan.is_exhaustive:
            part_count = 1 + expected_count // (_POSITIVE_CLASSES_PER_SHARD // (10 if is_slow else 1))
        shards += [(row_count, part, part_count) for part in range(part_count)]
    return shards


@dataclass
class _WorkerState:
    """The caches that a worker reuses across the shards of a hunt."""

    condition_filter: ConditionFilter
    symmetry: str | None

    @cached_property
    def local_search(self) -> ClassLocalSearch:
        return ClassLocalSearch(self.condition_filter, self.symmetry)

    @cached_property
    def orbit_unions(self) -> np.ndarray:
        """The word of every union of orbits."""
        words = np.zeros(1, np.uint64)
        for orbit in compute_orbits(self.condition_filter.instances, self.symmetry):
            words = np.append(words, words | encode_rows(orbit))
        return words


@lru_cache(maxsize=2)
def _get_worker_state(plan: HuntPlan) -> _WorkerState:
    condition_filter = ConditionFilter(
        plan.condition,
        plan.instances,
        positive=plan.positive,
        # Positive examples cannot teach a row that lies within another, so td would be infinite.
        requires_antichain=plan.positive and "td" in plan.condition.measures + plan.census,
        predicate=plan.predicate,
    )
    return _WorkerState(condition_filter=condition_filter, symmetry=plan.symmetry)
