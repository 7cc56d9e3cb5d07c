"""Every example in the docs runs and prints what it shows, and the docs agree with the code."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import bayescheck as bc
from bayescheck.cli import app
from scripts import write_api

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
# The examples of the API page run as doctests.
PAGES = [ROOT / "README.md", *(page for page in MANUAL if page != write_api.PAGE)]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', flags=re.MULTILINE | re.DOTALL)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run_and_links_lead_somewhere(page, command, tmp_path, monkeypatch):
    def run(line):
        status, printed, said = command(*shlex.split(line, comments=True))
        assert status == 0, (line, said)
        return printed

    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
        if page in MANUAL:
            assert (page.parent / target).resolve().is_relative_to(ROOT / "docs"), f"the site lacks {target}"
    shutil.copytree(ROOT / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, file, block in BLOCK.findall(text):
        if file and Path(file).exists():
            assert block in Path(file).read_text(encoding="utf-8")
        elif file:
            Path(file).write_text(block, encoding="utf-8")
        elif language == "yaml":
            Path("models/from_docs.yaml").write_text(block, encoding="utf-8")
            assert bc.load("models/from_docs.yaml").random
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(block, namespace, page.name, None, None)
            assert not doctest.DocTestRunner(optionflags=LOOSELY).run(session, clear_globs=False).failed
            namespace = session.globs
        elif language == "sh":
            for line in re.findall(r"^bayescheck (.*)", block, flags=re.MULTILINE):
                run(line)
        elif language == "console":
            line, shown = block.removeprefix("$ bayescheck ").split("\n", 1)
            printed = run(line)
            assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), printed


def test_the_site_lists_every_page():
    listed = re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text(encoding="utf-8"))
    assert sorted(ROOT / "docs" / name for name in listed) == MANUAL


def test_the_api_page_has_the_docstring_of_all_that_is_public():
    assert write_api.PAGE.read_text(encoding="utf-8") == write_api.page(), "run scripts/write_api.py"
    described = [thing for things in write_api.SECTIONS.values() for thing in things.values()]
    public = [getattr(bc, name) for name in bc.__all__]
    assert [thing for thing in public if callable(thing) and thing not in described] == []


def test_the_command_line_page_lists_exactly_the_options_that_exist():
    page = (ROOT / "docs" / "reference" / "command-line.md").read_text(encoding="utf-8")
    commands = typer.main.get_command(app).commands
    existing = {
        (name, option)
        for name, c in commands.items()
        for p in c.params
        for option in p.opts
        if option[0] == "-"
    }
    rows = re.findall(r"^\| `(--[\w-]+)[^|]*\| ([a-z, ]+) \|", page, flags=re.MULTILINE)
    assert {(name, option) for option, names in rows for name in names.split(", ")} == existing
