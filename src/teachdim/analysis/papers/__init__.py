"""The results of both papers, recomputed and compared with the published values."""
