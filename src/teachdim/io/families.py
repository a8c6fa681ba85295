"""The built-in classes. The geometric ones are those of Kumar, Chen and Singla (2021), without repeats."""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations_with_replacement, product

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass

MAX_GENERATED_LENGTH = 2**20  # rows, and likewise columns
MAX_GENERATED_CELLS = 2**27
_MAX_AXES = 20
#: For each number of variables, the weight that suffices for every threshold function (Muroga, 1971).
_MAX_HALFSPACE_WEIGHTS = {1: 1, 2: 1, 3: 2, 4: 3, 5: 5}


class ClassTooLargeError(InputError):
    """The table of a built-in class or a product is past the limits."""


def build_warmuth() -> HypothesisClass:
    """The smallest class whose recursive teaching dimension exceeds its VC dimension."""
    words = "11000 01100 00110 00011 10001 11010 01101 10110 01011 10101"
    return HypothesisClass.from_codes([list(map(int, word)) for word in words.split()])


def build_powerset(n: int) -> HypothesisClass:
    """Every yes/no row over ``n`` columns, counting up in binary from the all-no row."""
    check_generated_size(_compute_capped_power(2, n), n)
    return HypothesisClass.from_codes(_build_grid_points(2, n) - 1)


def build_singletons(n: int, empty: int = 0) -> HypothesisClass:
    """The rows with exactly one yes, after the all-no row if ``empty`` is set."""
    empty_row_count = min(empty, 1)
    check_generated_size(n + empty_row_count, n)
    return HypothesisClass.from_codes(np.eye(n + empty_row_count, n, -empty_row_count, bool))


def build_thresholds(n: int) -> HypothesisClass:
    """For j from 0 to ``n``, the row that is yes on the first j columns."""
    check_generated_size(n + 1, n)
    return HypothesisClass.from_codes(np.tri(n + 1, n, -1, bool), column_coordinates=_build_grid_points(n, 1))


def build_hyperplanes(n: int, d: int) -> HypothesisClass:
    """The rows that are yes where one coordinate is at most a threshold."""
    check_generated_size(d * (n - 1) + 2, _compute_capped_power(n, d))
    points = _build_grid_points(n, d)
    cuts = {f"axis{axis + 1}_upto{last}": (axis, last) for axis in range(d) for last in range(1, n)}
    cuts = {"none": (0, 0), **cuts, "all": (0, n)}
    return _build_grid_class([points[:, axis] <= last for axis, last in cuts.values()], list(cuts), points)


def build_monomials(n: int) -> HypothesisClass:
    """The conjunctions of ``n`` variables, from that of them all down to the empty one, ``true``."""
    check_generated_size(_compute_capped_power(2, n), _compute_capped_power(2, n))
    points = _build_grid_points(2, n) - 1
    numbers = np.arange(len(points), dtype=np.int16)
    return _build_cube_class(
        numbers[::-1, None] & ~numbers == 0,
        ["".join(f"v{variable + 1}" for variable in np.flatnonzero(used)) or "true" for used in points[::-1]],
        points,
    )


def build_conjunctions(n: int, empty: int = 0) -> HypothesisClass:
    """The conjunctions of literals, such as ``v1~v3``, after the contradiction ``false`` if ``empty``."""
    empty_row_count = min(empty, 1)
    check_generated_size(_compute_capped_power(3, n) + empty_row_count, _compute_capped_power(2, n))
    literal_labels = np.array([[False, True], [True, False], [True, True]])
    cells = np.pad(reduce(np.kron, [literal_labels] * n), [(empty_row_count, 0), (0, 0)])
    literals = [(f"v{variable}", f"~v{variable}", "") for variable in range(1, n + 1)]
    names = ["".join(chosen) or "true" for chosen in product(*literals)]
    return _build_cube_class(cells, ["false"] * empty_row_count + names, _build_grid_points(2, n) - 1)


def build_halfspaces(n: int) -> HypothesisClass:
    """The threshold functions, in ascending order of their least integer weights, as in ``2,1,1>=2``."""
    if n not in _MAX_HALFSPACE_WEIGHTS:
        raise ClassTooLargeError(
            f"The limit for a table of halfspaces is n={max(_MAX_HALFSPACE_WEIGHTS)}, not n={n}."
        )
    points = _build_grid_points(2, n) - 1
    magnitudes = sorted(product(range(_MAX_HALFSPACE_WEIGHTS[n], -1, -1), repeat=n), key=sum)
    monotone: dict[bytes, tuple[tuple[int, ...], int]] = {}
    for weights in magnitudes:
        sums = points @ weights
        for threshold in range(sum(weights) + 1, -1, -1):
            monotone.setdefault((sums >= threshold).tobytes(), (weights, threshold))
    # Negating a variable negates its weight, and subtracts that weight from the threshold.
    halfspaces = np.array(
        [
            (*signed, threshold + (sum(signed) - sum(weights)) // 2)
            for weights, threshold in monotone.values()
            for signed in product(*((weight, -weight) if weight else (0,) for weight in weights))
        ]
    )
    names = [f"{','.join(map(str, row[:-1]))}>={row[-1]}" for row in halfspaces.tolist()]
    return _build_cube_class(halfspaces[:, :-1] @ points.T >= halfspaces[:, -1:], names, points)


def build_rectangles(n: int, d: int) -> HypothesisClass:
    """The empty box, then every box: ``1-2x3-3`` spans 1 to 2 on the first axis and 3 on the second."""
    check_generated_size(_compute_capped_power(n * (n + 1) // 2, d) + 1, _compute_capped_power(n, d))
    points = _build_grid_points(n, d)
    spans = list(combinations_with_replacement(range(1, n + 1), 2))
    low, high = np.array(spans).T[:, :, None]
    line = np.arange(1, n + 1)
    boxes = reduce(np.kron, [(low <= line) & (line <= high)] * d)
    names = map("x".join, product([f"{first}-{last}" for first, last in spans], repeat=d))
    return _build_grid_class(np.pad(boxes, [(1, 0), (0, 0)]), ["none", *names], points)


def build_lattice(n: int, d: int) -> HypothesisClass:
    """For each node of a grid, starting at a corner, the row that is no there and yes elsewhere."""
    check_generated_size(_compute_capped_power(n, d), _compute_capped_power(n, d))
    points = _build_grid_points(n, d)
    return _build_grid_class(
        ~np.eye(len(points), dtype=bool), _format_point_names("h", points), points, points
    )


def build_random(rows: int, columns: int, density: float = 0.5, seed: int = 0) -> HypothesisClass:
    """Cells that are yes with probability ``density``, independently. Equal rows are merged."""
    check_generated_size(rows, columns)
    draws = np.random.default_rng(seed).random((rows, columns), np.float32)
    return HypothesisClass.from_codes(draws < density)


def check_generated_size(rows: int, columns: int) -> None:
    """Raise `InputError` for a class that would take more than seconds to generate."""
    if max(rows, columns) > MAX_GENERATED_LENGTH or rows * columns > MAX_GENERATED_CELLS:
        size = f"{rows:,} × {columns:,}" if rows * columns < 10**18 else "far larger"
        raise ClassTooLargeError(
            f"The limit for a generated class is {MAX_GENERATED_LENGTH:,} rows or columns and "
            f"{MAX_GENERATED_CELLS:,} cells, and this one would be {size}."
        )


def _compute_capped_power(base: int, exponent: int) -> int:
    """Return the power, or for a huge exponent a smaller number that still exceeds every limit."""
    return base ** min(exponent, 64)


def _build_grid_points(n: int, d: int) -> np.ndarray:
    """The points of {1, …, n}^d, with the last coordinate changing fastest."""
    if d > _MAX_AXES:
        raise ClassTooLargeError(f"The limit is {_MAX_AXES} dimensions, not {d}.")
    return np.indices((n,) * d).reshape(d, -1).T + 1


def _format_point_names(prefix: str, points: np.ndarray) -> list[str]:
    return [prefix + "_".join(map(str, point)) for point in points.tolist()]


def _build_cube_class(cells: object, names: Iterable[str], points: np.ndarray) -> HypothesisClass:
    instances = ["x" + "".join(map(str, point)) for point in points.tolist()]
    return HypothesisClass.from_codes(cells, names, instances, column_coordinates=points)


def _build_grid_class(
    cells: object, names: Iterable[str], points: np.ndarray, row_points: np.ndarray | None = None
) -> HypothesisClass:
    return HypothesisClass.from_codes(
        cells, names, _format_point_names("x", points), column_coordinates=points, row_coordinates=row_points
    )
