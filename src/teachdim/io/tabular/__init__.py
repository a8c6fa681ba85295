"""Interpretation of text cells as a table of labels, independent of the file format.

`layout` locates the table, `header` its header, `roles` classifies rows and columns, `values` checks and
encodes the cells, and `tables` runs these steps. Data is dropped or reinterpreted only on positive evidence.
Otherwise it is kept, or an `InputError` names the parameter that resolves the ambiguity.
"""
