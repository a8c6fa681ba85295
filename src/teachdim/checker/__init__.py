"""The checker: literal implementations of the definitions, which share no code with the solvers.

Each subpackage checks one topic, and `result.check_result` is the entry point.
`result.WITNESS_CHECKS` maps each witness kind to its check function. To add a kind, write a function from
a `Claim` to a description of what it proves, and register it there.
"""
