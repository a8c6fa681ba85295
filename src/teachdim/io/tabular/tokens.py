"""The notations of numbers, booleans and missing values in cells, and the headings of special columns."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from unicodedata import normalize

from teachdim.core.label_matrix import YES_NO
from teachdim.core.names import format_value, normalize_text

#: What means unknown in every source. Readers of typed formats write their missing values so.
EXPLICIT_MISSING_MARKERS = frozenset(["", "?"])
MISSING_MARKERS = EXPLICIT_MISSING_MARKERS.union(
    ["NA", "na", "N/A", "n/a", "NaN", "nan", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?"]
)
#: Sentinels that often mean unknown, but not always.
NUMERIC_SENTINELS = frozenset(["-1", "-9", "-99", "-999", "-9999", "99", "999", "9999"])
TEXT_SENTINELS = frozenset(["-", "--", ".", "./.", "null", "missing"])
FAILED_CALLS = frozenset(["nn", "n/n", "nocall", "no call", "uncalled"])
CHECK_MARKS = frozenset("xX×✓✔")
COMMENT_PREFIXES = ("#", "%", "//", "```")
TOTAL_LABELS = frozenset(
    prefix + word + suffix
    for word in ("total", "totals", "totale", "totaal", "sum", "suma", "summe", "somme", "gesamt", "σ")
    for prefix in ("", "grand ", "sub", "sub-", "column ", "row ", "row_")
    for suffix in ("", ":", " yes", " count")
)

# The words for yes and for no that may share a column. Letters stay apart from digits and from the other
# pair of letters, because a column of n and t, or of 0, 1 and N, holds other categories.
_YES_NO_FAMILIES = [
    ({"1", "yes", "true"}, {"0", "no", "false"}),
    ({"y", "yes"}, {"n", "no"}),
    ({"t", "true"}, {"f", "false"}),
    ({"1"}, {"-1"}),
    ({"+"}, {"-"}),
]
_NUMBER = re.compile(
    r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+|[0-9]{1,3}([,.' ][0-9]{3})+[.,]?[0-9]*)(e[-+]?[0-9]{1,3})?"
)
_QUANTITY = re.compile(r"[$€£]?\s?([-+−.,0-9]+)\s?(%|[$€£]|°[CF]?|[mck]?[mg]|m?[ls]|lbs?)?")
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]*|,[0-9]{1,2})?([eE][-+][0-9]{2})?")
_MAX_NUMBER_LENGTH = 40
_DATE_OR_TIME = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}([ T].*)?|[0-9]{1,2}:[0-9]{2}:[0-9]{2}")

_HEADING_PATTERNS = {
    "id": r"|#|n[or°º]\.?|num(ber)?|serial|idx|index|key|ref|row( ?(no|number))?|unnamed: 0|(.* )?id|id .*",
    "name": r"(.* )?(names?|nom|nombre|nome|naam)|hypothes[ie]s|concept",
    "entity": "species|taxon|taxa|animal|pet|plant|bird|variety|cultivar|accession|strain|sample|specimen|"
    "individual|object|item|character|person|who|patient|subject|disease|fault",
    # The rows' names in one table, and a trait in another.
    "category": "case|product|model|language|country|city|title|code|label|word|genus|breed|tree|fruit",
    "trait": "(.* )?(colou?r|size|shape|type|kind|class|group|habit(at)?|diet|texture|pattern|margin|"
    "arrangement|venation|apex|surface|odou?r|taste|sex)",
    "remark": "(note|remark|comment|description)s?",
    "measurement": r"(.* )?(length|width|height|depth|diameter|weight|mass)( .*)?|.* \(?([mck]m|[mk]g|ml)\)?",
    "marker_metadata": "#?chr(om(osome)?)?|pos(ition)?|bp|cm|alleles|strand|alt",
}
_HEADING = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _HEADING_PATTERNS.items()))
#: The kinds of heading above a column of row names.
NAME_KINDS = ("name", "entity", "category")
_TRAIT_WORD = (
    "red|orange|yellow|green|blue|purple|violet|pink|brown|black|white|gr[ae]y|cream|blonde?|dark|pale|"
    "tiny|small|medium|large|big|huge|short|long|tall|narrow|wide|broad|thin|thick|light|heavy|"
    "low|moderate|high|absent|present|rare|common|few|many|mild|severe|weak|strong|slow|fast|young|old|"
    "round|oval|ovate|square|flat|linear|conical|convex|concave|straight|curved|pointed|blunt|lobed|toothed|"
    "smooth|rough|hairy|scaly|ridged|glossy|dull|soft|hard|plain|spotted|striped|sweet|sour|bitter|"
    "hot|warm|cool|cold|wet|dry|male|female|north|south|east|west|good|fair|poor|bad|ja|nein|oui|non"
)
_TRAIT_VALUE = re.compile(rf"(?:(?:{_TRAIT_WORD})\b(?:,? or |[, -]+)?)+", re.I)


def classify_heading(heading: str) -> str | None:
    """Return what a heading states about its column, as a key of `_HEADING_PATTERNS`, or None.

    >>> [classify_heading(heading) for heading in ["sampleID", "Latin name", "species", "length_mm", "fur"]]
    ['id', 'name', 'entity', 'measurement', None]
    """
    match = _HEADING.fullmatch(re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", heading).strip().casefold())
    return match.lastgroup if match else None


def normalize_number(text: str) -> str:
    """Return one notation for each integer. Leading zeros stay, since 01 and 1 may be different codes.

    >>> [normalize_number(text) for text in ["1.0", "+2", "−1", "01", "red"]]
    ['1', '2', '-1', '01', 'red']
    """
    normalized = normalize("NFKC", text).replace("−", "-")
    if _DECIMAL.fullmatch(normalized) and (value := Decimal(normalized.replace(",", "."))) == int(value):
        return str(int(value))
    return normalized if normalized in ("+", "-") else text


def parse_number(text: str) -> float | None:
    """Return the approximate number in a cell, which may have a unit, a decimal comma or digit groups."""
    if len(text) > _MAX_NUMBER_LENGTH:
        return None
    quantity = _QUANTITY.fullmatch(text)
    digits = quantity[1] if quantity else text.lower()
    if not _NUMBER.fullmatch(digits):
        return None
    return float(re.sub(r"[' ]|[.,](?=.*[.,])", "", digits).replace(",", ".").replace("−", "-"))


def find_true_texts(texts: Iterable[str]) -> set[str] | None:
    """Return those of a column's ``texts`` that mean yes, or None if it is not a yes/no column.

    >>> find_true_texts(["Yes", "n"]), find_true_texts(["X", "Y"])
    ({'Yes'}, None)
    """
    families = _YES_NO_FAMILIES
    word_by_text = {}
    for text in texts:
        word = normalize_number(text).casefold()
        word_by_text[text] = word
        families = [(yes, no) for yes, no in families if word in yes or word in no]
        if not families:
            return None
    return {text for text, word in word_by_text.items() if word in families[0][0]}


def is_boolean(texts: Iterable[str]) -> bool:
    return find_true_texts(texts) is not None


def parse_label(value: object, labels: Sequence[str]) -> int | None:
    """Return the code of ``value`` among a column's ``labels``, in any notation that `load` accepts.

    >>> [parse_label(value, ("no", "yes")) for value in (True, 0, " Y ", "x", -1, "maybe")]
    [1, 0, 1, 1, 0, None]
    >>> parse_label(2.0, ("0", "2")), parse_label("RED", ("blue", "red")), parse_label("aA", ("AA", "aa"))
    (1, 1, None)
    """
    text = normalize_text(format_value(value))
    if text in labels:
        return labels.index(text)
    if tuple(labels[:2]) == YES_NO and text in CHECK_MARKS:
        return 1
    if tuple(labels[:2]) == YES_NO and (true_texts := find_true_texts([text])) is not None:
        return int(text in true_texts)
    for normalize_label in (normalize_number, str.casefold):
        key = normalize_label(text)
        codes = [code for code, label in enumerate(labels) if normalize_label(label) == key]
        if len(codes) == 1:
            return codes[0]
    return labels.index(str(int(value))) if isinstance(value, bool) and str(int(value)) in labels else None


def is_number_or_boolean(text: str) -> bool:
    """Return whether ``text`` is a number, a check mark or a boolean, and so unlikely to be a name."""
    return text in CHECK_MARKS or parse_number(text) is not None or is_boolean([text])


def is_trait_value(text: str) -> bool:
    """Return whether ``text`` consists of common adjectives, as "dark red" and "white or pink" do."""
    return bool(_TRAIT_VALUE.fullmatch(text))


def is_allele_pair(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]+[/|][0-9]+|[ACGT][/|]?[ACGT]", text))


def is_name_list(texts: list[str]) -> bool:
    return all(texts) and 2 * len(set(texts)) > len(texts) and not is_boolean(texts)


def mask_digits(text: str) -> str:
    """Replace each run of digits by 0, so that S1 and S20 compare equal."""
    return re.sub("[0-9]+", "0", text)


def is_series(texts: Sequence[str]) -> bool:
    """Return whether three or more texts run like a, b, c or q1, q2, q3."""
    if len(texts) < 3 or not (first := re.fullmatch(r"(\D+)([01])|[aA]", texts[0])):
        return False
    if first[1]:
        return all(text == f"{first[1]}{number}" for number, text in enumerate(texts, int(first[2])))
    return all(text == chr(code) for code, text in enumerate(texts, ord(texts[0])))


def is_date_or_time(text: str) -> bool:
    return bool(_DATE_OR_TIME.fullmatch(text))


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith(COMMENT_PREFIXES)
