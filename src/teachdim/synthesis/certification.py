"""Certificates for the lower bound of `design`: the methods run in turn, the cheapest first."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import ceil, inf
from random import Random

from teachdim.checker.design.family_bounds import (
    MAX_DEPTH,
    MAX_PRIOR_TOTAL,
    AdversarySearch,
    TargetCounter,
    check_priors,
    compute_trivial_family_bound,
)
from teachdim.checker.design.family_encoding import FamilyEncoding
from teachdim.checker.reductions import append_majority_row, get_rule_options, list_reductions
from teachdim.core.certificates import create_certificate, encode_integers, read_bound
from teachdim.core.display import Json
from teachdim.core.errors import Refuted, Stopped
from teachdim.core.results import Answer
from teachdim.dimensions.certification import certify_answers, certify_separately
from teachdim.dimensions.checker_claims import create_claim, poll_budget
from teachdim.dimensions.littlestone import littlestone_dimension
from teachdim.dimensions.nctd import non_clashing_teaching_dimension
from teachdim.dimensions.rtd import recursive_teaching_dimension
from teachdim.dimensions.td import teaching_dimension
from teachdim.dimensions.teaching_sets import teaching_set
from teachdim.games.certification import create_reduction, reduce_to_certificate
from teachdim.games.rules import GameRules
from teachdim.games.teaching import teach_all
from teachdim.runtime.budget import get_budget
from teachdim.solvers.sat_proof import find_refutation
from teachdim.synthesis.extended_learner import ExtendedQueryLearner
from teachdim.synthesis.query_problem import QueryProblem
from teachdim.synthesis.random_teacher.lower_bound import Priors, iter_lower_bounds
from teachdim.synthesis.worst_teacher.minimax import HollowStar

_DIMENSION_SOLVERS: dict[str, Callable[..., Answer]] = {
    "td": teaching_dimension,
    "rtd": recursive_teaching_dimension,
    "nctd": non_clashing_teaching_dimension,
}
#: Each method but the last gets this share of the remaining time.
_METHOD_TIME_SHARE = 1 / 2
#: The work on enlarging a hollow star, for each row.
_STAR_WORK_PER_ROW = 500
#: A longer proof would take the checker too long.
_MAX_CONFLICTS = 200_000


@certify_separately
def certify_design(answer: Answer) -> Json | None:
    """Return the strongest certificate found. The checker decides an impossible answer from the table."""
    if answer.lower is None:
        return None
    if isinstance(answer.witness, ExtendedQueryLearner) and answer.witness.mistake_tree:
        return _certify_optimal_algorithm(answer)
    return _DesignCertifier(answer).find_certificate()


def _certify_optimal_algorithm(answer: Answer) -> Json | None:
    """The witness is a mistake tree, which proves the lower bound. The Littlestone dimension is the upper."""
    reduced = littlestone_dimension(answer.question.hypotheses, certify=True)
    if reduced.certificate is None:
        return None
    return create_reduction("littlestone", reduced, "upper", read_bound(reduced.certificate))


class _DesignCertifier:
    """Each method yields certificates for bounds that are at most the answer's."""

    def __init__(self, answer: Answer) -> None:
        assert answer.question.hypotheses is not None
        assert answer.lower is not None
        self._hypotheses = answer.question.hypotheses
        self._options = answer.question.options
        self._lower = answer.lower
        self._claim = create_claim(answer)
        self._best = create_certificate("counting", "lower", compute_trivial_family_bound(self._claim))

    def find_certificate(self) -> Json:
        methods = self._list_methods()
        for method in methods:
            if read_bound(self._best) >= self._lower:
                break
            share = 1 if method is methods[-1] else _METHOD_TIME_SHARE
            # The checker refuses a question that is beyond a method's limits.
            with get_budget().create_share(share), suppress(Stopped, Refuted):
                for certificate in method():
                    self._best = max(self._best, certificate, key=read_bound)
        return self._best

    def _list_methods(self) -> list[Callable[[], Iterator[Json]]]:
        options = self._options
        reductions = [partial(self._reduce_to, *reduction) for reduction in list_reductions(options).items()]
        if options["family"] == "const":
            return [*reductions]
        if options["teacher"] == "random":
            return [self._count_targets, self._find_priors]
        if options["teacher"] == "best":
            return [self._count_targets, *reductions, self._find_clausal_proof]
        return [self._find_hollow_star, *reductions, self._search_adversary, self._find_clausal_proof]

    def _get_open_bounds(self) -> range:
        return range(int(read_bound(self._best)) + 1, ceil(self._lower) + 1)

    def _count_targets(self) -> Iterator[Json]:
        counter = TargetCounter(self._claim)
        for bound in self._get_open_bounds():
            if bound > MAX_DEPTH or not counter.is_cost_refuted(bound - 1):
                return
            yield create_certificate("counting", "lower", min(bound, self._lower))

    def _reduce_to(self, problem: str, max_bound: float) -> Iterator[Json]:
        max_bound = min(max_bound, self._lower)  # type: ignore[assignment]
        if max_bound <= read_bound(self._best):
            return
        if problem == "teaching_set":
            yield from self._reduce_to_majority_row()
            return
        if problem in _DIMENSION_SOLVERS:
            with get_budget().create_share(_METHOD_TIME_SHARE):
                reduced = _DIMENSION_SOLVERS[problem](self._hypotheses, positive=self._options["positive"])
            if certificate := reduce_to_certificate(problem, certify_answers([reduced])[0], max_bound):
                yield certificate
            return
        if problem == "littlestone":
            reduced = littlestone_dimension(self._hypotheses)
        else:
            lessons = teach_all(self._hypotheses, learner="const", **get_rule_options(self._options))
            reduced = max(lessons.values(), key=lambda lesson: (lesson.witness and lesson.lower) or 0)
        if reduced.witness is not None and reduced.lower:
            yield create_reduction(problem, reduced, "lower", min(max_bound, reduced.lower))

    def _reduce_to_majority_row(self) -> Iterator[Json]:
        extended = append_majority_row(self._hypotheses)
        reduced = teaching_set(extended, extended.names[-1], certify=True)
        if certificate := reduce_to_certificate("teaching_set", reduced, inf):
            yield certificate | {"bound": str(max(0, read_bound(certificate) - 1))}

    def _find_hollow_star(self) -> Iterator[Json]:
        options = self._options
        if options["teacher"] != "worst" or options["membership"] or options["improper"]:
            return
        problem = self._create_problem()
        parts = sorted(problem.compute_parts(problem.all_rows), key=int.bit_count, reverse=True)
        star = HollowStar(problem.all_rows, parts)
        rng = Random(0)
        while True:
            if star.lower_bound > read_bound(self._best):
                examples = [self._describe_example(rows, problem.examples[rows]) for rows in star.cover]
                yield create_certificate("hollow_star", "lower", star.lower_bound, examples=examples)
            if star.lower_bound >= self._lower or problem.work > _STAR_WORK_PER_ROW * problem.row_count:
                return
            star.perturb_cover(rng, problem)

    def _describe_example(self, rows: int, column: int) -> list[str | None]:
        return [self._hypotheses.instances[column], self._hypotheses.get_label(rows.bit_length() - 1, column)]

    def _search_adversary(self) -> Iterator[Json]:
        search = AdversarySearch(self._claim)
        for bound in self._get_open_bounds():
            if not search.can_force_queries(bound):
                return
            yield create_certificate("adversary_search", "lower", bound)

    def _find_priors(self) -> Iterator[Json]:
        """Repeat the solver's search, which is deterministic, and round its priors to integers."""
        priors: Priors = {}
        bound = Fraction(0)
        with get_budget().create_share(_METHOD_TIME_SHARE), suppress(Stopped):
            problem = self._create_problem()
            with problem.limit_work(problem.settings.max_lower_bound_work):
                for bound in iter_lower_bounds(problem, priors):
                    if bound >= self._lower:
                        break
        entries = {
            self._hypotheses.names[row]: {
                "prior": [int(mass * (MAX_PRIOR_TOTAL // 2)) for mass in prior],
                "horizon": horizon + 1,
            }
            for row, (prior, horizon) in priors.items()
        }
        if bound > read_bound(self._best):
            certificate = create_certificate("priors", "lower", bound, priors=entries)
            check_priors(replace(self._claim, answer={"certificate": certificate}), bound)
            yield certificate

    def _find_clausal_proof(self) -> Iterator[Json]:
        for bound in self._get_open_bounds():
            lemmas = find_refutation(FamilyEncoding(self._claim, bound - 1).clauses, _MAX_CONFLICTS)
            if lemmas is None:
                return
            yield create_certificate("drup", "lower", bound, lemmas=encode_integers(lemmas, poll_budget))

    def _create_problem(self) -> QueryProblem:
        rules = GameRules(self._hypotheses, **get_rule_options(self._options))
        return QueryProblem(rules, self._options["family"])
