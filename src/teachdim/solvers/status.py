"""The status codes that search kernels return. They are negative, so a kernel can return a count instead."""

#: A solution within the requested limit exists.
FOUND = -1
#: The search space is exhausted: no solution within the requested limit exists.
EXHAUSTED = -2
#: A computation without a yes/no outcome is complete.
DONE = -3
#: The work limit was reached, or the stop flag was set.
PAUSED = -4
#: An iterative method has converged without deciding the question.
STAGNATED = -5
#: The caller must enlarge an output array or a table.
NEEDS_CAPACITY = -6
#: The caller must enlarge the search stack.
NEEDS_STACK = -7
#: The caller must evaluate the learner's update in Python.
NEEDS_CHOICE = -8
#: The caller must list a row's neighbours.
NEEDS_NEIGHBOURS = -9
#: The learner can query a row to which the teacher has no counterexample.
NO_COUNTEREXAMPLE = -10

#: Infinity for the costs and work limits of hitting sets. Twice this still fits in an int64.
INFINITE_COST = 1 << 61
#: Infinity for the length of a game. It leaves the high bits of an int64 free for packing.
UNREACHABLE_COST = 1 << 40
