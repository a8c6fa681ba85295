"""Checks a whole result, and dispatches each witness to the check function of its kind."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

from teachdim.checker import consistency
from teachdim.checker.automata.conformance import check_test_suite
from teachdim.checker.automata.counterexamples import check_counterexamples
from teachdim.checker.claim import Claim
from teachdim.checker.control import Poll, refute_unless
from teachdim.checker.design.learner import check_designed_learner
from teachdim.checker.design.query_learner import check_query_learner
from teachdim.checker.dimensions import measures
from teachdim.checker.dimensions.key import check_key
from teachdim.checker.dimensions.non_clashing import check_non_clashing
from teachdim.checker.dimensions.shattering import check_mistake_tree, check_shattered_set
from teachdim.checker.estimator import check_training_rows
from teachdim.checker.impossibility import check_applicability, check_impossibility
from teachdim.checker.lessons.example_replay import check_bayes_examples, check_example_sequence
from teachdim.checker.lessons.strategy import check_strategy
from teachdim.checker.optimality import Optimality, check_optimality
from teachdim.checker.sets.diagnosis import check_diagnosis, check_diagnosis_lists
from teachdim.checker.sets.implicit import check_implicit_answer, check_implicit_targets
from teachdim.checker.sets.size_limits import check_best_columns, check_best_examples
from teachdim.checker.sets.teaching_sets import (
    check_panel,
    check_teaching_plan,
    check_teaching_set,
    check_teaching_sets,
    get_max_set_size,
)
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import get_problem_name

#: Raises `Refuted`, or returns a description of what the claim's witness proves.
type WitnessCheck = Callable[[Claim], str]

#: For each question (a dimension or a command) and each witness kind that answers it, the check function.
WITNESS_CHECKS: dict[tuple[str, str], WitnessCheck] = {
    ("td", "teaching_sets"): check_teaching_sets,
    ("rtd", "teaching_plan"): check_teaching_plan,
    ("nctd", "non_clashing"): check_non_clashing,
    ("vcd", "shattered_set"): check_shattered_set,
    ("littlestone", "mistake_tree"): check_mistake_tree,
    ("tdmin", "easiest_row"): measures.check_easiest_row,
    ("std", "subset_teaching_sets"): measures.check_subset_teaching_sets,
    ("xtd", "hard_labeling"): measures.check_hard_labeling,
    ("star", "star_set"): measures.check_star_set,
    ("sdc", "prediction_tree"): measures.check_prediction_tree,
    ("sdc", "halving_scheme"): measures.check_halving_scheme,
    ("ucs", "compression_scheme"): measures.check_compression_scheme,
    ("ucs", "halving_scheme"): measures.check_halving_scheme,
    ("natarajan", "natarajan_set"): check_shattered_set,
    ("teach", "teaching_set"): check_teaching_set,
    ("diagnosis", "diagnosis"): check_diagnosis,
    ("teach", "strategy"): check_strategy,
    ("design", "learner"): check_designed_learner,
    ("design", "questioner"): check_query_learner,
    ("panel", "panel"): check_panel,
    ("best_examples", "best_examples"): check_best_examples,
    ("best_columns", "best_columns"): check_best_columns,
    ("bayes", "bayes_examples"): check_bayes_examples,
    ("group", "example_sequence"): check_example_sequence,
    ("key", "key"): check_key,
    ("automaton", "counterexamples"): check_counterexamples,
    ("estimator", "training_rows"): check_training_rows,
    ("test-suite", "test_suite"): check_test_suite,
}
#: The problems of ``teach`` and ``panel`` that are questions of their own.
_VARIANT_QUESTIONS = {"diagnosis", "best_examples", "best_columns", "bayes", "group", "implicit"}
#: The keys that hold each command's answers. The other commands have only ``answer``.
_ANSWER_KEYS = {"dims": {"dimensions"}, "teach": {"answer", "targets"}, "hunt": {"classes"}}
_GAME_OPTIONS = {"positive", "protocol", "teacher", "weights"}
_SELECTION_OPTIONS = {"costs", "margin", "require"}
#: For each problem, the options that its checks apply. The schema restricts those of ``dims``.
_SUPPORTED_OPTIONS = {
    "teaching_set": {*_SELECTION_OPTIONS, "positive", "ranks"},
    "diagnosis": {*_SELECTION_OPTIONS, "per_label"},
    "panel": _SELECTION_OPTIONS,
    "best_examples": {"max_examples", "positive"},
    "best_columns": {"max_columns"},
    "key": {"costs", "objective", "two_way"},
    "bayes": {"learner", "positive"},
    "group": {"learner", "positive"},
    "lesson": {*_GAME_OPTIONS, "learner"},
    "design": {*_GAME_OPTIONS, "improper", "membership"},
}
#: The dimensions whose witness is a set for each row, in ascending order of value.
_ROW_SET_CHECKS = {"nctd": check_non_clashing, "rtd": check_teaching_plan, "td": check_teaching_sets}


def check_answer_keys(document: Json) -> None:
    """Reject the answers of another command, which no check function would read."""
    command = document["command"]
    allowed_keys = _ANSWER_KEYS.get(command, {"answer"})
    for key in sorted(document.keys() & set().union(*_ANSWER_KEYS.values())):
        refute_unless(key in allowed_keys, f"a result of {command} cannot have the key {key}")


def check_result(
    document: Json, hypotheses: HypothesisClass | None, poll: Poll
) -> tuple[dict[str, str], dict[str, Optimality]]:
    """Return what each witness proves and which bounds are proved, by name. Raise `Refuted` on any error."""
    command = document["command"]
    options = document["options"]
    problem = get_problem_name(command, options, command)
    if problem == "implicit":
        check_implicit_targets(document)
    _check_options(options, problem)
    question = problem if problem in _VARIANT_QUESTIONS else command
    table = None
    claims = {}
    proved = {}
    optimality = {}
    for name, claim in iter_claims(document, hypotheses, poll):
        table = claim.optional_table
        if command == "dims":
            claims[name] = claim
        try:
            proved[name] = _check_answer(claim, name, name if command == "dims" else question)
            optimality[name] = check_optimality(claim, get_problem_name(command, options, name))
        except Refuted as error:
            raise Refuted(f"{name}: {error}") from None
    _check_dimensions(claims)
    if table is not None and question == "diagnosis":
        check_diagnosis_lists(table, document)
    elif table is not None:
        if command == "teach":
            consistency.check_targets(table, document)
        consistency.check_inseparable_pairs(table, document, proved if command == "teach" else table.names)
    if command == "teach":
        consistency.check_worst_target(document)
    return proved, optimality


def iter_claims(
    document: Json, hypotheses: HypothesisClass | None, poll: Poll
) -> Iterator[tuple[str, Claim]]:
    """Yield the claim of each answer, with its expected name."""
    options = document["options"]
    table = None if hypotheses is None else BitsetClass(hypotheses, options.get("ranks", ()), poll)
    answers = _list_answers(document)
    target_count = len(answers) if document["command"] == "teach" else 1
    for name, answer in answers:
        yield (
            name,
            Claim(optional_table=table, options=options, answer=answer, poll=poll, target_count=target_count),
        )


def describe_coverage(document: Json) -> list[str]:
    """Return a sentence for each list in a result that is partial, and so limits what is confirmed."""
    if document["command"] == "teach" and "implicit_class" in document["options"]:
        return ["The targets, and so their worst, cover only the named hypotheses of an implicit class."]
    notes = []
    if document["command"] == "teach" and document["options"].get("per_label"):
        if missing_count := len(set(document["class"]["outcomes"])) - len(document["targets"]):
            notes.append(f"The targets, and so their worst, omit {missing_count:,} of the outcomes.")
    elif document["command"] == "teach":
        target_count = len(document["targets"])
        row_count = document["class"]["hypotheses"]
        if target_count < row_count:
            notes.append(
                f"The targets, and so their worst, cover {target_count:,} of the {row_count:,} rows."
            )
            if "requested_targets" not in document:
                notes.append("The result does not record which targets were requested.")
    if consistency.is_pair_list_truncated(document):
        notes.append("The list of inseparable pairs is truncated, so only the listed pairs are checked.")
    return notes


def _check_options(options: Json, problem: str) -> None:
    """Reject an option of another problem, which the checks would ignore."""
    if problem not in _SUPPORTED_OPTIONS:
        return
    foreign_names = set().union(*_SUPPORTED_OPTIONS.values()) - _SUPPORTED_OPTIONS[problem]
    for name in consistency.drop_default_options(options):
        refute_unless(name not in foreign_names, f"the option {name} does not apply to this question")


def _list_answers(document: Json) -> list[tuple[str, Json]]:
    """Return each answer with its expected name."""
    match document["command"]:
        case "dims":
            return list(document["dimensions"].items())
        case "teach":
            return [(answer["name"], answer) for answer in document["targets"]]
        case "design":
            return [(document["options"].get("family"), document["answer"])]
        case "automaton":
            return [("counterexamples", document["answer"])]
        case command:
            return [(command, document["answer"])]


def _check_answer(claim: Claim, expected_name: str, question: str) -> str:
    answer = claim.answer
    status = answer["status"]
    claim.poll()
    if answer["name"] != expected_name:
        raise Refuted(f"its answer is named {answer['name']!r}")
    consistency.check_bounds(answer)
    if question == "implicit":
        return check_implicit_answer(claim)
    check_applicability(claim, question)
    if status == "not_applicable":
        return "that it is not applicable"
    if status == "impossible":
        return check_impossibility(claim, question)
    is_game = question == "teach" and "learner" in claim.options
    if claim.witness is None:
        refute_unless("curve" not in answer, "an answer with a curve must have a witness")
        refute_unless(status != "exact", "an exact answer must have a witness")
        if not is_game:
            consistency.check_bounds_without_witness(claim, question)
        return "nothing, as it has no witness (bounded)"
    kind = claim.witness["kind"]
    is_expected_kind = (question, kind) in WITNESS_CHECKS and is_game == (kind == "strategy")
    refute_unless(is_expected_kind, f"a witness of kind {kind} does not answer this question")
    consistency.check_alternatives(claim)
    return WITNESS_CHECKS[question, kind](claim)


def _check_dimensions(claims: dict[str, Claim]) -> None:
    """No dimension's bounds or witness refute the bounds of another."""
    lower_bounds = {name: claim.answer["lower"] for name, claim in claims.items()}
    upper_bounds = {name: claim.answer["upper"] for name, claim in claims.items()}
    for name, claim in claims.items():
        if name in _ROW_SET_CHECKS and claim.witness:
            upper_bounds[name] = get_max_set_size(claim.witness)
        elif name == "vcd" and claim.witness:
            lower_bounds[name] = len(claim.witness["columns"])
    consistency.check_inequalities(lower_bounds, upper_bounds)
    for smaller, larger in combinations([name for name in _ROW_SET_CHECKS if name in claims], 2):
        size = upper_bounds[smaller]
        lower = lower_bounds[larger]
        if claims[smaller].witness and lower is not None and size < lower:
            refute_unless(
                not _is_valid_witness(claims[smaller], _ROW_SET_CHECKS[larger]),
                f"{larger}: the witness of {smaller} gives {size}, below the stated {lower}",
            )


def _is_valid_witness(claim: Claim, check_witness: WitnessCheck) -> bool:
    try:
        check_witness(replace(claim))  # a copy, which discards the recorded bound
    except Refuted:
        return False
    return True
