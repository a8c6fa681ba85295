"""Synthesis for the random teacher. Floats guide the search; reported costs are exact or rounded safely."""
