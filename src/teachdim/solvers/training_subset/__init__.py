"""Small subsets of a training set on which a classifier refits to the same predictions."""
