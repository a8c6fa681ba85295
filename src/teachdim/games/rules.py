"""The rules of a game: its protocol, its teacher and the learner's initial hypothesis."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import InputError, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.validation import validate_boolean, validate_key, validate_string
from teachdim.games.teachers import TEACHERS

PROTOCOLS = ("samples", "queries")


class GameRules:
    """The options of a game, validated against its class. `teach_all` documents them."""

    def __init__(
        self,
        hypotheses: HypothesisClass,
        protocol: str = "samples",
        teacher: str = "best",
        start: Hashable | None = None,
        positive: bool = False,
        weights: Mapping[Any, Any] | None = None,
    ) -> None:
        if validate_string("protocol", protocol) not in PROTOCOLS:
            raise UnknownNameError("protocol", protocol, PROTOCOLS)
        if validate_string("teacher", teacher) not in TEACHERS:
            raise UnknownNameError("teacher", teacher, tuple(TEACHERS))
        teacher_type = TEACHERS[teacher]
        queries_option = format_parameter("protocol", "queries")
        if protocol == "samples" and not teacher_type.is_cooperative:
            raise InputError(f"The teacher {teacher} answers the learner's queries: add {queries_option}.")
        if weights is not None and not teacher_type.is_random:
            raise InputError(
                f"{format_parameter('weights')} is for random counterexamples: "
                f"add {queries_option} and {format_parameter('teacher', 'random')}."
            )
        self.positive = validate_boolean("positive", positive)
        if self.positive:
            hypotheses.require_yes_no(format_parameter("positive", True))
        self.hypotheses = hypotheses
        self.protocol = protocol
        self.start = 0 if start is None else hypotheses.get_row_index(validate_key("start", start))
        #: The random teacher's weight for each column, or None for equal weights.
        self.weights = None
        if weights is not None:
            from teachdim.learners.weights import parse_weights  # plain teaching sets need no learner module

            self.weights = parse_weights(hypotheses, weights)
        self.teacher = teacher_type(hypotheses, self.positive, self.weights)

    @cached_property
    def relative_weights(self) -> np.ndarray:
        """The weight of each column as a float, scaled so that the maximum is 1."""
        if not self.weights:
            return np.ones(len(self.hypotheses.instances))
        max_weight = max(self.weights)
        return np.array([float(weight / max_weight) for weight in self.weights])

    def to_options(self) -> Json:
        """Return the rules as a saved result stores them."""
        weights = None
        if self.weights:
            weights = dict(zip(self.hypotheses.instances, map(str, self.weights), strict=True))
        return {
            "protocol": self.protocol,
            "teacher": self.teacher.name,
            "start": self.hypotheses.names[self.start],
            "positive": self.positive,
            "weights": weights,
        }
