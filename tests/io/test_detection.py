"""Data is dropped or reinterpreted only on positive evidence. In these tables, a space ends a line."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

import teachdim as td
from teachdim.io import catalogue, loader


def load_table(text, **options):
    return td.load(io.StringIO(text.replace(" ", "\n")), **options)


def get_column(hypotheses, name):
    return [hypotheses[row][name] for row in hypotheses]


def test_a_named_row_that_sums_the_others_is_kept():
    text = "name,u,v,w p,1,1,0 q,0,0,0 r,1,0,1 s,0,1,1 t,2,2,2"
    frame = pd.read_csv(io.StringIO(text.replace(" ", "\n")))
    assert load_table(text).names == td.load(frame).names == tuple("pqrst")


def test_a_frame_keeps_its_total_row_and_its_markers():
    frame = pd.DataFrame({"a": [1, -1, 0], "b": ["NA", "Red", "red"]}, index=["p", "q", "Total"])
    assert td.load(frame).values == (("-1", "0", "1"), ("NA", "Red", "red"))


def test_distinct_genotypes_are_not_ids():
    hypotheses = load_table(
        "tree,A1,A2 t1,98/102,7/7 t2,98/98,7/7 t3,102/106,9/9 t4,106/106,7/9 t5,98/110,9/9"
    )
    assert (len(hypotheses), hypotheses.instances) == (5, ("A1", "A2"))


def test_ids_name_the_rows_before_a_distinct_trait():
    hypotheses = load_table(
        "id,bark,sap 11,flaky,milky 12,ridged,milky 13,smooth,clear 14,corky,clear 15,scaly,clear"
    )
    assert (hypotheses.names[0], hypotheses.instances) == ("11", ("bark", "sap"))


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("name,a p,1 q,2 r,3 s,4 t,5", "keep", {"keep": "a"}, list("12345")),
        ("name,a p,CC q,CT r,NN", "unknown=", {"unknown": "NN"}, ["CC", "CT", None]),
        ("name,a,b p,-1,-1 q,0,-1 r,2,-1", "unknown=", {"unknown": -1}, [None, "0", "2"]),
        ("name,a,b p,-1,0 q,1,1 r,1,2", "unknown=", {"unknown": -1}, [None, "1", "1"]),
        ("name,a,b p,X,X q,1,X r,0,1", "unknown=", {"unknown": "X"}, [None, "yes", "no"]),
        ("name,a p,-1 q,NA r,0 s,1", "value=", {"value": -1}, ["-1", None, "0", "1"]),
        ("name,a p,EU q,NA r,OC", "value=", {"value": "NA"}, ["EU", "NA", "OC"]),
        ("name,a p,EU q,NA r,OC", "unknown=", {"unknown": "NA"}, ["EU", None, "OC"]),
        ("name,a p,CT q,TC r,CC", "genotypes=True", {"value": "TC"}, ["CT", "TC", "CC"]),
        ("name,a p,7/9 q,9/7 r,7/7", "genotypes=True", {"value": "9/7"}, ["7/9", "9/7", "7/7"]),
        ("name,a,a p,7,9 q,9,7", "genotypes=True", {"keep": "a"}, ["7", "9"]),
    ],
)
def test_an_ambiguous_column_needs_an_option(text, message, options, expected):
    with pytest.raises(td.InputError, match=message):
        load_table(text)
    assert get_column(load_table(text, **options), "a") == expected


def test_small_measurements_are_recognized_by_their_heading():
    with pytest.raises(td.InputError, match=r"'wing_cm'.*measurements"):
        load_table("name,wing_cm,a p,3,1 q,5,0 r,6,1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,a,b p,T,C q,t,G r,c,A", ["T", "T", "c"]),
        ("name,a,b p,oval,1 q,Oval,0 r,OVAL,2 s,round,0", ["oval", "oval", "oval", "round"]),
        ("name,a,b p,T,T q,T,C", ["T", "T"]),
        ("name,a p,BB q,Bb r,bb", ["BB", "Bb", "bb"]),
        ("name,a p,BBcc q,bbcc r,BbCc", ["BBcc", "bbcc", "BbCc"]),
        ("name,a,b p,1,2 q,0,1 r,1,0", ["1", "0", "1"]),
        ("name,a p,CC q,CT r,NA", ["CC", "CT", None]),
    ],
)
def test_labels_of_a_column(text, expected):
    assert get_column(load_table(text), "a") == expected


def test_a_declared_arff_value_is_not_unknown(read):
    assert read("@relation r\n@attribute a {NA,EU}\n@data\nNA\nEU\n?\n").labels.codes.tolist() == [
        [1],
        [0],
        [-1],
    ]


def test_marker_metadata_does_not_become_hypotheses():
    text = "chr,snp,position,fig1,fig2 1,s1,310,0,2 1,s2,77,2,2 3,s3,5012,1,0"
    with pytest.raises(td.InputError, match=r"ignore=\['chr', 'position'\]"):
        load_table(text, transpose=True, names="snp")
    hypotheses = load_table(text, transpose=True, names="snp", ignore=["chr", "position"])
    assert (hypotheses.names, hypotheses.instances) == (("fig1", "fig2"), ("s1", "s2", "s3"))


def test_literal_disables_detection():
    hypotheses = load_table("id,who,a 1,p,NA 2,q,-1 3,Total,?", literal=True, names="who")
    assert hypotheses.instances == ("id", "a")
    assert get_column(hypotheses, "a") == ["NA", "-1", None]


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, list])
def test_a_pair_of_features_and_targets_is_rejected(convert):
    with pytest.raises(td.InputError, match=r"\(X, y\)"):
        td.load((convert([[0, 1], [1, 1]]), [0, 1]))


def test_integer_index_values_refer_to_their_rows_and_columns():
    frame = pd.DataFrame([[1, 0, 0], [0, 1, 1], [1, 0, 0]], index=[10, 3, 7], columns=[2, 0, 5])
    hypotheses = td.load(frame)
    assert [hypotheses.get_row_index(key) for key in (10, 3, 7)] == [0, 1, 0]
    assert td.load(frame, ignore=2).get_column_index(5) == 1
    for transposed in (td.load(frame, transpose=True), td.load(hypotheses, transpose=True)):
        assert transposed.get_label(transposed.get_row_index(5), transposed.get_column_index(3)) == "yes"
    frame[9] = [None, "a", "b"]
    labelled = td.load(frame, label=9)
    assert 10 not in labelled and labelled.get_row_index(7) == 1


def test_the_source_of_a_class_is_not_overwritten(tmp_path):
    (path := tmp_path / "m.csv").write_text(text := "name,a\np,1\nq,0\n")
    with pytest.raises(td.InputError, match="overwrite"):
        td.save(td.panel(path), path)
    assert path.read_text() == text


def test_every_catalogue_entry_has_a_builder():
    assert loader.BUILDERS.keys() == catalogue.CATALOGUE.keys()


BOOLEAN_ALIASES = [("-1", "no"), ("T", "yes")]
NUMERIC_DOMAINS = [
    ["0", "1"],
    ["0", "1", "2"],
    list("123456789"),
    ["0", "1", "?"],
    ["-1", "0", "1"],
    ["0", "2", ""],
]
TEXT_DOMAINS = [
    ["yes", "no"],
    ["oval", "round", "flat", "long", "bent"],
    list("ACGT"),
    ["total", "all", "part"],
]


def generate_table(rng):
    """Return row names or None, headings or None, and rows. Without names, the first column is numeric."""
    row_count = rng.randint(1, 10)
    has_header = rng.random() < 0.7
    names = rng.sample(
        ["ash", "elm", "fir", "oak", "yew", "bay", "box", "fig", "lime", "pine", "teak"], row_count
    )
    names = names if rng.random() < 0.6 else None
    domains = rng.choices(NUMERIC_DOMAINS + TEXT_DOMAINS * has_header, k=rng.randint(1, 5))
    if not names:
        domains[0] = rng.choice(NUMERIC_DOMAINS[:3])
    headings = (
        rng.sample(["bark", "bud", "leaf", "root", "sap", "seed"], len(domains)) if has_header else None
    )
    return names, headings, [[rng.choice(domain) for domain in domains] for _ in range(row_count)]


def normalize_label(text):
    return {"yes": "1", "no": "0", "?": None, "": None}.get(text, text)


def test_a_random_table_is_read_back_or_rejected():
    rng = random.Random(15)
    read_count = 0
    for _ in range(1500):
        names, headings, rows = generate_table(rng)
        if not headings and not all(map(any, zip(*rows, strict=True))):
            continue  # an empty column without a heading is padding
        writer = csv.writer(stream := io.StringIO())
        if headings:
            writer.writerow([rng.choice(["name", "tree"])] * bool(names) + headings)
        writer.writerows([names[index], *row] if names else row for index, row in enumerate(rows))
        try:
            hypotheses = td.load(io.StringIO(stream.getvalue()))
        except td.InputError:
            continue
        read_count += 1
        names = names or [f"h{number}" for number in range(1, len(rows) + 1)]
        assert sorted([*hypotheses, *sum(hypotheses.merged.values(), ())]) == sorted(names), stream.getvalue()
        assert not headings or list(hypotheses.instances) == headings, stream.getvalue()
        for name, row in zip(names, rows, strict=True):
            for text, label in zip(row, hypotheses[name].values(), strict=True):
                assert normalize_label(label) == normalize_label(text) or (text, label) in BOOLEAN_ALIASES
    assert read_count > 750
