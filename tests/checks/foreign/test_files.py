import bz2
import gzip
import json
import lzma
import pickle
import shutil
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescheck as bc
from bayescheck import limits
from tests.checks.foreign.test_reading import PICKED, PLAIN, RATE, THETA, assert_holds, labelled, read, saved

CELLS = {"theta": THETA, "picked": PICKED % 2 + 1} | {
    f"rate[{i + 1},{j + 1}]": RATE[..., i, 1 - j] for j in (0, 1) for i in (0, 1)
}
TREE = xr.DataTree.from_dict(
    {
        "posterior": xr.Dataset(
            {"theta": labelled(THETA), "rate": labelled(RATE, site=["north", "south"], dose=[2, 1])}
        ),
        "sample_stats": xr.Dataset({"diverging": labelled(THETA < 0.1)}),
    }
)
writes_zarr = pytest.mark.filterwarnings("ignore::Warning:zarr")


def zipped(path, members):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def coda_files(folder):
    """Laid out as JAGS 4 writes them."""
    for chain in (0, 1):
        rows = (f"{1001 + at}  {x}\n" for cell in CELLS.values() for at, x in enumerate(cell[chain]))
        saved(folder, "".join(rows), f"CODAchain{chain + 1}.txt")
    index = (f"{name} {40 * at + 1} {40 * at + 40}\n" for at, name in enumerate(CELLS))
    return saved(folder, "".join(index), "CODAindex.txt")


def test_coda_is_given_by_its_index_and_counts_from_one(tmp_path):
    index = coda_files(tmp_path)
    files = sorted(tmp_path.iterdir())
    archive = zipped(tmp_path / "run.zip", {file.name: file.read_bytes() for file in files})
    for draws in (index, files, archive):
        posterior = read(draws)
        assert posterior.draws.values["rate"] == pytest.approx(np.moveaxis(np.concatenate(RATE), 0, -1))
        assert np.array_equal(posterior.draws.values["picked"], PICKED.ravel() % 2)
        assert "Read the chains CODAchain1.txt, CODAchain2.txt." in posterior.notes


def test_coda_monitors_are_joined_by_iteration(tmp_path):
    theta = "".join(f"{at} {at / 16}\n" for at in range(1, 9))
    saved(tmp_path, f"{theta}2 1\n4 3\n6 2\n8 1\n", "coda1.txt")
    posterior = read(saved(tmp_path, "theta\t1\t8\r\npicked\t9\t12\r\n", "codaIndex.txt"))
    assert_holds(posterior, theta=[[0.125, 0.25, 0.375, 0.5]], picked=[[0, 2, 1, 0]])


def test_coda_files_that_do_not_belong_together_are_refused(tmp_path):
    index = coda_files(tmp_path)
    with pytest.raises(bc.BadInput, match="give its index file"):
        read(tmp_path / "CODAchain1.txt")
    with pytest.raises(bc.BadInput, match="chains were not found"):
        read(shutil.copy(index, tmp_path / "other_index.txt"))
    saved(tmp_path, "1 0.5\n2 0.5\n", "CODAchain3.txt")
    with pytest.raises(bc.BadInput, match=r"CODAchain3\.txt: this chain has 2 rows, but its index lists 240"):
        read(index)


def test_posteriordb(tmp_path):
    chains = [{name: values[chain].tolist() for name, values in CELLS.items()} for chain in (0, 1)]
    archive = zipped(tmp_path / "m.json.zip", {"m.json": json.dumps(chains), "__MACOSX/._m.json": "\0"})
    assert_holds(read(archive), theta=THETA, rate=RATE, picked=PICKED % 2)


def test_arrays_by_name(tmp_path):
    np.savez_compressed(tmp_path / "draws.npz", theta=THETA, rate=RATE)
    as_json = saved(tmp_path, json.dumps({"theta": THETA.tolist(), "rate": RATE.tolist()}))
    for draws in (tmp_path / "draws.npz", as_json):
        assert_holds(read(draws), theta=THETA, rate=RATE)


def test_parquet_with_chains_in_its_index(tmp_path):
    table = xr.Dataset({"theta": labelled(THETA), "y[1]": labelled(THETA)}).to_dataframe(["draw", "chain"])
    table.to_parquet(tmp_path / "draws.parquet")
    assert_holds(read(tmp_path / "draws.parquet"), theta=THETA)


@writes_zarr
@pytest.mark.parametrize("version", [2, 3])
def test_zarr_as_a_folder_or_zipped(tmp_path, version):
    TREE.to_zarr(tmp_path / "run.zarr", zarr_format=version)
    for draws in (tmp_path / "run.zarr", shutil.make_archive(tmp_path / "run", "zip", tmp_path, "run.zarr")):
        posterior = read(draws)
        assert_holds(posterior, theta=THETA, rate=RATE)
        assert posterior.draws.stats["diverging"].sum() == np.sum(THETA < 0.1)


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compressed_files(tmp_path, library):
    records = json.dumps([{"theta": theta} for theta in (0.25, 0.5, 0.125, 0.75)])
    netcdf = bytes(xr.Dataset({"theta": ("draw", [0.25, 0.5, 0.125, 0.75])}).to_netcdf(engine="h5netcdf"))
    for content in (f"Run 1 2027\n{PLAIN}".encode(), records.encode(), netcdf):
        draws = read(saved(tmp_path, library.compress(content))).draws
        assert draws.values["theta"].tolist() == [0.25, 0.5, 0.125, 0.75]


def test_a_stan_file_with_many_unused_columns(tmp_path):
    header = ",".join(["lp__", *(f"log_lik.{n}" for n in range(8500)), "theta"])
    header += "".join(f",y_rep.{n}" for n in range(8500))
    unused = ",-1.2345678" * 8500
    rows = "".join(f"-1{unused},{theta}{unused}\n" for theta in (0.25, 0.5, 0.125, 0.75))
    posterior = read(saved(tmp_path, f"# method = sample\n{header}\n{rows}"))
    assert_holds(posterior, theta=[[0.25, 0.5, 0.125, 0.75]])
    assert posterior.notes == ("Not in the model, so not compared: y_rep.",)


@pytest.mark.parametrize("column", ["b.2.1", "b[2,1]"])
@pytest.mark.parametrize("name", ["b.2.1", "b[2,1]", "b[2, 1]"])
def test_a_mapped_cell_may_have_either_spelling(tmp_path, column, name):
    pd.DataFrame({"b.1.1": THETA[1], column: THETA[0].round(3)}).to_csv(tmp_path / "draws.csv", index=False)
    assert_holds(read(tmp_path / "draws.csv", {name: "theta"}), theta=THETA[:1].round(3))


@writes_zarr
def test_nothing_is_unpickled(tmp_path, monkeypatch):
    np.savez(tmp_path / "draws.npz", theta={"a": 1})
    TREE.to_zarr(tmp_path / "run.zarr", zarr_format=2)
    metadata = tmp_path / "run.zarr/posterior/theta/.zarray"
    pickled = {"dtype": "|O", "fill_value": None, "filters": [{"id": "vlen-utf8"}, {"id": "pickle"}]}
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | pickled))
    plain = saved(tmp_path, gzip.compress(pickle.dumps({"theta": THETA})))
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("unpickled"))
    for draws in (tmp_path / "draws.npz", tmp_path / "run.zarr", plain):
        with pytest.raises(bc.BadInput, match="unpickling can run any code"):
            read(draws)


@writes_zarr
def test_the_unpacked_size_has_a_limit(tmp_path, monkeypatch):
    text, zeros = "theta\n" + "0.5\n" * 10_000, np.zeros((2, 5000))
    np.savez_compressed(tmp_path / "draws.npz", theta=zeros)
    pd.DataFrame({"theta": zeros.ravel()}).to_parquet(tmp_path / "draws.parquet")
    xr.Dataset({"theta": labelled(zeros)}).to_zarr(tmp_path / "draws.zarr")
    zipped(tmp_path / "draws.zip", {"draws.csv": text})
    saved(tmp_path, gzip.compress(text.encode()))
    monkeypatch.setattr(limits, "TABLE_BYTES", 20_000)
    for draws in tmp_path.iterdir():
        with pytest.raises(bc.BadInput, match="unpacked, this is past the limit of 20,000 bytes"):
            read(draws)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(PLAIN.encode())[:-12], "cannot read this compressed file"),
        (b"PK\x03\x04 cut short", "cannot read this zip file"),
        (b"PAR1 cut short", "cannot read this Parquet file"),
        ('[{"theta": [0.1,', "cannot read this JSON file"),
        ("[0.1, 0.2]", "does not name its variables"),
        (gzip.compress(b"X\n\0\0\0\3"), "R's own format"),
        (bytes(range(256)), "Draws are read from netCDF, zarr"),
    ],
    ids=range(7),
)
def test_damaged_and_unknown_files_are_refused(tmp_path, content, message):
    with pytest.raises(bc.BadInput, match=message):
        read(saved(tmp_path, content))
