"""The command line.

The commands are grouped by topic in the ``*_commands`` modules and registered in `program.COMMANDS`. Those
modules import `running` and the solvers only inside a command, so that ``--help`` does not load NumPy.
"""
