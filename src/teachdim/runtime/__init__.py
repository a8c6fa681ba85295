"""Budgets, threads, tasks, the portfolio scheduler and the JIT decorators."""
