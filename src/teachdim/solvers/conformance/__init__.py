"""Complete test suites for deterministic machines: constructions, lower bounds and an exact search."""
