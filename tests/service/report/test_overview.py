"""/samples, thinned for a plot."""

from tests.service.report.cases import classes


def test_thinned_samples_are_whole_rows_and_keep_outliers_and_rare_classes(client):
    data = classes(n=3000)
    data.X[1234] += 30
    body = {"X": data.X.tolist(), "y": [*data.y[:-12], *["rare"] * 12], "n_components": 2}
    path = f"/models/{client.post('/train', json=body).json()['model_id']}/samples"
    whole, thin = client.get(path).json(), client.get(path, params={"thin_to": 300}).json()
    assert 100 < len(thin["sample_ids"]) <= 300
    assert "1235" in thin["sample_ids"]
    assert "rare" in thin["observed_labels"]
    rows = [int(name) - 1 for name in thin["sample_ids"]]
    for name, column in whole.items():
        assert thin[name] == ([column[row] for row in rows] if isinstance(column, list) else column)
    assert client.get(path, params={"thin_to": 3000}).json() == whole
