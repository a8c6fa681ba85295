"""Every public name is documented, and the reference page shows the current docstrings."""

import inspect
import runpy
from annotationlib import Format
from pathlib import Path

import pytest

GENERATOR = runpy.run_path(Path(__file__).parents[1] / "docs" / "generate_reference.py")
PUBLIC_OBJECTS = dict(GENERATOR["iter_public_objects"]())


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_has_numpydoc_sections(name):
    value = PUBLIC_OBJECTS[name]
    docstring = inspect.getdoc(value)
    assert "Examples\n---" in docstring
    if inspect.isclass(value):
        return
    signature = inspect.signature(value, annotation_format=Format.STRING)
    assert "Returns\n---" in docstring or signature.return_annotation == "None"
    for parameter in signature.parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.name in docstring.partition("Parameters\n---")[2]


def test_reference_page_is_current():
    assert GENERATOR["REFERENCE_PATH"].read_text("utf-8") == GENERATOR["build_reference"]()
