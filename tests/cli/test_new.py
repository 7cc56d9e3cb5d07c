import json
from pathlib import Path

import pytest

import bayescheck as bc
from bayescheck.cli.new import new

EXAMPLES = sorted(path.stem for path in Path("models").glob("*.yaml"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_lists_every_example_with_its_title(capsys):
    new(as_json=True)
    titles = json.loads(capsys.readouterr().out)["examples"]
    assert sorted(titles) == EXAMPLES
    assert all(titles.values())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_copy_loads_where_it_lands(name):
    new(name)
    assert sorted(bc.load(f"{name}.yaml").origin.files) == sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("present", ["clinics.yaml", "clinics.csv"])
def test_it_writes_nothing_if_one_file_is_there(present):
    Path(present).write_text("mine")
    with pytest.raises(bc.BadInput, match=f"{present}: nothing was written"):
        new("clinics")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {present: "mine"}


def test_a_misspelt_example():
    with pytest.raises(bc.BadInput, match="Did you mean `coin`"):
        new("coins")
