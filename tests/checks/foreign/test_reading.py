import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescheck as bc
from bayescheck.checks.foreign import foreign_fit
from bayescheck.model.preparation import prepare
from bayescheck.results.posterior import Settings

MODEL = bc.parse("""
dims: {site: [north, south], dose: [2, 1], urn: [A, B, C]}
model: |
  theta ~ Beta(2, 2)
  rate[site, dose] ~ Beta(2, 2)
  picked ~ Categorical(over=urn)
""")
RNG = np.random.default_rng(0)
THETA, RATE, PICKED = RNG.random((2, 40)), RNG.random((2, 40, 2, 2)), RNG.integers(3, size=(2, 40))
PLAIN = "theta,picked\n0.25,A\n0.5,C\n0.125,B\n0.75,A\n"


def read(draws, names=None):
    return foreign_fit(MODEL, prepare(MODEL), draws, names or {}, Settings(seed=1)).posterior


def assert_holds(posterior, **expected):
    assert posterior.draws.values.keys() == expected.keys()
    for name, values in expected.items():
        assert posterior.draws.runs == len(values)
        assert np.array_equal(np.moveaxis(posterior.draws.values[name], -1, 0), np.concatenate(values))


def saved(tmp_path, content, name="draws.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def labelled(values, **coords):
    return xr.DataArray(values, coords, ["chain", "draw", *coords])


def test_arrays_with_and_without_a_chain_axis():
    assert_holds(read({"theta": THETA, "rate": RATE, "other": THETA}), theta=THETA, rate=RATE)
    assert_holds(read({"theta": list(THETA[0]), "rate": RATE[0]}), theta=THETA[:1], rate=RATE[:1])


@pytest.mark.parametrize(
    "rate",
    [
        labelled(RATE, site=["north", "south"], dose=[2, 1]).transpose("dose", "draw", "site", "chain"),
        labelled(RATE[:, :, ::-1, ::-1], site=["South", "North"], dose=[1.0, 2.0]),
        labelled(RATE.swapaxes(2, 3), amount=[2, 1], place=["north", "south"]),
        labelled(RATE, rate_dim_0=[0, 1], rate_dim_1=[0, 1]),
        labelled(RATE, site=["N", "S"], dose=["high", "low"]),
    ],
)
def test_dims_in_another_order_or_with_other_labels(rate):
    assert_holds(read(xr.Dataset({"rate": rate})), rate=RATE)


def test_labels_by_text_or_position():
    text = np.array(["A", "b", "C"])[PICKED]
    for draws in (PICKED, PICKED + 1, text, text.astype("S"), text.astype(object)):
        assert_holds(read({"picked": draws}), picked=PICKED)
    reordered = xr.Dataset({"picked": (("chain", "draw"), 2 - PICKED, {"over": "jar"})}, {"jar": list("CBA")})
    assert_holds(read(reordered), picked=PICKED)


def test_our_own_result_survives_a_file(tmp_path):
    tree = bc.fit(MODEL, ess=200, seed=1)
    tree.to_netcdf(tmp_path / "saved")
    assert_holds(
        read(tmp_path / "saved"), **{name: x.values for name, x in tree["posterior"].data_vars.items()}
    )


def test_names_map_variables_and_cells():
    assert_holds(read({"p": THETA, "r": RATE}, {"p": "theta", "rate": "r"}), theta=THETA, rate=RATE)
    cells = {"a": "rate[south,1]", "b": "rate[north,1]", "c": "rate[south,2]", "d": "rate[north,2]"}
    draws = {"a": RATE[..., 1, 1], "b": RATE[..., 0, 1], "c": RATE[..., 1, 0], "d": RATE[..., 0, 0]}
    assert_holds(read(draws, cells), rate=RATE)


@pytest.mark.parametrize("cell", ["rate.{}.{}", "rate[{},{}]"])
def test_cmdstan_files_count_from_one_and_lose_their_warm_up(tmp_path, cell):
    def output(chain):
        header = ["lp__", "divergent__", *(cell.format(i, j) for j in (1, 2) for i in (1, 2)), "picked"]
        rows = np.column_stack(
            [THETA[chain], np.arange(40) < 3, RATE[chain].reshape(40, 4, order="F"), PICKED[chain] % 2 + 1]
        )
        draws = "\n".join(",".join(map(repr, row)) for row in rows.tolist())
        warm_up = "0,1,9,9,9,9,1\n# Adaptation terminated\n# 1, 2"
        return f"# model = m\n{','.join(header)}\n{warm_up}\n{draws}\n# \n# Elapsed\n"

    files = [saved(tmp_path, output(chain), f"output_{chain}.csv") for chain in (0, 1)]
    for draws in (files, saved(tmp_path, output(0) + output(1))):
        posterior = read(draws)
        assert_holds(posterior, rate=RATE[..., ::-1], picked=PICKED % 2)  # The doses are 2, 1.
        assert posterior.draws.stats["diverging"].sum() == 6


def test_a_chain_column_sorts_interleaved_rows(tmp_path):
    frame = xr.Dataset({"theta": labelled(THETA)}).to_dataframe(["draw", "chain"])[::-1]
    frame.to_csv(tmp_path / "draws.csv")
    for draws in (frame, tmp_path / "draws.csv"):
        assert_holds(read(draws), theta=THETA)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", ", ").replace("\n", ",\n\n"),
        f"My draws of theta,\n,\n{PLAIN},\n",
        '"","theta","picked"\n"1",0.25,"A"\n"2",0.5,"C"\n"3",1.25e-1,"B"\n"4",0.75,"A"',
    ],
)
def test_csv_as_people_save_it(tmp_path, content):
    assert_holds(read(saved(tmp_path, content)), theta=[[0.25, 0.5, 0.125, 0.75]], picked=[[0, 2, 1, 0]])


def test_copies_of_a_chain_count_once():
    posterior = read({"theta": THETA[[0, 1, 0, 0]]})
    assert_holds(posterior, theta=THETA)
    assert "own seed" in posterior.notes[0]


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({"p": THETA}, r"none of the variables in the draws \(p\).*theta.*--name"),
        ({}, "there are none"),
        (THETA, "arrays by name"),
        ({"rate": THETA}, r"\(chain, draw, site: 2, dose: 2\)"),
        ({"theta": THETA, "rate": RATE[:, :30]}, "differ in their chains and draws"),
        ({"theta": [[0.1, 0.2], [0.3]]}, "differ in length"),
        ({"theta": []}, "only 0 draws"),
        ({"picked": PICKED * 2}, "not the position of a label"),
        ({"picked": ["A", "B", "D", "A"]}, "`D`, which is not a label"),
        ({"rate": labelled(RATE, site=["north", "east"], dose=[2, 1])}, "north, east"),
        (
            pd.DataFrame({"rate[north,1]": THETA[0], "rate[south,2]": THETA[0]}),
            "no column for the cell north, 2",
        ),
        (xr.DataTree.from_dict({"prior": xr.Dataset({"theta": labelled(THETA)})}), "no `posterior` group"),
        ("absent.csv", "no such file"),
    ],
)
def test_unusable_draws_are_refused(draws, message):
    with pytest.raises(bc.BadInput, match=message):
        read(draws)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no draws"),
        ("theta\n", "no draws under the header"),
        ("0.1\n0.2\n", "header row"),
        ("p,q\n1,2\n", r"draws \(p, q\)"),
        (PLAIN.replace("0.5", ""), "csv:3: the draws of `theta` hold a blank"),
        (PLAIN.replace("0.125", "oops"), "csv:4: .*`oops`"),
        (PLAIN.replace("0.5", "0,5"), "csv:3: "),
        ("chain,draw,theta\n" + "0,0,0.5\n" * 5, "same `chain` and `draw`"),
        (b"\x89HDF\r\n\x1a\n cut short", "cannot read this netCDF file"),
    ],
)
def test_unusable_files_are_refused(tmp_path, content, message):
    with pytest.raises(bc.BadInput, match=message):
        read(saved(tmp_path, content))


def test_a_misspelt_name_is_refused():
    with pytest.raises(bc.BadInput, match="Did you mean `theta`"):
        read({"p": THETA}, {"p": "thetta"})
