"""The witness for extended queries: a learner that may query one cell, or a labelling that is not a row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from teachdim.core.display import Json
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Witness
from teachdim.dimensions.littlestone import MistakeTree
from teachdim.synthesis.problem import ExampleColumns

#: An equivalence query: a code for each column.
type Labelling = tuple[int, ...]
#: An equivalence query, or the column of a membership query.
type Query = Labelling | int


class QueryRule(NamedTuple):
    """The query in the version space of ``examples``, after the query ``after`` or, if None, after any."""

    space: int
    examples: ExampleColumns
    after: Labelling | None
    query: Query


@dataclass(frozen=True, eq=False, repr=False)
class ExtendedQueryLearner(Witness):
    """Follows its rules, or else queries the first consistent row or, if improper, the majority vote."""

    kind = "questioner"
    hypotheses: HypothesisClass
    improper: bool
    rules: Sequence[QueryRule] = ()
    #: Represents Littlestone's Standard Optimal Algorithm, if its rules are too many to list.
    mistake_tree: MistakeTree | None = None

    def to_json(self) -> Json:
        tree = {"mistake_tree": self.mistake_tree.to_json()} if self.mistake_tree else {}
        return {"rules": [self._serialize_rule(rule) for rule in self.rules], **tree}

    def format_summary(self) -> str:
        return "Littlestone's learner" if self.mistake_tree else f"a learner with {len(self.rules):,} rules"

    def iter_lines(self) -> Iterator[str]:
        return ("{when}: {asks}".format(**record) for record in self.iter_records())

    def iter_records(self) -> Iterator[Json]:
        for rule in map(self._serialize_rule, self.rules):
            examples = ", ".join(f"{column}={label}" for column, label in rule["examples"].items())
            after = f"after {_format_query(rule['after'])}, " if "after" in rule else ""
            verb = "ask for" if "column" in rule["ask"] else "query"
            yield {
                "when": f"{after}given {examples or 'nothing'}",
                "asks": f"{verb} {_format_query(rule['ask'])}",
            }
        default = "the commonest label left in each column" if self.improper else "the first row left"
        if self.mistake_tree:
            default = "in each column the label that leaves the greater Littlestone dimension"
        yield {"when": "otherwise" if self.rules else "always", "asks": f"query {default}"}

    def _serialize_rule(self, rule: QueryRule) -> Json:
        examples = self.hypotheses.get_examples(rule.space.bit_length() - 1, rule.examples)
        after = {} if rule.after is None else {"after": self._serialize_query(rule.after)}
        return {"examples": examples, **after, "ask": self._serialize_query(rule.query)}

    def _serialize_query(self, query: Query) -> Json:
        if isinstance(query, int):
            return {"column": self.hypotheses.instances[query]}
        if name := self._name_by_codes.get(np.array(query, np.int16).tobytes()):
            return {"row": name}
        return {"labels": [values[code] for values, code in zip(self.hypotheses.values, query, strict=True)]}

    @cached_property
    def _name_by_codes(self) -> dict[bytes, str]:
        return dict(
            zip(map(np.ndarray.tobytes, self.hypotheses.labels.codes), self.hypotheses.names, strict=True)
        )


def _format_query(query: Json) -> str:
    if "labels" in query:
        return f"({' '.join(query['labels'])})"
    return query.get("row") or query["column"]
