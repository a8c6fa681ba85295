"""Errors, label matrices, hypothesis classes, bounds and results. It depends on NumPy alone."""
