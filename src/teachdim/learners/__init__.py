"""Learners: each maps a version space and a current row to the rows that it prefers most."""

from teachdim.learners.base import Chooser, Learner
from teachdim.learners.checks import families, is_collusion_free, is_win_stay_lose_shift
from teachdim.learners.function import Function
from teachdim.learners.local import Distance, Hamming, Manhattan
from teachdim.learners.max_min import MaxMin, elimination_graph
from teachdim.learners.ranked import Const, FewestPositives, FewestStates, MostPositives, Order, Rank
from teachdim.learners.vc import VC, compact_distinguishable_set, partition

__all__ = [
    "VC",
    "Chooser",
    "Const",
    "Distance",
    "FewestPositives",
    "FewestStates",
    "Function",
    "Hamming",
    "Learner",
    "Manhattan",
    "MaxMin",
    "MostPositives",
    "Order",
    "Rank",
    "compact_distinguishable_set",
    "elimination_graph",
    "families",
    "is_collusion_free",
    "is_win_stay_lose_shift",
    "partition",
]
