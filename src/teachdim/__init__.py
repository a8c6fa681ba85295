"""Exact machine teaching: the fewest examples that bring a learner to the right hypothesis, with proof.

>>> import teachdim as td
>>> td.teaching_dimension(td.load("warmuth")).value
3
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

# The type stub lists the public names. Each is imported on first use, so that `--help` does not load Numba.
_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_MODULE_BY_NAME = {name: module for module, name in re.findall(r"from (\S+) import \(?\s*(\w+) as", _STUB)}
_SUBMODULES = {"automata", "learners", "plots"}
__all__ = sorted(_MODULE_BY_NAME.keys() - _SUBMODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'teachdim' has no attribute {name!r}")
    module = _MODULE_BY_NAME[name]
    value = import_module(f"{module}.{name}") if name in _SUBMODULES else getattr(import_module(module), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(_MODULE_BY_NAME.keys() - {"plots"})  # tools that read every name must not need Matplotlib
