"""Kernels that search the game between a teacher and a learner."""
