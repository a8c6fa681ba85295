"""The rules for headers, names and labels. In the tables here, a slash ends a line."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import teachdim as td

PETS = "pet,fur,eggs,legs\ncat,1,0,4\nhen,0,1,2\nrené,0,0,2\nsea snake,0,1,0\n"
ROWS = [line.split(",") for line in PETS.splitlines()]


def join_lines(text):
    return text.replace("/", "\n") + "\n"


def get_content(hypotheses):
    return hypotheses.names, hypotheses.instances, hypotheses.values, hypotheses.labels.codes.tolist()


def rewrite_rows(change, separator=","):
    return "".join(separator.join(change(number, row)) + "\n" for number, row in enumerate(ROWS))


def test_a_clean_table(read):
    pets = read(PETS)
    assert pets.names == ("cat", "hen", "rené", "sea snake")
    assert pets["hen"] == {"fur": "no", "eggs": "yes", "legs": "2"}
    assert pets.provenance == (
        "Read table.csv: 4 rows × 3 columns; rows named by the column 'pet'; "
        "0 equal rows merged; 0 unknown cells."
    )


ORDINARY = {
    **{encoding: PETS.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "cp1252"]},
    "crlf": PETS.replace("\n", "\r\n"),
    "cr": PETS.replace("\n", "\r"),
    "no last line end": PETS.strip(),
    **{repr(separator): PETS.replace(",", separator) for separator in [";", "\t", "|", " , ", ",\t", "; "]},
    "spaces": PETS.replace("sea snake", '"sea snake"').replace(",", "   "),
    "quoted": rewrite_rows(lambda _, row: [f'"{cell}"' for cell in row]),
    "blank rows": "\n" + PETS.replace("\n", "\n\n,,,\n"),
    "trailing separators": PETS.replace("\n", ",\n"),
    "trailing separators below the header": rewrite_rows(lambda number, row: row + [""] * (number > 0)),
    "trailing separator on one row": rewrite_rows(lambda number, row: row + [""] * (number == 2)),
    "empty first column": rewrite_rows(lambda _, row: ["", *row]),
    "empty middle column": rewrite_rows(lambda _, row: [*row[:2], "", *row[2:]]),
    "title": "My pets\n" + PETS,
    "titles with commas": "Pets, 2024\nby Ann, Bo, Cy, Di, and Ed\n\n" + PETS,
    "padded titles": "My pets,,,\nExported:,2024-01-02,,\n,,,\n" + PETS,
    "title as wide as the table": "All of my pets\n"
    + PETS.replace("sea snake", '"sea snake"').replace(",", " "),
    "group headings": ",coat,body,\n" + PETS,
    "separator hint": "sep=;\n" + PETS.replace(",", ";"),
    "comments": "# pets\n" + PETS.replace("hen", "# birds\nhen"),
    "footnote": PETS + "\nSource: a survey, by post\n",
    "padded footnote": PETS + ",,,\nCounted in the spring,,,\n",
    "repeated header": PETS.replace("hen", "pet,fur,eggs,legs\nhen"),
    "names last": rewrite_rows(lambda _, row: row[1:] + row[:1]),
    "names in the middle": rewrite_rows(lambda _, row: [row[1], row[0], *row[2:]]),
    "no heading for names": PETS.removeprefix("pet"),
    "R's header": PETS.removeprefix("pet,"),
    "row numbers": rewrite_rows(lambda number, row: [str(number or "No."), *row]),
    "pandas index": rewrite_rows(lambda number, row: [str(number - 1) if number else "", *row]),
    "ids last": rewrite_rows(lambda number, row: [*row, str(number * 37 or "pet_id")]),
    "totals row": PETS + "Total,1,2,8\n",
    "totals row first": PETS.replace("cat", "TOTAL,1,2,8\ncat"),
    "nameless totals row": PETS + ",1,2,8\n",
    "means row": PETS + "Mean,0.25,0.5,2\n",
    "totals column": rewrite_rows(lambda n, row: [*row, str(sum(map(int, row[1:]))) if n else "Total"]),
    "exponents": re.sub("([0-9])", r"\1.000E+00", PETS),
    "remarks": rewrite_rows(lambda number, row: [*row, ["Notes", "", "lays daily", "", ""][number]]),
    "markdown": re.sub(
        "(?m)^(.+)$", r"|\1|", PETS.replace("cat", "---,---,:-:,---\ncat").replace(",", " | ")
    ),
    "short rules": PETS.replace("cat", "-,-,-,-\ncat").replace("hen", ",--,--,--\nhen"),
    "floats": re.sub("([0-9])", r"\1.0", PETS),
    "decimal commas": re.sub("([0-9])", r"\1,00", PETS.replace(",", ";")),
    "decomposed accent": PETS.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("variant", ORDINARY)
def test_ordinary_files_read_like_clean_ones(read, variant):
    assert get_content(read(ORDINARY[variant])) == get_content(read(PETS))


@pytest.mark.parametrize(
    "pair", ["1 0", "1.0 0.0", "1 -1", "+1 -1", "True FALSE", "t F", "YES no", "y N", "+ -"]
)
@pytest.mark.parametrize("top", ["", "name,a,b/"])
def test_boolean_notations(read, pair, top):
    table = read(join_lines(top + "cat,{0},{0}/hen,{1},{0}/eel,{1},{1}".format(*pair.split())))
    assert table.labels.codes.tolist() == [[1, 1], [0, 1], [0, 0]]
    assert set(table.values) == {("no", "yes")}


@pytest.mark.parametrize("texts", ["X Y", "n t", "0 1 N", "01 1", "-2 -1 0", "maybe no yes", "2 10"])
def test_categories_are_never_merged(read, texts):
    rows = [f"r{row},{text}" for row, text in enumerate(texts.split() * 3)]
    assert read(join_lines("/".join(["name,a", *rows]))).values == (tuple(texts.split()),)


@pytest.mark.parametrize(
    ("table", "names", "instances"),
    [
        ("1,0/0,1", "h1 h2", "x1 x2"),
        ("1,0,1", "h1", "x1 x2 x3"),
        ("0/1", "h1 h2", "x1"),
        ("a/0/1", "h1 h2", "a"),
        ("a,b/1,0", "h1", "a b"),
        ("a,b/0,1/1,0", "h1 h2", "a b"),
        ("x,y,z/0,1,1/1,0,1", "h1 h2", "x y z"),
        ("a,b,c,d,e,f/t,f,t,f,t,f/f,f,t,t,f,t", "h1 h2", "a b c d e f"),
        ("name,x,y/cat,x,/hen,,x", "cat hen", "x y"),
        ("name,y,n/cat,y,n/hen,n,y", "cat hen", "y n"),
        ("cat,1,0", "cat", "x2 x3"),
        ("name,a/cat,1", "cat", "a"),
        ("cat,1,0/hen,0,1", "cat hen", "x2 x3"),
        ("cat,4,1/hen,2,0/eel,0,0", "cat hen eel", "x2 x3"),
        ("cat,?,1/hen,1,0/eel,0,0", "cat hen eel", "x2 x3"),
        ("cat,x,,x/hen,,x,/eel,,,", "cat hen eel", "x2 x3 x4"),
        ("eel,,,/cat,x,,x/hen,,x,", "eel cat hen", "x2 x3 x4"),
        ("h1,1,0/h2,0,1/h3,1,1", "h1 h2 h3", "x2 x3"),
        ("a,1,0/b,0,1/x,1,1/y,0,0", "a b x y", "x2 x3"),
        ("Pets/cat,1,0/hen,0,1", "cat hen", "x2 x3"),
        ("Pets,,/cat,1,0/hen,0,1", "cat hen", "x2 x3"),
        ("Pets,/name,a/cat,1/hen,0", "cat hen", "a"),
        (",a/cat,1/hen,0", "cat hen", "a"),
        (",0,1/0,1,0/1,0,1", "0 1", "0 1"),
        ("1,2,3,4/0,1,1,0/1,0,0,1", "h1 h2", "1 2 3 4"),
        ("animal,1,2/cat,0,1/hen,1,0", "cat hen", "1 2"),
        ("land,2019,2021/Peru,0,1/Chad,1,0", "Peru Chad", "2019 2021"),
        ("0,1,2/1,2,0/2,0,1", "h1 h2 h3", "x1 x2 x3"),
        ("a,b/0,1/1,2/2,0", "h1 h2 h3", "a b"),
        ("legs,fur/4,1/2,0/0,0", "h1 h2 h3", "legs fur"),
        ("id,a/1,1/2,0", "1 2", "a"),
        ("#,a,b/1,1,0/2,0,1", "1 2", "a b"),
        ("# a,b/1,0/0,1", "h1 h2", "a b"),
        ("id,a,b/1007,1,0/1002,0,1/1930,1,1", "1007 1002 1930", "a b"),
        ("who,a,b/frog,1,0/frog,0,1/cat,1,1/hen,0,0", "frog frog#2 cat hen", "a b"),
        ("name,a,b/frog,1,0/frog,0,1", "frog frog#2", "a b"),
        ("name,a,a/cat,1,0/,0,1/NA,1,1", "cat h2 NA", "a a#2"),
        ("ref,who,a/P1,cat,1/P2,hen,0/P3,eel,1/P4,ant,0/P5,bee,1", "cat hen", "a"),
        ("colour,size/red,big/green,small/blue,big", "h1 h2 h3", "colour size"),
        ("id,colour/1,red/2,green/3,blue", "1 2 3", "colour"),
        ("a,b,c,d/c,c,b,a/b,a,c,b", "h1 h2", "a b c d"),
        ("r1,red,red", "r1", "x2 x3"),
        ("a/red/green/blue/red", "h1 h2 h3", "a"),
        ("h,p,q/A,G,C/B,G,A/C,T,A", "A B C", "p q"),
        ("0,4,4/1,2,3/4,1,1/3,0,2/3,2,0", "h1 h2 h3 h4 h5", "x1 x2 x3"),
        (",x1,x2/p,1,0/q,0,1", "p q", "x1 x2"),
        ("Traits, 2024/name,a/cat,1/hen,0", "cat hen", "a"),
        ("name,size,legs/cat,average,4/hen,small,2", "cat hen", "size legs"),
        ("name,a,b/cat,1,0/hen,1,1/% yes,100%,50%", "cat hen", "a b"),
        ("name,a,b/1,1,0/2,0,1", "1 2", "a b"),
        ("colour,size/red,big/red,small/blue,big", "h1 h2 h3", "colour size"),
        ("colour,fur/red,1/red,0/blue,1", "h1 h2 h3", "colour fur"),
        ("red,big,round/blue,big,flat/red,small,flat", "h1 h2 h3", "x1 x2 x3"),
        (
            "fruit,colour,size/plum,red,small/lime,green,small/melon,green,big",
            "plum lime melon",
            "colour size",
        ),
        ("plum,red,small/lime,green,small/melon,green,big", "plum lime melon", "x2 x3"),
        ("colour,name/red,plum/green,lime", "plum lime", "colour"),
        ("name,colour/plum,red/lime,green/fig,blue", "plum lime fig", "colour"),
        ("A,C,G/C,C,T/G,A,T/T,A,G", "h1 h2 h3 h4", "x1 x2 x3"),
        ("p,q,r/A,C,G/C,C,T/G,A,T/T,A,G", "h1 h2 h3 h4", "p q r"),
        ("name,latin name,a/cat,Felis,1/hen,Gallus,0", "cat hen", "a"),
        ("name,has_name,a/cat,1,1/hen,0,0", "cat hen", "has_name a"),
        ("name,a,b/Total,1,0/Trix,0,1/Kix,1,1", "Total Trix Kix", "a b"),
        ("name,a,b/none,0,0/left,1,0/right,0,1/all,1,1", "none left right all", "a b"),
        ("name,a,b,c/p,1,0,1/q,1,1,0/r,2,1,1", "p q r", "a b c"),
        ("name,a,b,c/p,1,0,1/q,1,1,0/r,0,1,1/Yhteensä,2,2,2", "p q r Yhteensä", "a b c"),
        ("name,a,b/p,x,/q,x,x/Total,2,1", "p q", "a b"),
        ("name,x1,x2,x3/p,a,b,c/q,d,e,f", "p q", "x1 x2 x3"),
        ("who,a,b/Ann,?,1/Bo,1,0/Cy,0,0/* guessed", "Ann Bo Cy", "a b"),
        ("name,a,b/p,1,0/q,0,1/Total,=SUM(B2:B3),=SUM(C2:C3)", "p q", "a b"),
        ("name,dose/p,0.5/q,1.5/r,1", "p q r", "dose"),
        ("p,X,/q,x,x/r,,x", "p q r", "x2 x3"),
        ("a,name/1,17/0,4", "17 4", "a"),
        ("name,a,notes/p,1,1/q,0,0/r,1,0", "p q r", "a notes"),
        ("name,a,notes/p,1,/q,0,", "p q", "a"),
        ("name,a,key/p,1,1/q,0,0", "p q", "a key"),
        ("name,legs/p,2/q,3/r,4/s,5/t,6", "p q r s t", "legs"),
        ("a,b/s1,s2/s2,s3/s4,s5/s3,s1/s5,s4", "h1 h2 h3 h4 h5", "a b"),
        ("Pets,of,my,own,home/a,b/red,big/red,small/blue,big", "h1 h2 h3", "a b"),
        ("name,a,b/p,1,0/q,0,1/# the end,,", "p q", "a b"),
        ("name a b/p 1 0/q 0 1//Seen by me in May", "p q", "a b"),
        ("eel,,/cat,1,0/hen,,1/ant,1,", "eel cat hen ant", "x2 x3"),
        ("a,b,name/1,0,p/1,1,q/2,1,Total", "p q", "a b"),
        ("name,size,legs/cat,average,4/hen,average,2/eel,small,0", "cat hen eel", "size legs"),
        ("name,eclipse,hours/p,total,4/q,partial,2/r,partial,3", "p q r", "eclipse hours"),
        ("#,who,size/1,Flo,big/2,Bo,small", "Flo Bo", "size"),
        ("a,b/1,A/0,T/1,G/0,C/1,C", "h1 h2 h3 h4 h5", "a b"),
        ("plum,red,big/lime,green,small/kiwi,brown,small", "plum lime kiwi", "x2 x3"),
        ("p,AG,CC/q,AA,CT/r,GG,TT", "p q r", "x2 x3"),
        ("Tier,Fell,Eier/Katze,1,0/Huhn,0,1/Aal,0,0", "Katze Huhn Aal", "Fell Eier"),
        ("Wood,Bark,Sap/ash,flaky,milky/elm,corky,clear/oak,flaky,clear", "ash elm oak", "Bark Sap"),
        (
            "wine,country,dry/rioja,Spain,1/asti,Italy,0/cava,Spain,0/port,Portugal,0",
            "rioja asti cava port",
            "country dry",
        ),
        ("tag,species,a/Bo,cat,1/Cy,hen,0/Di,cat,0/Ed,eel,1", "Bo Cy Di Ed", "species a"),
        ("country,dry/Spain,1/Italy,0/Spain,0", "h1 h2 h3", "country dry"),
        ("name,number,key/p,2,C/q,8,F/r,6,D", "p q r", "number key"),
        ("wood,sap,a/ash,milky,1/elm,clear,0/oak,sticky,1", "ash elm oak", "sap a"),
        ("+,-/-,-/+,+", "h1 h2 h3", "x1 x2"),
        ("name,a,b/p,+,-/q,-,-/-,-,-/r,+,+", "p q r", "a b"),
        ("My table/a/1/3/0/3/3/1/1/0/2/2", "h1 h2 h3 h9", "a"),
    ],
)
def test_headers_and_names(read, table, names, instances):
    hypotheses = read(join_lines(table))
    assert (" ".join(hypotheses.names), " ".join(hypotheses.instances)) == (names, instances)


@given(st.data())
def test_any_yes_no_table_is_read_as_written(tmp_path_factory, data):
    draw = data.draw
    width = draw(st.integers(1, 4))
    rows = draw(st.lists(st.tuples(*[st.integers(0, 1)] * width), min_size=1, max_size=6))
    words = draw(st.sampled_from(["0 1", "no yes", "F T", "- +", "-1 1"])).split()
    table = [[words[cell] for cell in row] for row in rows]
    header = draw(st.booleans())
    if header:
        table.insert(0, ["fur", "eggs", "tail", "wings"][:width])
    if draw(st.booleans()):
        name_index = draw(st.integers(0, width)) if header else 0
        for row, name in zip(
            table, ["animal"] * header + ["cat", "hen", "eel", "ant", "bee", "cow"], strict=False
        ):
            row.insert(name_index, name)
    separator = draw(st.sampled_from(",;\t "))
    path = tmp_path_factory.getbasetemp() / "drawn.csv"
    path.write_text("".join(separator.join(row) + "\n" for row in table))
    assert list(map(tuple, td.load(path).labels.codes.tolist())) == list(dict.fromkeys(rows))


@pytest.mark.parametrize(
    ("table", "message", "options"),
    [
        ("name,kg,a/cat,4.2,1/hen,2.5,0/eel,0.7,0", "'kg'.*ignore=", {"ignore": "kg"}),
        ("name,kg,a/cat,42,1/hen,25,0/eel,170,0", "'kg'.*keep", {"keep": "kg"}),
        ("kg,a/42,1/25,0/170,0/33,1/61,1", "'kg'.*ignore=", {"names": "kg"}),
        ("name,born,a/p,2001-02-03,1/q,1999-12-01,0/r,2010-07-07,0", "'born'.*ignore=", {"ignore": "born"}),
        (
            "name,age/" + "/".join(f"p{n},{18 + n % 40}" for n in range(99)),
            "'age'.*ignore=",
            {"keep": "age"},
        ),
        (
            "name,motto/" + "/".join(f"p{c},so {c}" for c in "abcdefghi"),
            "'motto'.*free text",
            {"keep": "motto"},
        ),
        ("name,a,b,c/p,0,1,2/q,2,-1,0/r,1,0,1/s,0,2,2", r"unknown=\['-1'\]", {"unknown": [-1]}),
        ("name,a,b,c/p,0,1,2/q,2,-1,0/r,1,0,1/s,0,2,2", r"value=\['-1'\]", {"value": -1}),
        ("name,a,b,c/p,0,1,1/q,1,.,0/r,1,0,1/s,0,1,0", r"unknown=\['\.'\]", {"unknown": "."}),
        ("1 2/2 3/3 4", "graph=True", {"graph": True}),
        ("0 1/0 2/1 2", "graph=False", {"graph": False}),
        ("ann,bo/bo,cy/cy,di", "graph=True", {"graph": True}),
        ("source,target/1,2/2,3", "graph=True", {"graph": True}),
        ("# a graph/# FromNodeId\tToNodeId/1\t2/2\t3", "graph=True", {"graph": True}),
        ("10 11/11 100/100 101/2 10", "graph=True", {"graph": True}),
        ("cat,maybe,yes/hen,no,yes/eel,yes,no", "header=False", {"header": False}),
        ("0,1,2/1,0,1/0,0,1", "header=True", {"header": True}),
        ("name,a,b/unit,cm,kg/p,1,0/q,0,1/r,1,1", "second header", {"header": True}),
        ("name,n/" + "/".join(f"p{n},{n * 7 % 23}" for n in range(12)), "'n'.*ignore=", {"keep": "n"}),
        ("name,a/" + "/".join(f"p{n},{n % 3 if n % 10 else -9}" for n in range(40)), "-9", {"unknown": -9}),
        ("1,1,0/2,0,1/3,1,1", "'x1'.*ids", {"names": "x1"}),
        ("101,1,0/102,0,1/103,1,1", "'x1'.*names", {"names": "x1"}),
        ("907,1,0/412,0,1/733,1,1/150,0,0/208,1,0", "'x1'.*names", {"names": "x1"}),
        ("1,cat,4/2,hen,2/3,eel,0", "'x2'.*names", {"names": "x2", "ignore": "x1"}),
        ("a,b,c/low,red,h1/low,blue,h2/high,red,h3", "'c'.*names", {"keep": "c"}),
        ("q,a/3,1/1,0/5,1/2,0/4,0/7,1/6,0/8,1", "'q'.*ids", {"names": "q"}),
        ("name,a/p,red/q,red./r,blue", "one value", {"value": "red."}),
        ("name,a/p,A/q,a/r,A", "one value", {"value": ["A", "a"]}),
        ("name/cat/hen", "no columns", {"names": "none"}),
        ("cat,furry,land/hen,downy,air/eel,slimy,water", "header=False", {"header": False, "names": "x1"}),
        (
            "ash,flaky,milky/elm,corky,clear/oak,papery,clear",
            "header=False",
            {"header": False, "names": "x1"},
        ),
        ("gene,7,3,9/p,0,1,1/q,1,0,1/r,1,1,0/s,0,0,1/u,1,0,0", "header=True", {"header": True}),
        ("tint,fur/red,1/green,0/blue,1", "names='tint' or names='none'", {"names": "none"}),
        ("petals,a/white or pink,1/red,0/dark blue,1", "names='none'", {"names": "none"}),
        ("Bark,Sap/flaky,milky/corky,clear/papery,sticky", "names='none'", {"names": "none"}),
        ("red,1,0/green,0,1/blue,1,1", "names='x1'", {"names": "x1"}),
    ],
)
def test_an_ambiguous_file_names_the_resolving_option(read, table, message, options):
    with pytest.raises(td.InputError, match=message):
        read(join_lines(table))
    assert len(read(join_lines(table), **options)) >= 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "empty"),
        (" /,,/", "empty"),
        ("name,a,b", "no rows"),
        ("name,a,b/cat,1,0/hen,1/eel,0,0", "Line 3"),
        ("name,a,b/cat,1,0/hen,1,0/eel", "Line 4"),
        ("name,a,b//cat,1,0/hen,1,0,1/eel,0,0", "Line 4"),
        ("name,a/cat,1,0/hen,0,1", "Line 1"),
        ("name,a,b,c/cat,1,0/hen,0,1", "Line 1"),
        ("a,b/1,0,1/0,1,1/1,1,1", "Line 1"),
        ("1,0/1,0,1/0,1,1", "Line 1"),
        ("cat,1/hen,0,1,1/eel,1,1,0", "Line 1"),
        ("sea cow,1,0/red fox,1/wild cat,0,1", "Line 2"),
        ("name a b/cat 1 0/hen 0 1/sea snake 0 0", "Line 4"),
        ('name,a/cat,"1/hen,0', "Line 2.*quote"),
        ("(0,1,1)/(1,0,1)", "brackets"),
        ("{1, 2},/{2, 3}", "brackets"),
        ("a,b/\0\1\2", "Line 2.*binary"),
        ('{"a": [1, 0],/"b": [0, 1]}', "JSON"),
    ],
)
def test_a_broken_file_is_refused(read, table, message):
    with pytest.raises(td.InputError, match=message):
        read(join_lines(table))


@pytest.mark.parametrize(
    ("table", "note"),
    [
        ("name,a,b,c/p,yes,1,0/q,no,1,1/r,yse,0,1", "took 'yse'"),
        ("name,a,b/p,1,/q,,1", "an empty cell no.*0 unknown cells"),
        ("Pets/id,name,a/1,p,1/2,q,0", "skipped 1 line above.*left out 'id'"),
    ],
)
def test_irregular_cells_are_noted(read, table, note):
    assert re.search(note, read(join_lines(table)).provenance)


def test_many_codes_are_not_measurements(read):
    assert len(read("name,code\n" + "".join(f"p{n},{n % 15}\n" for n in range(45))).values[0]) == 15


def test_names_may_repeat_in_a_long_table(read):
    rows = [f"{number:04b}".replace("", ",")[1:] + name for number, name in enumerate("pqrstupp")]
    assert read(join_lines("/".join(rows)), names="x5").names[-2:] == ("p#2", "p#3")


def test_unknown_cells(read):
    text = join_lines("name,a,b/p,?,red/q,NA,/r,1,blue/s,0,red")
    assert read(text).labels.codes.tolist() == [[-1, 1], [-1, -1], [1, 0], [0, 1]]
    assert "3 unknown cells" in read(text).provenance
    assert read(text, unknown=["red"])["s"] == {"a": "no", "b": None}
    assert read(text, unknown="none").values == (("no", "yes", "?", "NA"), ("blue", "red", "?"))


def test_empty_means_no_only_among_check_marks(read):
    assert read(join_lines("name,a,b,c/p,x,,/q,,X,/r,?,,")).labels.codes.tolist() == [
        [1, 0, 0],
        [0, 1, 0],
        [-1, 0, 0],
    ]
    assert read(join_lines("name,a,b/p,x,1/q,,0")).labels.codes.tolist() == [[0, 1], [-1, 0]]


def test_one_hot(read):
    table = read(join_lines("name,a,size,legs/p,1,big,0/q,0,small,2/r,1,big,4/s,?,?,?"), one_hot=True)
    assert table.instances == ("a", "size=small", "legs=0", "legs=2", "legs=4")
    assert table.labels.codes.tolist() == [[1, 0, 1, 0, 0], [0, 1, 0, 1, 0], [1, 0, 0, 0, 1], [-1] * 5]


def test_label(read):
    table = read(join_lines("a,kind/1,?/1,cat/1,hen/1,cat/0,hen"), label="kind")
    assert (table.names, table.outcomes) == (("h2", "h3", "h5"), ("cat", "hen", "hen"))
    assert (table.instances, table.merged) == (("a",), {"h2": ("h4",)})
    assert "left out 1 row whose outcome is unknown" in table.provenance


@pytest.mark.parametrize("options", [{}, {"header": True}, {"names": "pet"}])
def test_transpose(read, options):
    text = "Pets\n" + "".join(",".join(column) + "\n" for column in zip(*ROWS, strict=True))
    assert get_content(read(text, transpose=True, **options)) == get_content(read(PETS))
    smaller = read(text, transpose=True, ignore=["legs", "hen"], **options)
    assert (smaller.names, smaller.instances) == (("cat", "rené", "sea snake"), ("fur", "eggs"))


def test_an_unknown_column_gets_a_suggestion(read):
    with pytest.raises(td.InputError, match="Did you mean 'legs'"):
        read(PETS, ignore=["leg"])


def test_standard_input(cli):
    completed = cli("dims", "-", "--only", "vcd", "--ignore", "legs", "--json", stdin=PETS)
    assert completed.json["class"]["hypotheses"] == 3
    assert "Read standard input: 3 rows × 2 columns" in completed.stderr


def test_a_rule_far_down_is_dropped(read):
    table = read("name,a\n" + "".join(f"p{row},{row % 2}\n" for row in range(99)) + "---,---\n")
    assert table.shape == (2, 1) and "skipped 1 line of dashes" in table.provenance


def test_keeping_the_first_column_does_not_make_the_second_the_names(read):
    with pytest.raises(td.InputError, match="names='sap'"):
        read(join_lines("bark,sap,a/flaky,milky,1/corky,clear,0/papery,sticky,1"), keep="bark")


@pytest.mark.parametrize(
    ("table", "message", "options"),
    [
        ("red,green,blue/1,0,1/0,1,1", "header=True", {"header": True}),
        (
            "cat,hen,eel/furry,downy,slimy/land,air,water",
            "names='cat' or names='none'",
            {"names": "none", "header": True},
        ),
    ],
)
def test_an_error_names_the_option_for_the_untransposed_file(read, table, message, options):
    with pytest.raises(td.InputError, match=message):
        read(join_lines(table), transpose=True)
    assert read(join_lines(table), transpose=True, **options).shape == (3, 2)


def test_a_sparse_first_row_is_no_title_without_a_header(read):
    table = join_lines("eel,slimy,,/cat,furry,land,milk/hen,downy,air,eggs")
    assert read(table, header=False, names="x1").names == ("eel", "cat", "hen")
