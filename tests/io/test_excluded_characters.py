"""Characters that a NEXUS or TNT file excludes."""

import io

import pytest

import teachdim as td

MATRIX = """begin characters; title {}; dimensions ntax=2 nchar=4; charlabels {};
matrix A 0000 B 1111; end;"""
NEXUS = "#NEXUS " + MATRIX.format("first", "a b c d")
TNT = "xread 4 2\nA 0000\nB 1111\n;\ncnames {0 a; {1 b; {2 c; {3 d;;\n"


def load_columns(text, **options):
    return "".join(td.load(io.StringIO(text), **options).instances)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("exset * bad = 1 3-.;", "b"),
        ("EXSET *bad=2; EXSET optional = 1;", "acd"),
        ("exset * old = 1; exset * new = 2;", "acd"),
        ("exset optional = 1;", "abcd"),
        ("exset * UNTITLED = ;", "abcd"),
        ("exset * bad (VECTOR) = 01 10;", "ad"),
        ("charset ends = 1 4; charset odd = nonsense; exset * 'not used' = ends b;", "c"),
    ],
)
def test_default_exset_applies(commands, expected):
    assert load_columns(f"{NEXUS} begin assumptions; {commands} end;") == expected


def test_exset_applies_to_the_matrix_that_it_names():
    text = NEXUS + MATRIX.format("second", "e f g h") + "begin assumptions; {} end;"
    assert load_columns(text.format("exset * bad (characters = first) = 1;")) == "bcdefgh"
    assert load_columns(text.format("link characters = first; exset * bad = 2;")) == "acdefgh"
    assert load_columns(text.format("exset * bad = 1;")) == "abcdfgh"


def test_exset_with_an_unknown_member_is_refused():
    with pytest.raises(td.InputError, match="'missing' is not a set of characters"):
        load_columns(f"{NEXUS} begin assumptions; exset * bad = missing; end;")


def test_keep_includes_an_excluded_character():
    assert load_columns(f"{NEXUS} begin assumptions; exset * bad = 1-3; end;", keep="b") == "bd"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("ccode ] 0 2;", "bd"),
        ("cc ] .; cc [ 1.2;", "bc"),
        ("ccode +[/1 0 -]/3 1 * + 2;", "acd"),
        ("ccode + 0.3;", "abcd"),
    ],
)
def test_ccode_deactivates_characters(commands, expected):
    assert load_columns(TNT + commands) == expected
