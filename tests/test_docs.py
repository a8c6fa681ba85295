"""The examples in the manual: ``pycon`` blocks are doctests, and ``console`` blocks are run.

A ``console public-data`` block reads a file that is not in the repository, and is skipped without it.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import teachdim as td

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
CODE_BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def list_code_blocks(page, languages=("pycon", "console")):
    blocks = CODE_BLOCK.findall(page.read_text("utf-8"))
    return [(language, block) for language, block in blocks if language in languages]


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_valid_link(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


def check_console(block):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        run = command.removeprefix("python -m pip install -q uv && python -m uv run ")
        done = subprocess.run(run, shell=True, env=environment, capture_output=True, encoding="utf-8")
        output = done.stderr + done.stdout
        assert doctest.OutputChecker().check_output(expected, output, FLAGS), f"$ {command}\n{output}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if list_code_blocks(page)], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, block in list_code_blocks(page):
        if language == "console":
            check_console(block)
        else:
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
            names = test.globs


@pytest.mark.parametrize(
    "block",
    [block for _, block in list_code_blocks(ROOT / "README.md", ["console public-data"])],
    ids=lambda block: block.split()[3],
)
def test_gallery_on_public_data(block, data, tmp_path, monkeypatch):
    for path in data.glob("*/*"):
        if path.name in block.split():
            shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    check_console(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", read_prose(page))
    assert [link for link in links if not is_valid_link(page, link)] == []


def test_pages_named_in_the_source_exist():
    source = "\n".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    links = re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source)
    assert [link for link in links if not is_valid_link(ROOT / "README.md", link)] == []


def test_the_built_in_example_is_the_example_file():
    assert td.load("mammals").to_frame().equals(td.load(ROOT / "examples/mammals.csv").to_frame())
