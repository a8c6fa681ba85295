"""Saved results: one JSON document that holds the question, the class and the answers."""

import json
import sys
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from teachdim.core.class_validation import validate_indices, validate_label_matrix
from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN, YES_NO, SparseLabelMatrix
from teachdim.core.results import Result
from teachdim.core.value_sets import Intervals, StateSets, ValueSets
from teachdim.io.files import OBJECT_BYTES, check_allocation, decompress_gzip
from teachdim.io.overwrite import check_input

FORMAT = 1
#: The character of each code in a row of ``cells``. The last stands for UNKNOWN.
_SYMBOLS = b"0123456789abcdefghijklmnopqrstuvwxyz?"
_SYMBOL_CODES = np.array([*range(len(_SYMBOLS) - 1), UNKNOWN], np.int8).tobytes()


def to_json(result: Result, seconds: float | None = None) -> str:
    question = result.question
    document: Json = {"format": FORMAT, "command": question.command, "options": question.options}
    if question.hypotheses:
        document |= {"class": serialize_class(question.hypotheses), "inseparable": list(question.inseparable)}
        if question.inseparable_truncated:
            document["inseparable_truncated"] = True
    document |= result.build_json_sections() | {"seconds": seconds}
    # Answers are serialized only as they are written, since each may be huge.
    return json.dumps(document, default=lambda answer: answer.to_json(), check_circular=False) + "\n"


def to_document(result: Result) -> Json:
    return json.loads(to_json(result))


def read_document(path: str | PathLike[str]) -> Json:
    """Return a saved result, from a file or from standard input for ``-``, that conforms to the schema."""
    try:
        document = json.loads(_read_json_bytes(path))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a saved result, which is JSON: {error}.") from error
    return validate_document(document)


def _read_json_bytes(path: str | PathLike[str]) -> bytes:
    if path != "-":
        check_allocation(Path(path).stat().st_size)
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    check_input(path, data)
    data = decompress_gzip(data, path)
    # Parsing makes the decoded text, an object for each item, and a hash table for each JSON object.
    check_allocation(2 * len(data) + OBJECT_BYTES * (data.count(b",") + 3 * data.count(b"{")))
    return data


def validate_document(document: Any) -> Json:
    from jsonschema_rs import ValidationError

    if isinstance(document, dict) and isinstance(number := document.get("format"), int) and number > FORMAT:
        raise InputError(f"This result has format {number}, which only a later release of teachdim reads.")
    try:
        _get_validator().validate(document)
    except ValidationError as error:
        location = "".join(f"[{key!r}]" for key in error.instance_path)
        raise InputError(f"This is not a teachdim result: at result{location}, {error.message}.") from error
    except ValueError as error:
        raise InputError(f"This is not a teachdim result: {error}.") from error
    return document


@cache
def _get_validator() -> Any:
    from jsonschema_rs import validator_for

    schema = json.loads((files("teachdim") / "result.schema.json").read_bytes())
    return validator_for(schema, mask="the value", offline=True)


def serialize_class(hypotheses: HypothesisClass) -> Json:
    labels = hypotheses.labels
    document: Json = {"hypotheses": len(hypotheses), "instances": len(hypotheses.instances)}
    document |= {
        "title": hypotheses.title,
        "rows": list(hypotheses.names),
        "columns": list(hypotheses.instances),
    }
    document["merged"] = {name: list(others) for name, others in hypotheses.merged.items()}
    if any(values != YES_NO for values in hypotheses.values):
        document["values"] = [list(values) for values in hypotheses.values]
    if isinstance(labels, SparseLabelMatrix):
        document["yes"] = _format_sparse_rows(labels)
    elif labels.value_sets:  # nested, so that a reader without set-valued cells finds no cells and fails
        document["set_valued"] = {"sets": _format_value_sets(labels.value_sets)} | _format_codes(labels.codes)
    else:
        document |= _format_codes(labels.codes)
    if hypotheses.domain:
        document["domain"] = hypotheses.domain
    if hypotheses.outcomes:
        document["outcomes"] = list(hypotheses.outcomes)
    for key in ("row_coordinates", "column_coordinates"):
        if (points := getattr(hypotheses, key)) is not None:
            document[key] = points.tolist()
    return document


def _format_codes(codes: np.ndarray) -> Json:
    if codes.max(initial=0) >= len(_SYMBOLS) - 1:
        return {"codes": codes.tolist()}
    text = codes.astype(np.int8).tobytes().translate(bytes.maketrans(_SYMBOL_CODES, _SYMBOLS)).decode()
    width = codes.shape[1]
    return {"cells": [text[row * width : (row + 1) * width] for row in range(len(codes))]}


def _format_value_sets(value_sets: Mapping[int, ValueSets]) -> list[Json]:
    columns_by_sets: dict[ValueSets, list[int]] = {}
    for column, sets in sorted(value_sets.items()):
        columns_by_sets.setdefault(sets, []).append(column)
    documents: list[Json] = []
    for sets, columns in columns_by_sets.items():
        match sets:
            case StateSets():
                documents.append({"columns": columns, "states": list(map(list, sets.members))})
            case Intervals():
                documents.append({"columns": columns, "intervals": list(map(list, sets.bounds))})
    return documents


def _format_sparse_rows(cells: SparseLabelMatrix) -> list[str]:
    numbers = np.array([*map(str, range(cells.column_count))], object)[cells.columns].tolist()
    return [" ".join(numbers[start:end]) for start, end in pairwise(cells.starts.tolist())]


def deserialize_class(document: Json) -> HypothesisClass:
    try:
        hypotheses = HypothesisClass(
            names=tuple(document["rows"]),
            instances=tuple(document["columns"]),
            values=tuple(map(tuple, document.get("values", [YES_NO] * len(document["columns"])))),
            labels=_read_label_matrix(document),
            merged={name: tuple(others) for name, others in document["merged"].items()},
            outcomes=tuple(document["outcomes"]) if "outcomes" in document else None,
            row_coordinates=_read_coordinates(document.get("row_coordinates")),
            column_coordinates=_read_coordinates(document.get("column_coordinates")),
            domain=_read_domain(document),
            title=document["title"],
        )
        if hypotheses.shape != (document["hypotheses"], document["instances"]):
            raise ValueError("its names, cells and size do not agree")
    except (ValueError, OverflowError) as error:
        raise InputError(f"The class in this result is damaged: {str(error).removesuffix('.')}.") from error
    return hypotheses


def _read_domain(document: Json) -> Any:
    """Return the domain. In results of 0.1.0 and 0.2.0, only the title marks a class of DFAs."""
    is_dfa_class = document["title"].startswith("dfa:") and "column_coordinates" in document
    return document.get("domain", "words" if is_dfa_class else None)


def _read_coordinates(document: list[list[int]] | None) -> np.ndarray | None:
    return None if document is None else np.array(document, np.int64)


def _read_value_sets(documents: list[Json], column_count: int) -> dict[int, ValueSets]:
    value_sets: dict[int, ValueSets] = {}
    for document in documents:
        sets = StateSets(document["states"]) if "states" in document else Intervals(document["intervals"])
        value_sets |= dict.fromkeys(validate_indices("sets", document["columns"], column_count), sets)
    return value_sets


def _read_label_matrix(document: Json) -> Any:
    if nested := document.get("set_valued"):
        value_sets = _read_value_sets(nested["sets"], len(document["columns"]))
        cells = _read_label_matrix(nested | {"columns": document["columns"]})
        return validate_label_matrix("cells", cells, value_sets)
    if "yes" in document:
        rows = [sorted(set(map(int, row.split()))) for row in document["yes"]]
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        return SparseLabelMatrix(np.cumsum([0, *map(len, rows)]), columns, len(document["columns"]))
    if "codes" in document:
        return np.array(document["codes"], np.int16)
    if {len(row) for row in document["cells"]} != {len(document["columns"])}:
        raise ValueError("its rows do not each have a cell for each column")
    data = "".join(document["cells"]).encode().translate(bytes.maketrans(_SYMBOLS, _SYMBOL_CODES))
    return np.frombuffer(data, np.int8).reshape(len(document["cells"]), len(document["columns"]))
