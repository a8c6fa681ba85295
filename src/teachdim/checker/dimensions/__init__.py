"""Checks keys, nctd, the dimensions defined by shattering, and the further measures."""
