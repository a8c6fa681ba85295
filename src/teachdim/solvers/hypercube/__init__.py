"""Bit-parallel algorithms for binary classes, represented as vertex subsets of a hypercube."""
