"""Checks designed learners, and lower bounds on the cost of their family."""
