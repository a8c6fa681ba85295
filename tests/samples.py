"""A small file of each format."""

import io

import numpy as np
import openpyxl

CXT = "B\n\n2\n3\n\ncat\nsea snake\nfur\neggs\nswims\nX..\n.Xx\n"
ARFF = """% Pets
@RELATION pets
@attribute name string
@attribute\t'has fur' {yes, no}
@attribute coat {'spotted, brown', plain}
@attribute legs numeric
@attribute class {mammal,bird}
@data
'tom\\'s cat', yes, 'spotted, brown', 4, mammal % a remark
hen,no,?,2.0,bird,{3}
{0 'sea cow', 2 plain}
"""
NEXUS = """#NEXUS
[A comment]
BEGIN DATA;
  DIMENSIONS NTAX=3 NCHAR=4;
  FORMAT MISSING=? GAP=- SYMBOLS="012";
  CHARSTATELABELS 1 wings, 2 'eye colour' / red green blue, 3 tail, 4 horn;
  MATRIX
    cat 00(01)1
    'sea snake' 01?-
    hen 12{01}0
  ;
END;
"""


def make_workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def make_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()
