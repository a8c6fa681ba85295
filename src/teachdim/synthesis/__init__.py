"""Synthesis of the optimal learner in a family.

`learner_design` is the entry point, and dispatches to the ``search`` module of the teacher's subpackage.
`problem` and `query_problem` define the instance that the searches share, and count their work.
"""
