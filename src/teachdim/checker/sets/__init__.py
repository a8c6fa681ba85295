"""Checks sets of columns: teaching sets, td, rtd, diagnoses and panels."""
