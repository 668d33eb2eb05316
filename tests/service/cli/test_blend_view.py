"""What the command line shows of `auto`."""

import json
import shlex

import pandas as pd
import pytest

from tests.pages import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("name", ["{}", "it's at {} $(x), too"])
def test_the_printed_flags_train_the_recipe(plserve, tmp_path, name):
    spectra = pd.read_csv(ROOT / "tests/data/gasoline.csv", index_col=0).iloc[:, ::8]
    spectra.columns = ["octane", *map(name.format, spectra.columns[1:])]
    spectra.to_csv(path := tmp_path / "spectra.csv")
    given = ["train", path, "--target", "octane", "--cv", "2"]
    shown = plserve(*given, "--engine", "auto").out
    assert "Members of the blend" in shown and "Plain PLS, held out" in shown

    blend = json.loads(plserve("models", "show", shown.split()[1], "--json").out)
    flags = shlex.split(shown.splitlines()[-1])
    single = json.loads(plserve(*given, *flags, "--json").out)
    assert single["engine"] == "pls"
    for option in ("scale", "n_components"):
        assert single["options"][option] == blend["recipe"][option]
    at = flags.index("--preprocess")
    flags[at + 1] = json.dumps(blend["recipe"]["preprocess"])
    assert json.loads(plserve(*given, *flags, "--json").out)["validation"] == single["validation"]
