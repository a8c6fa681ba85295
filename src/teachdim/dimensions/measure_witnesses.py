"""The witnesses of tdmin, std, xtd, star, sdc, ucs and natarajan."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from teachdim.core.display import Json, format_count
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Witness
from teachdim.dimensions.teaching_sets import RowSets, TeachingSet
from teachdim.dimensions.vcd import ShatteredSet
from teachdim.solvers.measures.compression import Scheme
from teachdim.solvers.measures.natarajan import LabelPair
from teachdim.solvers.measures.star import Star


def _decode_labeling(hypotheses: HypothesisClass, codes: list[int]) -> dict[str, str]:
    columns = zip(hypotheses.instances, hypotheses.values, codes, strict=True)
    return {name: values[code] for name, values, code in columns}


def _format_examples(examples: dict[str, str]) -> str:
    return ", ".join(map(" = ".join, examples.items())) or "no examples"


class EasiestRow(Witness):
    """A ``row`` and the ``examples`` that teach it."""

    kind = "easiest_row"

    def __init__(self, hypotheses: HypothesisClass, row: int, columns: list[int]) -> None:
        self.row = hypotheses.names[row]
        self.examples = TeachingSet(hypotheses, row, columns)

    def iter_lines(self) -> Iterator[str]:
        yield f"easiest is {self.row}: {self.examples.format_summary()}"

    def iter_records(self) -> list[Json]:
        return [{"row": self.row, "size": len(self.examples), "examples": self.examples.format_summary()}]

    def to_json(self) -> Json:
        return {"row": self.row} | self.examples.to_json()


class SubsetTeachingSets(RowSets):
    """A set for each row, from some round of the iteration. No set contains another."""

    kind = "subset_teaching_sets"

    def format_summary(self) -> str:
        row = max(self.order.tolist(), key=lambda row: len(self.get_columns(row)))
        return f"hardest is {self._hypotheses.names[row]}: {self._build_set(row).format_summary()}"


class HardLabeling(Witness):
    """The ``labels`` of a labeling on which fewer columns than the lower bound always leave two rows."""

    kind = "hard_labeling"

    def __init__(self, hypotheses: HypothesisClass, codes: list[int]) -> None:
        self.labels = _decode_labeling(hypotheses, codes)

    def format_summary(self) -> str:
        shown = dict(list(self.labels.items())[:5])
        return f"hardest is {_format_examples(shown)}" + (", …" if len(shown) < len(self.labels) else "")

    def iter_lines(self) -> Iterator[str]:
        yield f"hardest is {_format_examples(self.labels)}"

    def iter_records(self) -> list[Json]:
        return [{"instance": column, "label": label} for column, label in self.labels.items()]

    def to_json(self) -> Json:
        return {"examples": dict(self.labels)}


class StarSet(Witness):
    """A ``centre`` row, and in ``rows`` for each column a row that differs on no other of these columns."""

    kind = "star_set"

    def __init__(self, hypotheses: HypothesisClass, star: Star) -> None:
        self.centre = hypotheses.names[star.centre]
        codes = hypotheses.labels.take_columns(star.columns)
        differs = codes != codes[star.centre]
        is_private = differs & (differs.sum(axis=1, keepdims=True) == 1)
        self.rows = {
            hypotheses.instances[column]: hypotheses.names[np.flatnonzero(flags)[-1]]
            for column, flags in zip(star.columns, is_private.T, strict=True)
        }

    def format_summary(self) -> str:
        return f"a star of {format_count(len(self.rows), 'column')} around {self.centre}"

    def iter_lines(self) -> Iterator[str]:
        yield self.format_summary()
        yield from (f"{column}: {row}" for column, row in self.rows.items())

    def iter_records(self) -> list[Json]:
        return [{"centre": self.centre, "instance": column, "row": row} for column, row in self.rows.items()]

    def to_json(self) -> Json:
        return {"centre": self.centre, "columns": list(self.rows), "rows": list(self.rows.values())}


class PredictionTree(Witness):
    """A self-directed learner. Its ``steps`` are in preorder, with the branch of a mistake first.

    Each is a column, the predicted label and the number of earlier mistakes. A branch ends at a single row.
    """

    kind = "prediction_tree"

    def __init__(self, hypotheses: HypothesisClass, predictions: np.ndarray) -> None:
        self.steps = [
            (hypotheses.instances[column], hypotheses.values[column][code], mistakes)
            for column, code, mistakes in predictions.tolist()
        ]

    def format_summary(self) -> str:
        return "first predict {} = {}".format(*self.steps[0]) if self.steps else "no predictions"

    def iter_lines(self) -> Iterator[str]:
        yield "after a mistake, continue with the indented lines below it" if self.steps else "no predictions"
        yield from (f"{'  ' * mistakes}predict {column} = {label}" for column, label, mistakes in self.steps)

    def iter_records(self) -> list[Json]:
        return [dict(zip(("instance", "prediction", "mistakes"), step, strict=True)) for step in self.steps]

    def to_json(self) -> Json:
        return {"columns": [step[0] for step in self.steps], "labels": [step[1] for step in self.steps]}


class CompressionScheme(Witness):
    """In ``labelings``, the labeling that each set of columns stands for."""

    kind = "compression_scheme"

    def __init__(self, hypotheses: HypothesisClass, scheme: Scheme) -> None:
        self.labelings = {
            tuple(hypotheses.instances[column] for column in columns): _decode_labeling(hypotheses, codes)
            for columns, codes in scheme.items()
        }

    def format_summary(self) -> str:
        return f"a labeling for each of {format_count(len(self.labelings), 'set')} of columns"

    def iter_lines(self) -> Iterator[str]:
        return (f"{{{record['columns']}}}: {record['labeling']}" for record in self.iter_records())

    def iter_records(self) -> Iterator[Json]:
        for columns, labeling in self.labelings.items():
            yield {"columns": ", ".join(columns), "labeling": _format_examples(labeling)}

    def to_json(self) -> Json:
        entries = self.labelings.items()
        return {"labelings": [{"columns": list(columns), "examples": labels} for columns, labels in entries]}


class HalvingScheme(Witness):
    """The scheme of size log2(rows) that every class has.

    Predict the sample's columns in order, by the majority of the rows that agree with the earlier mistakes,
    and keep the columns of the mistakes. Each one halves those rows, and its label is the other one.
    """

    kind = "halving_scheme"

    def iter_lines(self) -> Iterator[str]:
        yield "keep the columns on which the halving algorithm errs"

    def iter_records(self) -> list[Json]:
        return [{"scheme": self.format_summary()}]

    def to_json(self) -> Json:
        return {}


class HalvingLearner(HalvingScheme):
    """The learner with at most log2(rows) mistakes that every class has, for a search that was stopped."""

    def iter_lines(self) -> Iterator[str]:
        yield "predict the majority label of the remaining rows"


class NatarajanSet(ShatteredSet):
    """Columns, each with two labels, on which every combination of those labels occurs."""

    kind = "natarajan_set"

    def __init__(self, hypotheses: HypothesisClass, pairs: list[LabelPair]) -> None:
        super().__init__(hypotheses, [pair.column for pair in pairs])
        codes = hypotheses.labels.take_columns(self._columns)
        is_first = codes == np.array([pair.first_code for pair in pairs])
        is_second = codes == np.array([pair.second_code for pair in pairs])
        rows = np.flatnonzero((is_first | is_second).all(axis=1))
        patterns = is_second[rows] @ (1 << np.arange(len(pairs)))[::-1]
        _, first_indices = np.unique(patterns, return_index=True)
        labels = product(*([hypotheses.values[column][code] for code in both] for column, *both in pairs))
        self.rows = dict(zip(labels, (hypotheses.names[row] for row in rows[first_indices]), strict=True))

    def format_summary(self) -> str:
        return super().format_summary().replace("every pattern", "every pattern of two labels a column", 1)
