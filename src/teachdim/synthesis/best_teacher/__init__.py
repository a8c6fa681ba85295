"""Synthesis for the best teacher: each target needs only one successful example sequence."""
