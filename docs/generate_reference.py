"""Write docs/reference.md from the public docstrings: python docs/generate_reference.py"""

import inspect
import re
from annotationlib import Format
from pathlib import Path

import teachdim as td

REFERENCE_PATH = Path(__file__).with_name("reference.md")
HEADER = """# Python reference

Generated from the docstrings, which `help()` also shows. Start with the [Python guide](api.md).
"""
SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def iter_public_objects():
    """Yield the qualified name and the value of each exported function and class."""
    modules = {"td": td, "td.learners": td.learners, "td.automata": td.automata, "td.plots": td.plots}
    for prefix, module in modules.items():
        for name in sorted(module.__all__, key=str.lower):
            yield f"{prefix}.{name}", getattr(module, name)


def iter_documented_methods(cls):
    """Yield the public methods of a class, which are those with a numpydoc example."""
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        if not name.startswith("_") and "Examples\n---" in (inspect.getdoc(method) or ""):
            yield name, method


def format_signature(value):
    try:
        signature = inspect.signature(value, annotation_format=Format.STRING)
    except ValueError:  # exceptions have no signature
        return "(…)"
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def format_section(title, body):
    if title == "Examples":
        return f"```python\n{body}\n```"
    if title not in ("Parameters", "Returns", "Attributes", "Raises", "Yields"):
        return f"{title}: {body}"
    items = []
    for entry in re.split(r"\n(?=\S)", body):
        term, _, description = entry.partition("\n")
        items.append(f"- `{term}`" + (f": {' '.join(description.split())}" if description.strip() else ""))
    return f"{title}:\n\n" + "\n".join(items)


def format_entry(heading_marks, name, value):
    summary, *sections = SECTION_HEADING.split(inspect.getdoc(value))
    parts = [f"{heading_marks} {name}"]
    if not inspect.isclass(value) or "Parameters" in sections:
        parts.append(f"`{name.rpartition('.')[2]}{format_signature(value)}`")
    parts.append(summary.strip())
    parts += map(format_section, sections[::2], (body.strip() for body in sections[1::2]))
    return "\n\n".join(parts) + "\n"


def build_reference():
    entries = [HEADER]
    for name, value in iter_public_objects():
        entries.append(format_entry("##", name, value))
        for method_name, method in iter_documented_methods(value) if inspect.isclass(value) else ():
            entries.append(format_entry("###", f"{name}.{method_name}", method))
    return "\n".join(entries)


if __name__ == "__main__":
    REFERENCE_PATH.write_text(build_reference(), "utf-8")
