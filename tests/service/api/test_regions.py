"""Typed regions and the short form of `cv`, by every way in."""

import json

import pandas as pd
import pytest

from plserve.cli import flags
from plserve.client.frames import split
from tests.models.helpers import latent
from tests.service.api.helpers import ok

AXIS = [str(1130 - 2 * column) for column in range(16)]


def frame(*extra):
    X, Y = latent(24, 16 + len(extra))
    ids = [f"s{row}" for row in range(24)]
    return pd.DataFrame(X, ids, [*AXIS, *extra]).assign(fat=Y[:, 0]).rename_axis("sample")


def upload(client, table, **fields):
    file = {"file": ("spectra.csv", table.to_csv())}
    return client.post("/train", files=file, data={"target": "fat", "n_components": 1} | fields)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {"features": "1104-1109"},
        {"features": ["1108 \N{EN DASH} 1106 nm", "1104"]},
        {"ignore": "1100-1102,1110-2000"},
        {"preprocess": json.dumps({"step": "select", "keep": "1104-1108"})},
    ],
    ids=str,
)
def test_an_upload_takes_regions(client, fields, transposed):
    table = frame().T if transposed else frame()
    summary = ok(upload(client, table, cv="venetian", **fields), 201)
    assert summary["options"]["cv"]["folds"] == "venetian"
    components = ok(client.get("/components", params={"model_id": summary["model_id"]}))
    assert components["feature_names"] == ["1108", "1106", "1104"]


@pytest.mark.parametrize("field", ["features", "ignore"])
def test_a_region_beside_the_axis_is_refused(client, field):
    problem = ok(upload(client, frame(), **{field: "1200-1350"}), 422)
    assert "'1200-1350'" in problem["detail"] and "from 1100 to 1130" in problem["detail"]


@pytest.mark.parametrize(
    ("extra", "expected"), [([], ["1108", "1106", "1104"]), (["1104-1108"], ["1104-1108"])]
)
def test_a_data_frame_takes_regions_unless_a_column_has_that_name(extra, expected):
    roles = {"target": "fat", "features": "1104-1108"}
    assert split(frame(*extra), roles, [], learning=True)[0]["feature_names"] == expected


def test_on_the_command_line_a_comma_may_part_regions_or_steps():
    assert flags._objects("step", "select:keep=1100-1350,1600-1800,snv") == [
        {"step": "select", "keep": "1100-1350,1600-1800"},
        {"step": "snv"},
    ]
