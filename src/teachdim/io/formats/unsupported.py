"""Formats that are recognized only to be refused by name, since they would split into a meaningless table."""

import re

from teachdim.core.errors import InputError
from teachdim.io.files import SourceFile

_INSPECTED_CHARACTERS = 1000
_DECOMPRESS = "Decompress it first. Only gzip is read directly."
_EXPORT_TABLE = "Save the table as CSV."
_EXPORT_ALIGNMENT = "Save the aligned sequences as FASTA."
_EXPORT_GRAPH = "List the graph's edges, one on each line."
_EXPORT_GENOTYPES = "Save the genotypes as VCF."

#: The name of each format, a pattern for its first bytes, and the advice.
_BINARY_FORMATS = [
    ("bzip2", rb"BZh[1-9]1AY&SY", _DECOMPRESS),
    ("xz", rb"\xfd7zXZ\0", _DECOMPRESS),
    ("Zstandard", rb"\x28\xb5\x2f\xfd", _DECOMPRESS),
    ("7z", rb"7z\xbc\xaf", _DECOMPRESS),
    ("gzip inside gzip", rb"\x1f\x8b", "Decompress it once."),
    ("tar", rb"(?s).{257}ustar(\0| +\0)", "Extract the file first."),
    ("PDF", rb"%PDF-[12]\.", _EXPORT_TABLE),
    ("HDF5", rb"\x89HDF", _EXPORT_TABLE),
    ("SQLite", rb"SQLite format 3\0", _EXPORT_TABLE),
    ("Arrow or Feather", rb"ARROW1\0", "Save the table as Parquet or CSV."),
    ("R data", rb"RD[AX][23]\n|X\n\0\0\0", _EXPORT_TABLE),
    ("MATLAB", rb"MATLAB [0-9.]+ MAT-file", _EXPORT_TABLE),
    ("SPSS", rb"\$FL[23]@", _EXPORT_TABLE),
    ("Stata", rb"<stata_dta>", _EXPORT_TABLE),
    ("pickle", rb"\x80[\x02-\x05]", "Load it in Python, and pass the table to teachdim.load."),
    ("BAM or CRAM", rb"BAM\x01|CRAM[\x01-\x04]", _EXPORT_GENOTYPES),
    ("BCF", rb"BCF[\x02\x04]", _EXPORT_GENOTYPES),
]

#: The same for the start of a text. The first match wins.
_TEXT_FORMATS = [
    ("GraphML or GEXF", r"(?s)<.*\b(graphml|gexf)\b", _EXPORT_GRAPH),
    ("NeXML", r"(?s)<.*\bnexml\b", "Save the matrix as NEXUS."),
    ("JSON", r'\{\s*"|\[\s*[\[{]', _EXPORT_TABLE),
    ("XML or HTML", r"<[?!a-zA-Z]\w+.*>", _EXPORT_TABLE),
    (
        "DOT",
        r"(.*\n)*?[ \t]*(strict +)?(di)?graph\b[^,;\t\n]*\{",
        "For a machine, run: teachdim automaton FILE. For a graph, list its edges one to a line.",
    ),
    ("GML", r"((Creator|Version|#).*\n)*graph\s*\[", _EXPORT_GRAPH),
    ("Pajek", r"(?i)(\*network.*\n)?\*vertices +[0-9]", _EXPORT_GRAPH),
    ("Matrix Market", r"%%MatrixMarket", f"{_EXPORT_TABLE[:-1]}, or list the graph's edges."),
    ("graph6 or sparse6", r">>(graph|sparse|digraph)6<<", _EXPORT_GRAPH),
    ("FASTQ", r"@.*\n[A-Za-z.]+\n\+", _EXPORT_ALIGNMENT),
    ("Clustal", r"(CLUSTAL|MUSCLE) .*alignment", _EXPORT_ALIGNMENT),
    ("Stockholm", r"# STOCKHOLM 1", _EXPORT_ALIGNMENT),
    ("MEGA", r"(?i)#mega\s*\n", _EXPORT_ALIGNMENT),
    ("MSF", r"!![AN]A_MULTIPLE_ALIGNMENT|PileUp\n", _EXPORT_ALIGNMENT),
    ("PIR", r">(P1|F1|D[LC]|R[LC]);", _EXPORT_ALIGNMENT),
    ("GenBank", r"LOCUS {2,}\S+ +[0-9]+ (bp|aa)", _EXPORT_ALIGNMENT),
    ("EMBL", r"ID {3}.*;.* (BP|AA)\.", _EXPORT_ALIGNMENT),
    ("SAM", r"@(HD\tVN|SQ\tSN):", _EXPORT_GENOTYPES),
    ("GFF", r"##gff-version", "It holds annotations, not a table of labels."),
    ("Newick", r"\(.*\)[^()\n]*;\s*$|\(\([\w'(]", "It holds a tree, not a table of labels."),
    ("DELTA", r"\*(SHOW|COMMENT|ITEM DESCRIPTIONS|CHARACTER LIST)\b", "Save the matrix as NEXUS."),
]
_BRACKETED_ROWS = re.compile(r"([(\[{][^()\[\]{}\n]*[)\]}][ ,]*(\n|$)){2}")


def check_binary_format(source: SourceFile) -> None:
    for name, pattern, advice in _BINARY_FORMATS:
        if re.match(pattern, source.head):
            raise _make_format_error(name, advice)


def check_text_format(source: SourceFile) -> None:
    text = source.text[:_INSPECTED_CHARACTERS].lstrip()
    for name, pattern, advice in _TEXT_FORMATS:
        if re.match(pattern, text):
            raise _make_format_error(name, advice)
    if _BRACKETED_ROWS.match(text):
        raise InputError(
            "These rows are in brackets. Write each without them, with a cell for every column, as in 0,1,1."
        )


def _make_format_error(name: str, advice: str) -> InputError:
    return InputError(f"The format of this file is {name}, which is not supported. {advice}")
