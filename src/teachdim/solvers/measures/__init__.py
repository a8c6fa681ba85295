"""Solvers for std, xtd, star, sdc, ucs and natarajan. Each tightens a `Bounds`, and may raise `Stopped`."""
