"""Training on a table whose `samples` sheet lacks a sample."""

import numpy as np
import pytest

from tests.service.api.helpers import assert_same, ok


@pytest.mark.parametrize("target", ["u", '["u", "v"]'])
@pytest.mark.parametrize("role", [{"weight_column": "w"}, {"group_column": "lot"}])
def test_a_sample_that_the_sheet_lacks_is_left_out(client, target, role):
    X = np.random.default_rng(0).normal(size=(13, 3)).round(3)
    rows = [f"s{at},{a},{b},{c}" for at, (a, b, c) in enumerate(X)]
    listed = [
        f"s{at},{a + b:.3f},{b - c:.3f},{1 + at % 2},L{at // 2}" for at, (a, b, c) in enumerate(X)
    ]

    def trained(rows):
        files = {
            "file": "\n".join(["id,a,b,c", *rows]),
            "samples": "\n".join(["id,u,v,w,lot", *listed[:-1]]),
        }
        return ok(client.post("/train", files=files, data={"target": target} | role), 201)

    lacking, clean = trained(rows), trained(rows[:-1])
    assert "samples_not_listed" in [warning["code"] for warning in lacking["warnings"]]
    assert lacking["n_samples"] == 12
    assert_same(lacking["validation"]["press"], clean["validation"]["press"])
