"""FASTA and PHYLIP alignments, and the species of their sequences."""

from itertools import combinations

import pytest

import teachdim as td

SEQUENCES = {"specimen_1": "ACGTTGCAACGT", "specimen_2": "ACGTTGCAACGA", "specimen_3": "TCGTTGCAACGA"}


def make_fasta(sequences):
    return "".join(f">{name}\n{symbols}\n" for name, symbols in sequences.items())


def get_sequences(alignment):
    return {name: "".join(cell or "?" for cell in alignment[name].values()) for name in alignment}


@pytest.mark.parametrize(
    "text",
    [
        make_fasta(SEQUENCES),
        "; remark\n>specimen_1\nacgt tgca\nACGT\n\n> specimen_2\nACGUUGCAACGA\n>specimen_3\nTCGTTGCAACGA",
        "3 12\nspecimen_1  ACGTTGCAACGT\nspecimen_2  ACGTTGCAACGA\nspecimen_3  TCGTTGCAACGA\n",
        " 3 12\nspecimen_1ACGTTGCAACGT\nspecimen_2...........A\nspecimen_3T..........A\n",
        "3 12\nspecimen_1 ACGT TGCA\nspecimen_2 ACGT TGCA\nspecimen_3 TCGT TGCA\n\nACGT\nACGA\nACGA\n",
        "3 12\nspecimen_1 ACGTTG\nCAACGT\nspecimen_2 ACGTTG\nCAACGA\nspecimen_3\nTCGTTGCAACGA\n",
    ],
)
def test_equivalent_alignments(read, text):
    alignment = read(text)
    assert get_sequences(alignment) == SEQUENCES
    assert alignment.instances[-1] == "site12"


def test_iupac_codes_differ_only_if_disjoint(read):
    codes = "A:A C:C G:G T:T R:AG Y:CT S:CG W:AT K:GT M:AC B:CGT D:AGT H:ACT V:ACG N:ACGT"
    bases = dict(entry.split(":") for entry in codes.split())
    alignment = read(make_fasta({code: code for code in bases}))
    for (row, first), (other_row, second) in combinations(enumerate(bases.values()), 2):
        assert alignment.labels.find_differences(row, [other_row]).any() == set(first).isdisjoint(second)


def test_gaps(read):
    text = make_fasta({"one": "-A-CN-", "two": "TAGCTT"})
    assert get_sequences(read(text))["one"] == "?A?C??"
    assert get_sequences(read(text, value="-"))["one"] == "?A-C??"
    assert get_sequences(read(text.replace("-", "."), unknown="."))["one"] == "?A?C??"


def test_rna_and_protein(read):
    assert get_sequences(read(">one\nACGU\n>two\nACGY\n")) == {"one": "ACGU", "two": "ACGC or U"}
    proteins = {"one": "MLEYTRX", "two": "MLENFKB"}
    assert get_sequences(read(make_fasta(proteins))) == {"one": "MLEYTR?", "two": "MLENFKD or N"}


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["a|Conus|COI", "b|Conus|COI", "c|Turris|COI"], {}),
        (["v1_Conus", "v2_Conus", "v3_Turris"], {}),
        (["Conus_1", "Conus_2", "Turris_1"], {}),
        (["a Conus x", "b Conus y", "c Turris z"], {"label_pattern": r" (\w+)"}),
    ],
)
def test_species_from_names(read, names, options):
    alignment = read(
        make_fasta(dict(zip(names, SEQUENCES.values(), strict=True))), label="species", **options
    )
    assert alignment.outcomes == ("Conus", "Conus", "Turris")
    assert alignment.shape == (3, 12)


@pytest.mark.parametrize(
    "table",
    [
        "id,site,Species\nc,reef,Turris sp\nb,bay,Conus sp\na,bay,Conus sp\nd,bay,Other\n",
        "a\tConus sp\nb\tConus sp\nc\tTurris sp\n",
        "a Conus sp\nb Conus sp\nc Turris sp\n",
    ],
)
def test_species_from_a_file(read, saved, table):
    text = make_fasta(dict(zip(["a", "b voucher 7", "c|COI"], SEQUENCES.values(), strict=True)))
    alignment = read(text, label="species", label_file=saved(table, "species.txt"))
    assert alignment.outcomes == ("Conus sp", "Conus sp", "Turris sp")
    with pytest.raises(td.InputError, match="no row for 'e'"):
        read(text.replace(">a", ">e"), label="species", label_file=saved(table, "species.txt"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (">one\nACGT\n>two\nACG\n", {}, "'one' has 4 sites and 'two' has 3"),
        (">one\nACGTACGT\n>two\nACGTACET\n", {}, "Site 7 of 'two' is 'E'"),
        (">one\nACGT\n>two\n..C.\n", {}, "may be a gap"),
        ("3 12\none ACGTTGCAACGT\ntwo ACGTTGCAACGT\n", {}, "PHYLIP header declares 3 sequences"),
        (">Conus_magus_1\nA\n>Conus_magus_2\nC\n", {"label": "species"}, "label_pattern"),
        (">gb|MN1.1|\nA\n>gb|MN2.1|\nC\n", {"label": "species"}, "label_pattern"),
        (">one\nA\n", {"label": "species", "label_pattern": "("}, "not a regular expression"),
        (">one\nA\n", {"label": "species", "label_pattern": "_"}, "does not match the name 'one'"),
        (">one\nA\n", {"label_pattern": "o"}, "needs label"),
        ("name,a\np,1\nq,0\n", {"label": "a", "label_pattern": "p"}, "such as an alignment"),
    ],
)
def test_invalid_alignment_is_refused(read, text, options, message):
    with pytest.raises(td.InputError, match=message):
        read(text, **options)


def test_similar_tables_are_not_alignments(read):
    assert read(">5mm,winged\n1,0\n0,0\n").instances == (">5mm", "winged")
    assert len(read("2 1\n1 3\n3 4\n", graph=True).instances) == 4


def test_several_phylip_data_sets_are_refused(read):
    with pytest.raises(td.InputError, match="several data sets"):
        read(" 2 5\nant  ACGTA\nbee  ACGTT\n" * 2)
