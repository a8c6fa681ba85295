"""The interface of a hypothesis class that is too large to list."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any


class ImplicitClass(ABC):
    """A hypothesis class that is given by three methods instead of a table, for `teach_implicit`.

    A hypothesis is any object but None, and an instance any hashable one. The class and its domain may be
    infinite. The two iterators are consumed lazily.

    Attributes
    ----------
    learners : tuple of str
        The names of the preferences that `iter_competitors` implements. ``const`` prefers nothing.

    Examples
    --------
    >>> import teachdim as td
    >>> class Thresholds(td.ImplicitClass):
    ...     def get_label(self, hypothesis, instance):
    ...         return instance >= hypothesis
    ...
    ...     def iter_competitors(self, target, examples, learner):
    ...         for other in (target - 1, target + 1):
    ...             if all(self.get_label(other, x) == label for x, label in examples.items()):
    ...                 yield other
    ...
    ...     def iter_differences(self, target, competitor):
    ...         return range(min(target, competitor), max(target, competitor))
    >>> td.teach_implicit(Thresholds(), 100)
    100: 2
      99 = no, 100 = yes
    """

    learners: tuple[str, ...] = ("const",)

    @abstractmethod
    def get_label(self, hypothesis: Any, instance: Any) -> Any:
        """Return the label of ``hypothesis`` on ``instance``. True and False print as yes and no."""

    @abstractmethod
    def iter_competitors(self, target: Any, examples: Mapping[Any, Any], learner: str) -> Iterable[Any]:
        """Yield hypotheses that agree with ``examples`` and differ from ``target`` on some instance.

        Omit those that ``learner`` prefers less than ``target``. It suffices to yield one whenever one
        exists. The search is fastest if those nearest to ``target`` come first.
        """

    @abstractmethod
    def iter_differences(self, target: Any, competitor: Any) -> Iterable[Any]:
        """Yield every instance on which the two differ, starting with those that eliminate most others."""

    def has_disjoint_differences(self, target: Any, first: Any, second: Any) -> bool:
        """Return True only if no instance distinguishes ``target`` from both competitors.

        Overriding this gives lower bounds where the differences are too many to list.
        """
        return False

    def format_hypothesis(self, hypothesis: Any) -> str:
        """Return the name of ``hypothesis`` in results."""
        return str(hypothesis)

    def format_instance(self, instance: Any) -> str:
        """Return the name of ``instance`` in results. Different instances need different names."""
        return str(instance)
