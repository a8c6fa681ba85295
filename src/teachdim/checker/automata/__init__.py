"""Checks test suites and counterexamples for a saved machine."""
