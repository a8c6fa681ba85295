"""Labels for values that a format declares to be different, such as ARFF's nominal values."""

from collections import Counter
from collections.abc import Iterable

from teachdim.core.names import normalize_text
from teachdim.io.tabular import tokens


def make_distinct_labels(values: Iterable[str]) -> dict[str, str]:
    """Return a label for each of a column's ``values``, quoted if it would merge with another or be unknown.

    >>> list(make_distinct_labels(["red", "?", "1", "1.0"]).values())
    ['red', "'?'", "'1'", "'1.0'"]
    """
    key_by_value = {value: tokens.normalize_number(normalize_text(value)) for value in values}
    true_keys = tokens.find_true_texts(key_by_value.values())
    if true_keys is not None:
        key_by_value = {value: str(key in true_keys) for value, key in key_by_value.items()}
    key_counts = Counter([*key_by_value.values(), *tokens.EXPLICIT_MISSING_MARKERS])
    return {
        value: normalize_text(value) if key_counts[key] == 1 else ascii(value).replace("  ", r" \x20")
        for value, key in key_by_value.items()
    }
