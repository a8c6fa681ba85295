"""Exhaustive and local search for binary classes that satisfy a condition on their measures."""
