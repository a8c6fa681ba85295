"""The genotype formats, plain genotype tables and the filters."""

import gzip
import io
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td

VCF_HEADER = "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"
HAPMAP_HEADER = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode "
IUPAC_CODES = {"CC": "C", "TT": "T", "CT": "Y", "TC": "Y"}


def load_text(text, **options):
    """Load a text in which a space stands for a line break."""
    return td.load(io.StringIO(text.replace(" ", "\n") + "\n"), **options)


def list_labels(hypotheses, names):
    return [list(hypotheses[name].values()) for name in names]


def format_vcf(samples, *records):
    """Each record is "ID REF ALT FORMAT call call …"."""
    lines = []
    for position, record in enumerate(records, 1):
        identifier, reference, alternates, *fields = record.split()
        lines.append(
            "\t".join(["7", str(position), identifier, reference, alternates, ".", "PASS", ".", *fields])
        )
    return VCF_HEADER + "\t".join(samples) + "\n" + "\n".join(lines) + "\n"


def load_vcf(samples, *records, **options):
    return td.load(io.StringIO(format_vcf(samples, *records)), **options)


def format_hapmap(samples, *records):
    """Each record is "ID alleles call call …"."""
    lines = [HAPMAP_HEADER + " ".join(samples)]
    for record in records:
        identifier, alleles, calls = record.split(maxsplit=2)
        lines.append(f"{identifier} {alleles} 1 5 + {'NA ' * 6}{calls}")
    return "\n".join(lines).replace(" ", "\t") + "\n"


def write_every_format(directory, rows):
    """Write calls such as "CT", or None, in each format. Return the options that read each path."""
    samples = [f"s{index}" for index in range(len(rows))]
    calls_by_marker = {f"m{index}": calls for index, calls in enumerate(zip(*rows, strict=True))}

    def format_records(template, format_call):
        return [
            template % (name, " ".join(map(format_call, calls))) for name, calls in calls_by_marker.items()
        ]

    def format_rows(header, prefix, separator, format_call):
        lines = [
            separator.join([prefix % sample, *map(format_call, row)])
            for sample, row in zip(samples, rows, strict=True)
        ]
        return header + "\n".join(lines) + "\n"

    def format_header(prefix, template):
        return prefix + "".join(template.format(name) for name in calls_by_marker) + "\n"

    def format_vcf_call(call):
        return "|".join(str("TC".index(base)) for base in call) + ":9" if call else "./.:0"

    bed_bits = {"CC": "00", None: "01", "CT": "10", "TC": "10", "TT": "11"}
    bed_numbers = [
        int("".join(bed_bits[call] for call in calls[::-1]), 2) for calls in calls_by_marker.values()
    ]
    vcf = format_vcf(samples, *format_records("%s T C GT:DP %s", format_vcf_call))
    fam = "F %s 0 0 0 -9"
    genalex = f"{len(calls_by_marker)},{len(rows)},1,{len(rows)}\ntitle,,,all\n"
    contents = {
        "a.vcf": vcf,
        "a.vcf.gz": gzip.compress(vcf[:90].encode()) + gzip.compress(vcf[90:].encode()),
        "a.hmp.txt": format_hapmap(samples, *format_records("%s C/T %s", lambda call: call or "NN")),
        "iupac.txt": format_hapmap(
            samples, *format_records("%s C/T %s", lambda call: IUPAC_CODES.get(call, "N"))
        ),
        "a.ped": format_rows("", fam, " ", lambda call: " ".join(call or "00")),
        "a.raw": format_rows(
            format_header("FID IID PAT MAT SEX PHENOTYPE", " {}_C(/T)"),
            fam,
            " ",
            lambda call: str(call.count("C")) if call else "NA",
        ),
        "a.bed": b"\x6c\x1b\x01" + b"".join(n.to_bytes((len(rows) + 3) // 4, "little") for n in bed_numbers),
        "genalex.csv": format_rows(
            genalex + format_header("Ind,Pop", ",{},"), "%s,all", ",", lambda call: ",".join(call or "00")
        ),
        "one.csv": format_rows(format_header("name", ",{}"), "%s", ",", lambda call: call or "NN"),
        "two.csv": format_rows(
            format_header("name", ",{0},{0}"), "%s", ",", lambda call: ",".join(call or "NN")
        ),
    }
    companions = {
        "a.fam": "".join(fam % sample + "\n" for sample in samples),
        "a.bim": "".join(f"1 {name} 0 5 C T\n" for name in calls_by_marker),
        "a.map": "".join(f"1 {name} 0 5\n" for name in calls_by_marker),
    }
    for name, content in (contents | companions).items():
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {directory / name: {"genotypes": name in ("one.csv", "two.csv")} for name in contents}


CALL_ROWS = st.integers(1, 5).flatmap(
    lambda width: st.lists(
        st.lists(st.sampled_from(["CC", "CT", "TC", "TT", None]), min_size=width, max_size=width),
        min_size=1,
        max_size=9,
    )
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(rows=CALL_ROWS)
def test_every_format_gives_the_same_table_and_panel(tmp_path_factory, rows):
    expected = [[call and "/".join(sorted(call)) for call in row] for row in rows]
    panels = set()
    for path, options in write_every_format(tmp_path_factory.mktemp("formats"), rows).items():
        hypotheses = td.load(path, **options)
        assert list_labels(hypotheses, [f"s{index}" for index in range(len(rows))]) == expected, path.name
        panels.add(td.panel(hypotheses).witness.columns)
    assert len(panels) == 1


@settings(max_examples=60, deadline=None, derandomize=True)
@given(rows=CALL_ROWS, call_rate=st.sampled_from([0, 0.5, 0.8, 1]), maf=st.sampled_from([0, 0.25, 0.5]))
def test_marker_filters_match_their_definitions(rows, call_rate, maf):
    expected = []
    for marker, calls in enumerate(zip(*rows, strict=True)):
        counts = Counter("".join(filter(None, calls)))
        frequency = min(counts["C"], counts["T"]) / max(1, counts.total())
        if counts.total() / 2 / len(rows) >= call_rate and frequency >= maf:
            expected.append(f"x{marker + 1}")
    options = {"genotypes": True, "min_call_rate": call_rate, "min_maf": maf}
    if expected:
        assert list(td.load(pd.DataFrame(rows), **options).instances) == expected
    else:
        with pytest.raises(td.InputError, match="No marker passes"):
            td.load(pd.DataFrame(rows), **options)


def test_samples_are_filtered_before_markers():
    table = "name,a,b,c p,AA,CC,GG q,AT,CC,GT r,NN,NN,GG"
    hypotheses = load_text(table, min_sample_call_rate=0.5, min_call_rate=1, min_maf=0.1)
    assert (hypotheses.names, hypotheses.instances) == (("p", "q"), ("a", "c"))
    assert "1 sample below min_sample_call_rate=0.5 left out ('r')" in hypotheses.provenance
    assert load_text(table, min_maf=0.1, keep="b").instances == ("a", "b", "c")


def test_minor_allele_frequency_of_dosages_and_multiallelic_markers():
    assert load_text("name,a,b,c p,1,2,0 q,1,2,2 r,1,1,2", min_maf=0.3).instances == ("a", "c")
    assert load_text("name,a,b p,-1,1 q,1,1 r,0,0", min_maf=0.3, value=-1).instances == ("a",)
    assert load_text("name,a,b p,90/92,90/90 q,90/94,90/92", min_maf=0.5).instances == ("a",)


def test_vcf_alleles_ploidy_and_half_calls():
    hypotheses = load_vcf(
        "pqrs",
        "multi A G,TT GT 0/2 2|1 1/1 0|0",
        ". c t GT:DP 0/1/1/0:3 1/1/0/0:8 0/0/0/1 .",
        "half A G GT ./1 0/. 1 |1|0",
        "depth A G DP 1 0 1 0",
        "many A " + ",".join("C" * length for length in range(1, 12)) + " GT 0/11 0/1 1/1 11/0",
    )
    assert hypotheses.instances == ("multi", "7:2", "half", "depth", "many")
    assert list_labels(hypotheses, "pqrs") == [
        ["A/TT", "C/C/T/T", None, None, "A/" + "C" * 11],
        ["G/TT", "C/C/T/T", None, None, "A/C"],
        ["G/G", "C/C/C/T", "G", None, "C/C"],
        ["A/A", None, "A/G", None, "A/" + "C" * 11],
    ]


def test_vcf_read_depth_and_phase_do_not_separate_samples():
    hypotheses = load_vcf("pq", "m A G GT:DP 0|1:4 1/0:30")
    assert hypotheses.merged == {"p": ("q",)}


def test_haploid_base_is_not_a_boolean():
    assert load_vcf("pq", "m A T GT 1 .")["p"] == {"m": "T"}


def test_repeated_sample_names_are_numbered():
    hypotheses = load_vcf("ppq", "m A G GT 0/0 0/1 1/1")
    assert hypotheses.names == ("p", "p#2", "q")
    assert "numbered the repeats of 'p'" in hypotheses.provenance


def test_table_options_apply_to_vcf():
    records = ["a A G GT 0/0 0/1 ./.", "b A G GT 0/0 1/1 0/1"]
    assert load_vcf("pqr", *records, ignore=["q", "b"]).shape == (2, 1)
    assert load_vcf("pqr", *records, unknown="none")["r"]["a"] == "?"
    assert load_vcf("pqr", *records, one_hot=True).shape == (3, 4)
    with pytest.raises(td.InputError, match="transpose does not apply"):
        load_vcf("pqr", *records, transpose=True)
    with pytest.raises(td.InputError, match="typo"):
        load_vcf("pqr", *records, ignore="typo")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_vcf_encodings(encoding, newline):
    text = format_vcf(["Pépin", "q"], "m A G GT 0/0 0/1").replace("\n", newline)
    assert td.load(io.BytesIO(text.encode(encoding)))["Pépin"] == {"m": "A/A"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_vcf("pq", "m A G GT 0/0"), "Line 3 has 1 genotypes, but 2"),
        (format_vcf("pq", "m A G GT 0/0 0/1 1/1"), "Line 3 has 3 genotypes, but 2"),
        (format_vcf("pq", "m A G GT 0/0 0/2"), "Line 3: the genotype 0/2"),
        (format_vcf("pq", "m A G GT 0/0 0/"), "Line 3: '0/' is not a genotype"),
        (format_vcf("pq", "m A G DP:GT 1:0/0 1:0/1"), "GT must be the first"),
        (format_vcf("pq", "m A G DP 1 0"), "no GT field"),
        (format_vcf("pq"), "no genotypes"),
        (format_vcf(""), "no samples"),
        ("##fileformat=VCFv4.3\n", "needs a tab-separated header"),
        (format_hapmap("pq", "m A/G AA"), "Line 2 has 1 genotypes"),
        (format_hapmap("pq", "m A/G AA Q"), "Line 2: 'Q' is not a genotype"),
        ("FID IID PAT MAT SEX PHENOTYPE m_A\nF p 0 0 1 -9 0.93\n", "dosage '0.93'"),
        ("F p 0 0 1 -9 A A C C,\nF q 0 0 1 -9 A A C T,\n", "'C C,' is not two alleles"),
        ("F p 0 0 1 -9 A A C C\nF q 0 0 1 -9 A A C\n", "Line 2 has 9 fields"),
        ("1,3,1,3\ntitle\nInd,Pop,L,\np,x,90,92\n", "declares 3 samples"),
        ("1,1,1,1\ntitle\nInd,Pop,,L\np,x,90,92\n", "has no heading"),
        ("2,1,1,1\ntitle\nInd,Pop,L,,M\np,x,90,92,94\n", "declares 2 loci"),
    ],
)
def test_damaged_files_are_refused(text, message):
    with pytest.raises(td.InputError, match=message):
        td.load(io.StringIO(text))


def test_damaged_plink_data_sets_are_refused(tmp_path):
    write_every_format(tmp_path, [["CC", "CT"]])
    with pytest.raises(td.InputError, match=r"binary \.bed file"):
        td.load(tmp_path / "a.bim")
    (tmp_path / "a.bim").write_text("1 m0 0 5 C T\n")
    with pytest.raises(td.InputError, match="2 bytes of genotypes"):
        td.load(tmp_path / "a.bed")
    (tmp_path / "a.fam").unlink()
    with pytest.raises(td.InputError, match=r"Cannot read .*a\.fam"):
        td.load(tmp_path / "a.bed")
    (tmp_path / "a.map").write_text("1 m0 0 5\n")
    with pytest.raises(td.InputError, match="2 genotypes, but 1"):
        td.load(tmp_path / "a.ped")


def test_hapmap_iupac_codes_indels_and_failed_calls():
    text = format_hapmap("pqrs", "snp A/G R GA N AN", "gap A/G -- A g K", "indel +/- + 0 - NN")
    assert list_labels(td.load(io.StringIO(text)), "pqrs") == [
        ["A/G", None, "+/+"],
        ["A/G", "A/A", "+/-"],
        [None, "G/G", "-/-"],
        [None, "G/T", None],
    ]


def test_ped_without_map_and_with_one_sample_id_in_two_families():
    text = "F p 0 0 1 2 A C G G\nG p 0 0 2 1 C A T 0\nG q 0 0 2 -9 C C T T\n"
    hypotheses = td.load(io.StringIO(text))
    assert list_labels(hypotheses, ["F_p", "G_p", "q"]) == [["A/C", "G/G"], ["A/C", None], ["C/C", "T/T"]]
    assert td.load(io.StringIO(text), label="PHENOTYPE").outcomes == ("2", "1")


def test_raw_without_the_other_allele_and_with_dominance_columns():
    text = "Trial 4\nFID IID PAT MAT SEX PHENOTYPE m_1_A m_1_HET\nF p 0 0 1 -9 1 1\nF q 0 0 1 -9 2 0\n"
    hypotheses = td.load(io.StringIO(text))
    assert [hypotheses["p"], hypotheses["q"]] == [{"m_1": "A/other"}, {"m_1": "A/A"}]


def test_genalex_populations_coordinates_and_binary_data():
    text = "1,3,2,1,2,,\n,,,,,,\nInd,Pop,L,,,X,Y\np,hill,98,102,,1,2\nq,bog,102,98,,3,4\nr,bog,0,0,,5,6\n"
    hypotheses = td.load(io.StringIO(text), label="Pop")
    assert list_labels(hypotheses, "pqr") == [["98/102"], ["98/102"], [None]]
    assert hypotheses.outcomes == ("hill", "bog", "bog")
    binary = load_text("2,2,1,2 title Ind,Pop,L,M p,x,0,1 q,x,-1,0")
    assert list_labels(binary, "pq") == [["0", "1"], [None, "0"]]


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("name,a p,AB q,BA r,BB", {}, ["A/B", "A/B", "B/B"]),
        ("name,a p,CT q,NN r,--", {}, ["C/T", None, None]),
        ("name,a p,G|A q,a/g r,A:N", {}, ["A/G", "A/G", None]),
        ("name,a p,R q,T r,N", {}, ["A/G", "T/T", None]),
        ("name,a p,A q,H r,B", {}, ["A/A", "A/B", "B/B"]),
        ("name,a p,Aa q,aA r,aa", {}, ["A/a", "A/a", "a/a"]),
        ("name,a p,AABA q,BAAA r,NoCall", {}, ["A/A/A/B", "A/A/A/B", None]),
        ("name,a p,102/98 q,098/102 r,0/0", {}, ["98/102", "98/102", None]),
        ("name,a p,0/0 q,1|0 r,./.", {}, ["0/0", "0/1", None]),
        ("name,a p,0 q,1 r,-1", {"unknown": -1}, ["0", "1", None]),
        ("name,a p,A/- q,-/- r,A/A", {"value": "-"}, ["-/A", "-/-", "A/A"]),
        ("name,a,a p,90,92 q,92,90 r,90,0", {}, ["90/92", "90/92", None]),
        ("name,a, p,90,92 q,92,90 r,-9,-9", {}, ["90/92", "90/92", None]),
        ("name,a_1,a_2 p,A,G q,G,A r,0,0", {}, ["A/G", "A/G", None]),
        ("name,a,a,a p,90,92,94 q,92,90, r,90,90,0", {}, ["90/92/94", "90/92", None]),
        ("marker,p,q,r a,AG,GA,NN", {"transpose": True}, ["A/G", "A/G", None]),
        ("name,site,a p,hill,AG q,bog,GA r,bog,GG", {"label": "site"}, ["A/G", "A/G", "G/G"]),
    ],
)
def test_plain_table_notations(table, options, expected):
    hypotheses = load_text(table, genotypes=True, **options)
    assert [hypotheses[name] for name in "pqr"] == [{"a": label} for label in expected]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,site,a p,hill,AG q,bog,GA", r"'hill' in the column 'site'.*ignore=\['site'\]"),
        ("name,origin,a p,US,AG q,UK,GG", "column 'origin'"),
        ("name,a p,AG q,XX r,GG", r"unknown=\['XX'\]"),
        ("name,a,b p,140,144 q,144,140", "a column for each allele"),
        ("name,a p,0 q,2 r,-1", r"unknown=\['-1'\]"),
        ("name,a p,0 q,2 r,9", r"unknown=\['9'\]"),
        ("name,a p,1/2 q,0/0", r"unknown=\['0'\]"),
        ("name,a p,A/- q,A/A", r"value=\['-'\]"),
        ("name,a_1,a_2 p,0,1 q,1,0", "independent"),
        ("name,year,a,a p,1990,90,92 q,1991,92,90", "'year' has only one"),
    ],
)
def test_ambiguous_plain_tables_are_refused(table, message):
    with pytest.raises(td.InputError, match=message):
        load_text(table, genotypes=True)


def test_totals_row_and_last_column_of_names():
    assert load_text("name,a,a p,90,92 q,92,94 r,94,94 Total,276,280", genotypes=True).names == (
        "p",
        "q",
        "r",
    )
    assert load_text("a,b,c,d,sample AA,CC,AA,CC,p AG,CC,GG,CT,q", genotypes=True).names == ("p", "q")


def test_genalex_workbook_with_a_line_above_the_counts(tmp_path):
    rows = [["trial"], [1, 2, 1, 2], ["title"], ["Ind", "Pop", "L"], ["p", "x", 92, 90], ["q", "x", 0, 0]]
    pd.DataFrame([dict(enumerate(row)) for row in rows]).to_excel(
        path := tmp_path / "sheet.xlsx", header=False, index=False
    )
    assert list_labels(td.load(path), "pq") == [["90/92"], [None]]


def test_numbered_markers_are_not_alleles():
    assert load_text("name,c_1,c_2 p,AG,CC q,AA,CT", genotypes=True).shape == (2, 2)
    assert load_text("name,m_1,m_2,m_3 p,0,1,2 q,1,0,2", genotypes=True).shape == (2, 3)


def test_data_frame_with_allele_columns():
    frame = pd.read_csv(io.StringIO("name,L_1,L_1,L_2,L_2\np,90,92,80,80\nq,92,90,,\n"), index_col=0)
    assert list_labels(td.load(frame, genotypes=True), "pq") == [["90/92", "80/80"], ["90/92", None]]
    assert td.load(np.array([[0, 1], [1, 2]]), genotypes=True)["h1"] == {"x1": "0", "x2": "1"}


@pytest.mark.parametrize("options", [{"min_maf": -0.1}, {"min_call_rate": 90}, {"genotypes": "yes"}])
def test_invalid_arguments_are_refused(options):
    with pytest.raises(td.InputError, match=next(iter(options))):
        load_text("name,a p,AG", **options)


@pytest.mark.parametrize("template", ["name,a,b p,0,1 q,2,{}", "name,a p,140/144 q,140/{}"])
def test_number_past_the_integer_conversion_limit_is_refused(template):
    with pytest.raises(td.InputError, match="is not a genotype"):
        load_text(template.format("9" * 5000), genotypes=True)


@pytest.mark.parametrize("dashes", ["-", "--", "---"])
def test_a_line_of_dashes_is_no_sample_and_no_marker(tmp_path, dashes):
    rows = [["CC", "CT"], ["TT", None], ["CT", "CC"]]
    for path, options in write_every_format(tmp_path, rows).items():
        if path.suffix in (".gz", ".bed"):
            continue
        expected = td.load(path, **options).to_frame()
        *lines, last_line = path.read_text().splitlines()
        path.write_text("\n".join([*lines, re.sub(r"[^\s,]+", dashes, last_line), last_line]))
        assert td.load(path, **options).to_frame().equals(expected), path.name


def test_a_failed_sample_is_kept():
    assert load_text("name,a,b p,AG,CC q,--,-- r,GG,CT", genotypes=True).names == ("p", "q", "r")
    assert len(load_text("a,b AG,CC --,-- GG,CT AA,TT", genotypes=True)) == 4


def test_vcf_with_more_labels_than_one_byte_holds():
    hypotheses = load_vcf("pq", *(f"m{length} A {'C' * length} GT 0/1 1/1" for length in range(1, 100)))
    assert list(hypotheses["p"].values()) == ["A/" + "C" * length for length in range(1, 100)]
