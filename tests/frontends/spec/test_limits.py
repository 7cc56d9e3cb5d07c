"""Input past a limit is refused before it takes much memory: all of it is tried under one cap."""

import json
import os
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from bayescheck import limits
from tests.frontends.spec.writing import spec_text

pytest.importorskip("resource")

MEMORY_CAP = 2**30
CAPPED = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_CAP}, {MEMORY_CAP}))
import bayescheck as bc
for path in sys.argv[1:]:
    try:
        print(json.dumps(repr(bc.load(path))), flush=True)
    except bc.BadInput as error:
        print(json.dumps(str(error)), flush=True)
"""


def over(table):
    return spec_text(f"tables: {{row: {table}}}", "y[row] ~ Poisson(1)")


LAUGHS = "".join(f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
WIDE = "dims: {a: 1..100000, b: 1..100000}"
PAST_A_LIMIT = {
    "size": ("#" * (limits.SPEC_BYTES + 1), "1,000,000 bytes"),
    "yaml depth": ("title: " + "[" * 100_000, "20 deep"),
    "aliases": (spec_text(f"data:\n  a0: &a0 [1, 1]\n{LAUGHS}", "x = 1"), "500,000 values"),
    "own alias": (spec_text("data: {a: &a [*a]}", "x = 1"), "nests too deep"),
    "long aliases": (f"model: x = 1\nask: [&a E({'1+' * 99}1{' ' * 50_000}){', *a' * 9999}]", "aliases"),
    "statements": (spec_text("", *(f"x{n} = 1" for n in range(5001))), "5,000 statements"),
    "brackets": (spec_text("", "x = " + "(" * 5000 + "1" + ")" * 5000), "too many nested"),
    "long sum": (spec_text("", "x = " + "1+" * 100_000 + "1"), "200 deep"),
    "range": (spec_text("dims: {k: 1..99999999999}", "x = 1"), "10,000,000 labels"),
    "ranges": (spec_text("dims:\n" + "".join(f"  k{n}: 1..9000000\n" for n in range(99)), "x = 1"), "labels"),
    "array": (spec_text(WIDE, "x[a, b] ~ Normal(0, 1)"), "20,000,000 cells"),
    "hidden array": (spec_text(WIDE, "x = sum(sum(a * b, a), b)"), "20,000,000 cells"),
    "arrays": (spec_text("dims: {k: 1..9000000}", *(f"x{n}[k] ~ Flat()" for n in range(99))), "cells in all"),
    "power": (spec_text("", "x = 9**9**9**9"), "too large"),
    "digits": (spec_text("", "x = " + "9" * 400), "too large"),
    "table bytes": (over("huge.csv"), "500,000,000 bytes"),
    "table rows": (over("long.csv"), "10,000,000 rows"),
    "table cells": (over("wide.csv"), "100,000,000 cells"),
    "packed workbook": (over("packed.xlsx"), "unpacks to more"),
    "sparse workbook": (over("sparse.xlsx"), "XFD1048576"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(limits.TABLE_BYTES + 1)
    (folder / "long.csv").write_text("y\n" + "1\n" * (limits.TABLE_ROWS + 1))
    (folder / "wide.csv").write_text("y" + ",x" * 10_000 + "\n1" * 20_000)
    with zipfile.ZipFile(folder / "packed.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "")
        archive.infolist()[0].file_size = limits.TABLE_BYTES + 1
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD1048576"] = "y", 1, "stray"
    book.save(folder / "sparse.xlsx")
    for name, (text, _) in PAST_A_LIMIT.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-c", CAPPED, *PAST_A_LIMIT]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    said = dict(zip(PAST_A_LIMIT, map(json.loads, done.stdout.splitlines()), strict=False))
    return dict.fromkeys(PAST_A_LIMIT, done.stderr[-500:]) | said


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_refusal_under_a_memory_cap(messages, name):
    assert PAST_A_LIMIT[name][1] in messages[name]
