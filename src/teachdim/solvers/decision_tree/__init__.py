"""Optimal decision trees: the shallowest key and the deepest mistake tree."""
