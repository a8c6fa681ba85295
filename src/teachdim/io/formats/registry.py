"""The registry of file formats. To add one, write a module and list its `Reader` in `READERS`."""

from collections.abc import Callable
from dataclasses import dataclass

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.io.files import SourceFile
from teachdim.io.formats import (
    alignments,
    arff,
    delimited,
    dimacs,
    hapmap,
    nexus,
    objects,
    parquet,
    plink,
    tnt,
    unsupported,
    vcf,
    words,
    workbooks,
)
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid, Records

#: A finished class, a table, or rows in which the table is still to be located. `load` applies the column
#: options, such as ``ignore`` and ``transpose``, to all three.
type Content = HypothesisClass | Grid | Records


@dataclass(frozen=True)
class Reader:
    name: str
    #: Suffixes that select this reader whatever the content is.
    suffixes: tuple[str, ...]
    #: Recognizes the content, so that standard input and any suffix work too.
    detect: Callable[[SourceFile], bool]
    read: Callable[[SourceFile, ReadOptions], Content]


#: The first match wins. Binary and streamed formats come first and detect by `SourceFile.head`, because the
#: later ones use `SourceFile.text`, which loads the entire file.
READERS = [
    Reader(name="workbook", suffixes=(), detect=workbooks.is_workbook, read=workbooks.read_workbook),
    Reader(name="Parquet", suffixes=(".parquet",), detect=parquet.is_parquet, read=parquet.read_parquet),
    Reader(name="NumPy", suffixes=(), detect=objects.is_npy, read=objects.read_npy),
    Reader(name="VCF", suffixes=(".vcf",), detect=vcf.is_vcf, read=vcf.read_vcf),
    Reader(name="HapMap", suffixes=(), detect=hapmap.is_hapmap, read=hapmap.read_hapmap),
    Reader(name="PLINK bed", suffixes=(".bed", ".bim", ".fam"), detect=plink.is_bed, read=plink.read_bed),
    Reader(name="PLINK raw", suffixes=(), detect=plink.is_raw, read=plink.read_raw),
    Reader(name="PLINK ped", suffixes=(".ped",), detect=plink.is_ped, read=plink.read_ped),
    Reader(name="ARFF", suffixes=(".arff",), detect=arff.is_arff, read=arff.read_arff),
    Reader(name="Burmeister", suffixes=(".cxt",), detect=words.is_cxt, read=words.read_cxt),
    Reader(name="DIMACS or PACE", suffixes=(), detect=dimacs.is_dimacs, read=dimacs.read_dimacs),
    Reader(name="NEXUS", suffixes=(".nex", ".nexus"), detect=nexus.is_nexus, read=nexus.read_nexus),
    Reader(name="TNT", suffixes=(".tnt",), detect=tnt.is_tnt, read=tnt.read_tnt),
    Reader(
        name="FASTA",
        suffixes=(".fasta", ".fas", ".fa", ".fna", ".faa"),
        detect=alignments.is_fasta,
        read=alignments.read_fasta,
    ),
    Reader(
        name="PHYLIP", suffixes=(".phy", ".phylip"), detect=alignments.is_phylip, read=alignments.read_phylip
    ),
]


def read_file(source: SourceFile, options: ReadOptions) -> Content:
    """Read ``source`` with the first matching reader, or else as delimited text."""
    unsupported.check_binary_format(source)
    for reader in READERS:
        if source.suffix in reader.suffixes or reader.detect(source):
            return reader.read(source, options)
    unsupported.check_text_format(source)
    return delimited.parse_plain_text(source.text, options)
