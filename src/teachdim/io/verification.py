"""`verify`: reads and validates a saved result, and passes it to the checker, which does no I/O."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf
from os import PathLike
from pathlib import Path

from teachdim.checker.cnf import encode_bound
from teachdim.checker.control import Poll
from teachdim.checker.hunt import check_hunt
from teachdim.checker.optimality import Optimality
from teachdim.checker.result import check_answer_keys, check_result, describe_coverage, iter_claims
from teachdim.core.display import Json
from teachdim.core.errors import InputError, Refuted, Stopped
from teachdim.core.results import Question, Result, get_problem_name
from teachdim.core.validation import make_argument_error, validate_boolean, validate_number, validate_path
from teachdim.io.export import write_output
from teachdim.io.serialization import deserialize_class, read_document, to_document, validate_document
from teachdim.runtime.budget import Budget


@dataclass(frozen=True, repr=False)
class Confirmation(Result):
    """For each answer in a result, by name, what its witness proves."""

    proved: dict[str, str]
    #: A sentence for each list in the result that is partial, such as targets that are not all the rows.
    coverage: list[str] = field(default_factory=list)
    #: For each answer, by name, which of its bounds are proved.
    optimality: dict[str, Optimality] = field(default_factory=dict)
    #: With ``dimacs``, the path of each answer's CNF, or None if it has none.
    formula_paths: dict[str, str | None] = field(default_factory=dict)
    question = Question("verify")

    def require_optimal(self) -> None:
        """Raise `Refuted` if any stated bound is unchecked."""
        if not self.optimality:
            raise Refuted("optimality is not proved, as this kind of result has no certificates")
        names = [name for name, optimality in self.optimality.items() if optimality.unchecked]
        if names:
            others = f" ({len(names):,} answers have an unchecked bound)" if len(names) > 1 else ""
            summary = self.optimality[names[0]].format_summary()
            raise Refuted(f"{names[0]}: optimality is not proved, as {summary}{others}")

    def build_json_sections(self) -> Json:
        optimality = {name: each.to_json() for name, each in self.optimality.items()}
        sections: Json = {"confirmed": self.proved, "coverage": self.coverage, "optimality": optimality}
        return sections | ({"dimacs": self.formula_paths} if self.formula_paths else {})

    def iter_lines(self) -> Iterator[str]:
        for name, description in self.proved.items():
            summary = self._format_optimality(name)
            yield f"{name}: confirmed {description}" + (f"; {summary}" if summary else "")
        yield from self.coverage
        for name, path in self.formula_paths.items():
            yield f"{name}: wrote {path}" if path else f"{name}: there is no CNF for this answer"

    def iter_records(self) -> Iterator[Json]:
        for name, description in self.proved.items():
            yield {"name": name, "confirmed": description, "optimality": self._format_optimality(name)}

    def _format_optimality(self, name: str) -> str:
        return self.optimality[name].format_summary() if name in self.optimality else ""


def verify(
    result: Result | Json | str | PathLike[str],
    *,
    require_optimal: bool = False,
    dimacs: str | PathLike[str] | None = None,
    time_limit: float | None = None,
) -> Confirmation:
    """Check a result's witnesses and certificates, with code that the solvers do not use.

    A witness proves one bound. A certificate, from ``certify=True``, proves the other.

    Parameters
    ----------
    result : Result, dict, str or path-like
        A result, its JSON as a dict, or the path of a saved result.
    require_optimal : bool, default False
        Raise `Refuted` if any stated bound is unchecked.
    dimacs : str or path-like, optional
        A directory in which to write a CNF for each bound that no witness proves. The formula is
        unsatisfiable if and only if the bound holds.
    time_limit : float, optional
        The limit in seconds. By default there is none.

    Returns
    -------
    Confirmation
        ``proved`` maps the name of each answer to what is confirmed. ``coverage`` has a sentence for each
        list in the result that is partial. ``optimality`` maps each name to a record with a ``status``
        (proved, bounded, unchecked or not_applicable), the ``unchecked`` sides, and the proved ``lower`` and
        ``upper`` bounds.

    Raises
    ------
    Refuted
        If the result is wrong.
    InputError
        If ``result`` is not a well-formed result with witnesses.
    Stopped
        If ``time_limit`` or an enclosing `Budget` expires first.

    Examples
    --------
    >>> import teachdim as td
    >>> td.verify(td.teaching_dimension(td.load("warmuth"))).proved
    {'td': 'the upper bound'}
    """
    require_optimal = validate_boolean("require_optimal", require_optimal)
    output_directory = None if dimacs is None else validate_path("dimacs", dimacs)
    if time_limit is not None and time_limit != inf:
        time_limit = validate_number("time_limit", time_limit, minimum=0)
    with Budget(time_limit) as budget:
        try:
            budget.raise_if_expired()
            document = read_result(result)
            confirmation = _check_document(document, budget.raise_if_expired)
            if output_directory is not None:
                paths = _write_formulas(document, output_directory, budget.raise_if_expired)
                confirmation = replace(confirmation, formula_paths=paths)
        except Stopped:
            if budget.interrupted:
                raise KeyboardInterrupt from None
            raise Stopped(
                "verify was stopped by a limit. The result is neither confirmed nor refuted."
            ) from None
    if require_optimal:
        confirmation.require_optimal()
    return confirmation


def read_result(result: Result | Json | str | PathLike[str]) -> Json:
    """Return the validated document of a result, of its JSON or of a saved file."""
    if isinstance(result, str | PathLike):
        validate_path("result", result)
        return read_document(result)
    if not isinstance(result, Result | dict):
        raise make_argument_error("result", "a result, its JSON as a dict, or a file path", result)
    return validate_document(to_document(result) if isinstance(result, Result) else result)


def _write_formulas(document: Json, output_directory: Path, poll: Poll) -> dict[str, str | None]:
    if "class" not in document:
        raise InputError(f"A result of {document['command']} has no bound that can be written as a CNF.")
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the directory {output_directory}: {error.strerror}.") from error
    paths: dict[str, str | None] = {}
    for index, (name, claim) in enumerate(
        iter_claims(document, deserialize_class(document["class"]), poll), 1
    ):
        paths[name] = None
        problem = get_problem_name(document["command"], document["options"], name)
        if encoded := encode_bound(claim, problem):
            side, formula = encoded
            # The index keeps targets distinct whose names differ only in case or in replaced characters.
            stem = (
                f"{index}-{re.sub('[^A-Za-z0-9]+', '_', name)[:60]}"
                if document["command"] == "teach"
                else problem
            )
            path = output_directory / f"{stem}-{side}.cnf"
            write_output(path, formula.format_dimacs())
            paths[name] = str(path)
    return paths


def _check_document(document: Json, poll: Poll) -> Confirmation:
    poll()
    if document["command"] in ("reproduce", "verify"):
        raise InputError(f"A result of {document['command']} holds no witnesses. Run it again to check it.")
    check_answer_keys(document)
    try:
        if document["command"] == "hunt":
            proved = check_hunt(
                document, lambda nested: _check_document(validate_document(nested), poll), poll
            )
            return Confirmation(proved)
        hypotheses = deserialize_class(document["class"]) if "class" in document else None
        proved, optimality = check_result(document, hypotheses, poll)
        return Confirmation(proved, describe_coverage(document), optimality)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        # The schema validates the shape of each part, but not their consistency.
        raise InputError(f"This result is damaged: its parts do not fit together ({error!r}).") from error
