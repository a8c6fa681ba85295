"""Damaged files give a sound class or an InputError, and nothing else."""

import random

import numpy as np
import pytest
from samples import ARFF, CXT, NEXUS, make_npy, make_workbook

import teachdim as td
from teachdim.io.numeric_files import read_distances, read_numbers
from teachdim.io.serialization import deserialize_class, serialize_class

ROUNDS = 300
SAMPLES = {
    "table.csv": b"Pets\n\nid,name,fur,legs\n1,cat,yes,4\n2,hen,no,2\n3,eel,?,0\n4,ant,no,6\n,Total,1,12\n",
    "bare.txt": b"1 0 x\n0 1 x\n1 1 y\n",
    "tiny.csv": b"a,b\n1,0\n",
    "words.txt": b"001\n010\n1?0\n",
    "edges.txt": b"# remark\n1 2\n2 3\n3 4\n",
    "matrix.csv": b",a,b\na,0,1/2\nb,1.5,0\n",
    "pets.cxt": CXT.encode(),
    "pets.arff": ARFF.encode(),
    "taxa.nex": NEXUS.encode(),
    "blocks.nex": b"#NEXUS begin taxa;taxlabels a b;end;begin data;dimensions ntax=2 nchar=2;"
    b'format transpose tokens equate="x=(0 1)";eliminate 1-1;statelabels 1 p q;matrix c p q d x 1;end;'
    b"begin data;dimensions nchar=2;format datatype=mixed(dna:1,standard:2) interleave;matrix a R0\nb A1;",
    "moths.tnt": b"xread 'moths' 2 2\na 0[01]\nb 1?\n;",
    "genes.fasta": b">v1|cat\nACGT-\n>v2|hen\nARGTN\n",
    "genes.phy": b"2 4\nv1_cat AC\nv2_hen A.\n\nGT\nGA\n",
    "path.gr": b"c remark\np edge 3 2\ne 1 2\ne 2 3\n",
    "array.npy": make_npy(np.eye(3, dtype=np.int8)),
    "pets.xlsx": make_workbook([["name", "fur"], ["cat", 1], ["hen", 0]]),
}
PIECES = [
    *(bytes([byte]) for byte in b",;\t \n\n\r\"'#%{}()[]?-=./\\019x\0\xff"),
    *(
        piece.encode()
        for piece in ["", "", "NA", "-1", "Total", "9" * 30, "1e999", "²", "٣", "\ufeff", "\u2028"]
    ),
]
OPTIONS = [
    {"transpose": True},
    {"header": True},
    {"header": False},
    {"names": "none"},
    {"names": "x1"},
    {"unknown": ["none", "1"]},
    {"one_hot": True},
    {"literal": True},
    {"value": ["NA", "-1"]},
    {"graph": True},
    {"graph": False},
    {"label": "fur"},
    {"graph": True, "directed": True},
    {"ignore": ["x2"]},
]


def mutate_bytes(sample, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(sample))
        end = start + rng.choice([0, 0, 1, 1, 2, 8, len(sample)])
        piece = rng.choice([*PIECES, sample[start:end] * 2, sample[:start]])
        sample = sample[:start] + piece + sample[end:]
    return sample


@pytest.mark.filterwarnings("ignore:.*created on Python 2")
@pytest.mark.parametrize("name", SAMPLES)
def test_classes(read, name):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        options = {
            key: value for chosen in rng.sample(OPTIONS, rng.randint(0, 2)) for key, value in chosen.items()
        }
        try:
            hypotheses = read(mutate_bytes(SAMPLES[name], rng), name, **options)
        except td.InputError:
            continue
        assert deserialize_class(serialize_class(hypotheses)).shape == hypotheses.shape


@pytest.mark.parametrize(
    ("reader", "sample"),
    [(read_numbers, b"column,cost\na,1\nb,0.5\n"), (read_distances, SAMPLES["matrix.csv"])],
)
def test_numbers(saved, reader, sample):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        try:
            assert isinstance(reader(saved(mutate_bytes(sample, rng))), dict)
        except td.InputError as error:
            assert "table.csv" in str(error)
