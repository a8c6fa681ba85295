"""NEXUS and TNT matrices."""

import pytest

import teachdim as td


def make_nexus(commands, rows, dimensions="ntax=3 nchar=2"):
    return f"#NEXUS\nbegin data;\ndimensions {dimensions};\n{commands}\nmatrix\n{rows}\n;\nend;\n"


def get_rows(hypotheses):
    return {name: list(hypotheses[name].values()) for name in hypotheses}


ROWS = "ant 02\nbee 23\nfly 30"
TAXA = "#NEXUS begin taxa; taxlabels ant bee fly; end;"


@pytest.mark.parametrize(
    "text",
    [
        make_nexus('format symbols="0~3";', ROWS),
        make_nexus("", "ant [it's; [nested]] 0\n 2 'bee' 2 3 fly (3){0}"),
        make_nexus("format interleave=yes;", "ant 0\nbee 2\nfly 3\n\nBee 3\nant 2\nfly 0"),
        make_nexus('format interleave=no equate="z=3";', ROWS.replace("3", "z")),
        make_nexus("eliminate 1 3-.\\2;", "ant 10121\nbee 02130\nfly 03000", "ntax=3 nchar=5"),
        make_nexus("", ROWS) + "begin notes; text taxon=1 text='the ant's nest'; text text='it's'; end;",
        make_nexus("title the_ant's_data;", ROWS + " [the fly's row]"),
        make_nexus("format nolabels;", "02\n23\n30", "nchar=2").replace("#NEXUS", TAXA),
        make_nexus("format transpose;", "leg 023\neye 230", "nchar=2").replace("#NEXUS", TAXA),
        "xread\n'three; insects'\n2 3\nant 02\nbee 2[3]\nfly 30\n;\nproc /;\n",
        "nsta 32;\nxread\n'one; two'\n2 3\n\n&[num]\nant 02 bee 2\n3\nfly 30\n; ;",
        "xread 2 3\n&\nant 0\nbee 2\nfly 3\n& [numeric]\nfly 0\nant 2\nbee 3\n;",
        "mxram 100;\nnstates 8;\nxread 2 3\n" + ROWS + ";",
    ],
)
def test_equivalent_matrices(read, text):
    assert get_rows(read(text)) == {"ant": ["0", "2"], "bee": ["2", "3"], "fly": ["3", "0"]}


def test_eliminated_characters_keep_their_numbers(read):
    assert read(make_nexus("eliminate 1;", ROWS)).instances == ("x2",)


def test_matrices_are_joined_by_taxon(read):
    second = make_nexus("format datatype=dna;", "Sea_fly T\nant C\nwasp G", "ntax=3 nchar=1")
    rows = get_rows(read(make_nexus("", ROWS.replace("fly", "'sea fly'")) + second.removeprefix("#NEXUS")))
    assert rows == {
        "ant": ["0", "2", "C"],
        "bee": ["2", "3", None],
        "sea fly": ["3", "0", "T"],
        "wasp": [None, None, "G"],
    }


def test_labels_in_a_later_block(read):
    labels = "begin characters; charlabels leg 'eye''s size'; statelabels 1 short _ long; end;"
    assert read(make_nexus("", ROWS) + labels)["bee"] == {"leg": "long", "eye's size": "3"}


def test_tokens(read):
    commands = "format tokens; charstatelabels 1 leg / short 'very long', 2 eye / red black;"
    taxa = read(make_nexus(commands, "ant short RED\nbee very_long (red black)\nfly ? black"))
    assert get_rows(taxa) == {
        "ant": ["short", "red"],
        "bee": ["very long", "black or red"],
        "fly": [None, "black"],
    }


def test_mixed_data_types(read):
    commands = "format datatype=mixed(Standard:1,Protein:2-3) matchchar=.;"
    taxa = read(make_nexus(commands, "ant 0Y*\nbee 1NX\nfly 1.b", "ntax=3 nchar=3"))
    assert get_rows(taxa) == {
        "ant": ["no", "Y", "*"],
        "bee": ["yes", "N", None],
        "fly": ["yes", "Y", "D or N"],
    }


@pytest.mark.parametrize(
    "text",
    [
        make_nexus("", "ant (01)0\nbee {1,2}1\nfly 30"),
        "xread 2 3 ant [01]0 bee [12]1 fly 30;",
    ],
)
def test_polymorphic_cells_are_sets(read, text):
    taxa = read(text)
    assert td.teaching_set(taxa, "fly").upper == 1  # impossible if the ant's cell were unknown
    assert taxa.labels.find_differences(0, [1, 2]).tolist() == [[False, True], [True, False]]


def test_case_matters_only_if_declared(read):
    rows = "ant aa\nbee aA\nfly bb"
    assert len(read(make_nexus('format symbols="ab";', rows))) == 2
    assert len(read(make_nexus('format respectcase symbols="abA";', rows))) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_nexus('format symbols="012";', ROWS), "'bee' on line 7 has '3' for character 2"),
        (make_nexus("", ROWS.replace("23", "231")), "'bee' on line 7 has 3 cells"),
        (make_nexus("", ROWS.replace("23", "2(")), "'bee' on line 7"),
        (make_nexus("format datatype=continuous;", ROWS), "CONTINUOUS"),
        (make_nexus("format statesformat=frequency;", ROWS), "STATESFORMAT"),
        (make_nexus("eliminate 3;", ROWS), "not a set of characters"),
        (make_nexus("[", ROWS), "Line 4 has a comment"),
        (make_nexus("", ROWS).removesuffix(";\nend;\n"), "semicolon"),
        ("#NEXUS begin trees; tree t = (a,b); end;", "no DATA"),
        ("xread 3 1\n&[num]\nant 0\n&[dna]\nant A\n;", "declares 3 characters and 1 taxa"),
        ("xread 3 2\n&[num]\nant 0\nbee 01\n&[dna]\nant AC\n;", "'bee' on line 4 has 2 cells"),
        ("xread 1 2\n&[cont]\nant 0.5\nbee 1.5\n;", "TNT"),
    ],
)
def test_invalid_matrix_is_refused(read, text, message):
    with pytest.raises(td.InputError, match=message):
        read(text)


def test_tnt_blocks_and_character_names(read):
    text = "xread 3 3\n&[num]\nant 0\nbee 1\nfly [01]\n&[dna]\nant NT\nfly R[A C]\n;"
    taxa = read(text + "cnames\n{0 wings absent present;\n{ 2 third;\n;\nproc/;")
    assert taxa.instances == ("wings", "x2", "third")
    assert get_rows(taxa) == {
        "ant": ["absent", None, "T"],
        "bee": ["present", None, None],
        "fly": ["absent or present", "A or G", "A or C"],
    }


def test_state_labels_in_double_quotes(read):
    assert read(make_nexus('statelabels 1 "very short" _ "long";', ROWS))["ant"]["x1"] == "very short"


def test_numbered_character_labels(read):
    assert read(make_nexus("charlabels 2 eye, 1 'hind leg';", ROWS)).instances == ("hind leg", "eye")
