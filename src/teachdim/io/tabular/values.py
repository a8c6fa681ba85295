"""Checking a column's texts for ambiguous values, and encoding them as labels."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from teachdim.core.display import format_quoted, format_truncated
from teachdim.core.errors import InputError
from teachdim.core.label_matrix import MAX_VALUES, UNKNOWN, YES_NO, check_size
from teachdim.core.parameters import format_parameter
from teachdim.io.options import NONE, ReadOptions
from teachdim.io.tabular import tokens
from teachdim.io.tabular.grid import Column, Domain, Grid, Schema

_BASES = frozenset("ACGTU")
_DOSAGES = frozenset("012")
_GENOTYPE = re.compile(r"([ABCGT])([ABCGT])|(\w+)[/|](\w+)")
_CALL = re.compile(r"[ABCGT][/|:]?[ABCGT]")
#: Genotypes such as AA, Aa and AaBb, in which case distinguishes the alleles.
_MENDELIAN_GENOTYPE = re.compile(r"(?:([a-z])(?:/?\1)+ ?)+", re.I)
_ALLELE_SUFFIX = re.compile(r"[._ -][12ab]$|(?<=[0-9])[ab]$", re.I)


class EncodedColumns(NamedTuple):
    codes: np.ndarray  # (rows, instances) of indices into `values`, or UNKNOWN
    instances: list[str]
    values: list[tuple[str, ...]]


class _Encoding(NamedTuple):
    values: tuple[str, ...]
    codes: np.ndarray  # for each text of the domain, an index into `values`, or UNKNOWN
    suffix: str = ""  # of the name of a one-hot column


def check_values(columns: list[Column], options: ReadOptions) -> None:
    """Raise `InputError` for a text that may mean unknown, and for two texts that may be one value."""
    _check_allele_columns([column for column in columns if column.name not in options.keep])
    column_by_domain = {column.domain: column for column in reversed(columns)}
    has_zero_one = any({"0", "1"} <= set(domain.known) <= _DOSAGES for domain in column_by_domain)
    sentinels: dict[str, Column] = {}
    for domain, column in reversed(column_by_domain.items()):
        _check_allele_order(column, options)
        for text in () if NONE in options.unknown else _iter_sentinels(domain, has_zero_one):
            if not options.is_declared(text):
                sentinels.setdefault(text, column)
    if sentinels:
        text, column = next(iter(sentinels.items()))
        texts = list(sentinels)[:6]
        raise InputError(
            f"{format_quoted(text)} in the column {format_quoted(column.name)} may mean unknown. If it does, "
            f"pass {format_parameter('unknown', [*options.unknown, *texts])}. If it is a value, pass "
            f"{format_parameter('value', [*options.value, *texts])}."
        )
    _record_irregular_booleans(list(column_by_domain), options)


def encode_columns(columns: list[Column], grid: Grid, options: ReadOptions) -> EncodedColumns:
    column_by_domain = {column.domain: column for column in reversed(columns)}
    known = {text for domain in column_by_domain for text in domain.known}
    is_checklist = _is_checklist(column_by_domain, known, grid, options)
    if is_checklist:
        options.notes.append(
            f"{'a cross' if known <= tokens.CHECK_MARKS else 'a filled cell'} is yes and an empty cell no"
        )
    is_dosage = grid.schema is not Schema.LITERAL and not options.one_hot and _is_dosage_table(columns)
    is_alignment = all(len(text) == 1 for text in known) and len(_BASES & set(map(str.upper, known))) > 2
    # A column of only T is not boolean in a table that has T among other letters.
    category_letters = {
        text for domain in column_by_domain if domain.is_text for text in domain.known[:26] if len(text) == 1
    }.intersection("TFYNtfyn")

    encodings = {}
    for domain, column in column_by_domain.items():
        if is_checklist:
            label_by_text = dict.fromkeys(domain.known, "yes") | {"": "no"}
            values = list(YES_NO)
        elif grid.call_type:
            label_by_text = {text: text for text in domain.known}
            values = sorted(domain.known, key=_get_sort_key)
        elif domain.true_texts is not None and not (
            (len(domain.known) == 1 and domain.known[0] in category_letters)
            or any(text in grid.cell_sets for text in domain.known)  # such as the amino acids Y and N
        ):
            values = ["0", "1"] if is_dosage else list(YES_NO)
            label_by_text = {text: values[text in domain.true_texts] for text in domain.known}
        else:
            label_by_text = {text: tokens.normalize_number(text) for text in domain.known}
            if grid.schema is Schema.UNTYPED and domain.is_text:
                label_by_text |= _merge_case_variants(column, is_alignment, options)
            values = sorted(set(label_by_text.values()), key=_get_sort_key)
        encoding = _build_encoding(column, values, label_by_text, options)
        encodings[domain] = list(_iter_one_hot(encoding)) if options.one_hot else [encoding]

    instances = [(column, encoding) for column in columns for encoding in encodings[column.domain]]
    check_size(len(grid.cells), len(instances))
    max_value_count = max((len(encoding.values) for _, encoding in instances), default=0)
    codes = np.empty((len(instances), len(grid.cells)), np.int8 if max_value_count < 2**7 else np.int16)
    lookup = np.empty(len(grid.texts), codes.dtype)
    for instance_codes, (column, encoding) in zip(codes, instances, strict=True):
        lookup[column.domain.codes] = encoding.codes
        lookup.take(column.cells, out=instance_codes, mode="clip")  # other modes copy through a buffer
    return EncodedColumns(
        codes=codes.T,
        instances=[column.name + encoding.suffix for column, encoding in instances],
        values=[encoding.values for _, encoding in instances],
    )


def _iter_sentinels(domain: Domain, has_zero_one: bool) -> Iterator[str]:
    """Yield the texts that may mean unknown or be a value. ``has_zero_one``: another column has 0 for no."""
    words = {text: tokens.normalize_number(text).casefold() for text in domain.known}
    if domain.is_boolean:
        yield from (text for text, word in words.items() if word == "-1" and has_zero_one)
        return
    sentinels = tokens.NUMERIC_SENTINELS | tokens.TEXT_SENTINELS | tokens.FAILED_CALLS | {"x", "*"}
    others = [text for text, word in words.items() if word not in sentinels]
    numbers = [number for number in map(tokens.parse_number, others) if number is not None]
    is_coded = bool(others) and (tokens.is_boolean(others) or 2 * len(numbers) >= len(others))
    is_genotype = bool(others) and all(map(_GENOTYPE.fullmatch, others))
    # Calls and dosages cannot be compared, so in a column of both, the rarer notation marks failed calls.
    calls = [text for text in others if _CALL.fullmatch(text)]
    dosages = [text for text in others if words[text] in _DOSAGES]
    if calls and dosages and len(calls) + len(dosages) == len(others):
        yield from calls if len(calls) < len(dosages) + has_zero_one else dosages
    for text, word in words.items():
        if word in tokens.NUMERIC_SENTINELS:
            max_number = np.inf if word.startswith("-") else 10
            is_sentinel = (is_coded or is_genotype) and all(0 <= number <= max_number for number in numbers)
        elif word in tokens.TEXT_SENTINELS:
            is_sentinel = not any(other.startswith("+") for other in others)  # as in -, +, ++
        else:
            is_sentinel = (word in ("x", "*") and is_coded and others not in (["Y"], ["y"])) or (
                word in tokens.FAILED_CALLS and (is_genotype or 0 < len(dosages) == len(others))
            )
        if is_sentinel:
            yield text
    if (
        "NA" in domain.texts
        and others
        and not is_genotype
        and all(re.fullmatch("[A-Z]{2}", text) for text in others)
    ):
        yield "NA"


def _check_allele_order(column: Column, options: ReadOptions) -> None:
    text_by_alleles: dict[frozenset[str], str] = {}
    for text in column.domain.known if column.domain.is_text else ():
        if not (match := _GENOTYPE.fullmatch(text)) or options.is_declared(text):
            continue
        other = text_by_alleles.setdefault(frozenset(filter(None, match.groups())), text)
        if other != text:
            raise InputError(
                f"{format_quoted(other)} and {format_quoted(text)} in the column "
                f"{format_quoted(column.name)} may be one genotype. If so, pass "
                f"{format_parameter('genotypes', True)}. If they are different values, pass "
                f"{format_parameter('value', [*options.value, other, text])}."
            )


def _check_allele_columns(columns: list[Column]) -> None:
    """Raise `InputError` if all columns pair up under headings such as L1, L1 or L1_1, L1_2."""
    if not columns or len(columns) % 2 or all(column.domain.is_boolean for column in columns):
        return
    for first, second in zip(columns[::2], columns[1::2], strict=True):
        if not first.heading or second.heading is None:
            return
        if second.heading in (first.heading, ""):
            continue
        is_same_locus = _ALLELE_SUFFIX.sub("", first.heading) == _ALLELE_SUFFIX.sub("", second.heading)
        if not is_same_locus or len(columns) == 2:
            return
    raise InputError(
        f"The columns come in pairs, such as {format_quoted(columns[0].name)} and "
        f"{format_quoted(columns[1].name)}, which may be the two alleles of a locus. If so, pass "
        f"{format_parameter('genotypes', True)}. If they are independent, pass "
        f"{format_parameter('keep', [columns[0].name])}."
    )


def _record_irregular_booleans(domains: list[Domain], options: ReadOptions) -> None:
    """Add notes on cells that are kept as they are, but may be typing errors."""
    for domain in domains:
        words = [text for text in domain.known[:4] if not tokens.is_number_or_boolean(text)]
        if len(domain.known) == 3 and len(words) == 1 and tokens.is_boolean(set(domain.known) - set(words)):
            options.notes.append(f"took {format_truncated(words)} beside yes and no for a value")
            break


def _is_checklist(domains: Collection[Domain], known: set[str], grid: Grid, options: ReadOptions) -> bool:
    """Return whether every filled cell says yes. If empty cells were unknown, no two rows would differ."""
    if not known or grid.schema is Schema.LITERAL:
        return False
    has_empty_cells = NONE not in options.unknown and any("" in domain.texts for domain in domains)
    is_all_yes = grid.schema is Schema.UNTYPED and has_empty_cells and tokens.find_true_texts(known) == known
    return is_all_yes or known <= tokens.CHECK_MARKS


def _is_dosage_table(columns: list[Column]) -> bool:
    """Return whether all cells are 0, 1 or 2 and a third of the columns have a 2, so that 1 is a count."""
    values = {}
    for domain in {column.domain for column in columns}:
        values[domain] = set(map(tokens.normalize_number, domain.known))
        if not values[domain] <= _DOSAGES:
            return False
    count_with_two = sum("2" in values[column.domain] for column in columns)
    return (count_with_two > 1 or _DOSAGES in values.values()) and 3 * count_with_two >= len(columns)


def _merge_case_variants(column: Column, is_alignment: bool, options: ReadOptions) -> dict[str, str]:
    """Map each word or base that differs from an earlier one only in case to one label."""
    first_by_key: dict[str, str] = {}
    label_by_text: dict[str, str] = {}
    for text in column.domain.known:
        if _MENDELIAN_GENOTYPE.fullmatch(text) or options.is_declared(text):
            continue
        key = normalize("NFKC", text).casefold().rstrip(".")
        first = first_by_key.setdefault(key, text)
        if first == text:
            continue
        is_word = (len(key) > 2 or key == "no") and all(
            each[1:].islower() or each.isupper() or each.istitle() for each in (first, text)
        )
        if is_alignment and text.upper() in _BASES:
            label_by_text |= dict.fromkeys([first, text], text.upper())
        elif is_word and first.casefold() == text.casefold():
            label_by_text[text] = first
        else:
            raise InputError(
                f"{format_quoted(first)} and {format_quoted(text)} in the column "
                f"{format_quoted(column.name)} may be one value. If so, write them the same way. If they are "
                f"different values, pass {format_parameter('value', [*options.value, first, text])}."
            )
    if label_by_text and (note := "ignored differences in case") not in options.notes:
        options.notes.append(note)
    return label_by_text


def _build_encoding(
    column: Column, values: list[str], label_by_text: dict[str, str], options: ReadOptions
) -> _Encoding:
    texts = column.domain.texts
    if NONE in options.unknown:
        markers = {text: text if text.isalpha() else "?" for text in texts if text not in label_by_text}
        values = values + sorted(set(markers.values()).difference(values))
        label_by_text = label_by_text | markers
    if len(values) > MAX_VALUES:
        raise InputError(
            f"The limit is {MAX_VALUES:,} values a column, and {format_quoted(column.name)} has "
            f"{len(values):,}. Leave it out with {format_parameter('ignore')}."
        )
    code_by_label = {value: code for code, value in enumerate(values)}
    codes = [code_by_label[label_by_text[text]] if text in label_by_text else UNKNOWN for text in texts]
    return _Encoding(values=tuple(values), codes=np.array(codes, np.int16))


def _get_sort_key(value: str) -> tuple[bool, float, str]:
    """Numbers sort before words."""
    number = tokens.parse_number(value)
    return number is None, number or 0, value


def _iter_one_hot(encoding: _Encoding) -> Iterator[_Encoding]:
    """Yield a yes/no encoding for each value that occurs. Of two values, only the second needs one."""
    if encoding.values == YES_NO:
        yield encoding
        return
    present = sorted(set(encoding.codes.tolist()) - {UNKNOWN})
    for code in present[-1:] if len(present) == 2 else present:
        codes = np.where(encoding.codes == UNKNOWN, UNKNOWN, encoding.codes == code)
        yield _Encoding(values=YES_NO, codes=codes, suffix=f"={encoding.values[code]}")
