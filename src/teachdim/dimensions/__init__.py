"""The dimensions of a class: each module validates arguments, runs a solver and builds the witness."""
