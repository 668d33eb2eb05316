"""The client and the command line adjust a model from arrays, frames and files alike."""

import json

import pandas as pd
import pytest

from tests.models.helpers import latent


def test_every_way_gives_the_same_adjustment(lab, plserve, name, tmp_path):
    X, Y = latent(52, 12)
    first = pd.DataFrame(X, columns=[f"f{column}" for column in range(12)])
    lab.train(first[:40].assign(fat=Y[:40, 0]), target="fat", alias=name)
    old, y = first[40:], Y[40:, 0]
    new = 1.1 * old + 2
    named = [frame.set_axis([f"s{row}" for row in range(12)]) for frame in (new, old)]
    named[0].assign(fat=y).to_csv(tmp_path / "new.csv")
    named[1][::-1].to_csv(tmp_path / "old.csv")

    expected = lab.adjust(name, new.to_numpy(), y, primary=old.to_numpy()).adjustment
    for record in (
        # Row numbers are no IDs, so these are paired by order.
        lab.adjust(name, new.assign(fat=y), primary=old.reset_index(drop=True)),
        lab.adjust(name, named[0], y, primary=named[1][::-1]),
        lab.adjust(name, tmp_path / "new.csv", primary=old.to_numpy()),
    ):
        assert record.adjustment.rmse.spectral == pytest.approx(expected.rmse.spectral)
    assert lab.adjust(name, new, primary=old).adjustment.against == "primary"

    command = ("adjust", name, tmp_path / "new.csv", "--primary", tmp_path / "old.csv")
    found = json.loads(plserve(*command, "--json").out)["adjustment"]
    assert found["rmse"]["spectral"] == pytest.approx(expected.rmse.spectral)
    assert "bias (in use)" in plserve(*command, "--method", "bias").out
