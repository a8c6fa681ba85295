"""Algorithms on arrays. They know no row or column names."""
