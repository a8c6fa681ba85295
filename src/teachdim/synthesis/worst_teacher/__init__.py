"""Synthesis for the teachers ``worst`` and ``shortest``: the learner must succeed for every response."""
