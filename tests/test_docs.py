"""Every example in the docs runs, and `--help` agrees with them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import bayescheck as bc
from bayescheck.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, command, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    shutil.copytree(ROOT / "models", tmp_path / "models")
    (tmp_path / "docs" / "figures").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, flags=re.MULTILINE | re.DOTALL):
        if language == "yaml":
            (tmp_path / "models" / "from_docs.yaml").write_text(block, encoding="utf-8")
            assert bc.load("models/from_docs.yaml").random
            (tmp_path / "models" / "from_docs.yaml").unlink()
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "sh":
            for line in re.findall(r"^bayescheck (.*)", block.replace("\\\n", ""), flags=re.MULTILINE):
                words = shlex.split(line, comments=True)
                expanded = [
                    path for word in words for path in (sorted(Path().glob(word)) if "*" in word else [word])
                ]
                status, _, said = command(*expanded)
                assert status == 0, (line, said)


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
