"""The commands, against a real server."""

import io
import json
import os

import numpy as np
import pytest

from plserve.store import Store
from tests.models.helpers import latent


@pytest.fixture
def model(plserve, table, name):
    plserve("train", table, "--target", "state", "--alias", name)
    return name


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def files(folder):
    return sorted(path.name for path in folder.iterdir())


def test_training_shows_the_columns_and_warns_apart(plserve, table):
    rows = table.read_text().splitlines()
    table.write_text("\n".join([f"{rows[0]},note", *(f"{row},fine" for row in rows[1:])]))
    run = plserve("train", table, "--target", "state")
    shown = {"Sample IDs sample", "Target state", "Features a ... f", "Ignored note"}
    assert shown | {"Held out 100.0% 100.0% 1.000"} <= set(lines(run.out))
    assert "note" in run.err
    assert "Warning" not in run.out


@pytest.mark.parametrize(
    "flags",
    [
        "--target state --engine perceptron --scale standard",
        "--target state --engine svm --kernel rbf --C 1 --gamma 0.1",
        "--target state --cv null",
        "--target a --target b --ignore state --nested --permutations 9 --cv 3",
        "--engine pca --ignore state",
    ],
)
def test_every_kind_of_model_can_be_shown(plserve, table, name, flags):
    trained = plserve("train", table, "--alias", name, *flags.split()).out
    assert plserve("models", "show", name).out == trained
    assert name in plserve("models", "--text", name).out
    assert "023" in plserve("predict", name, table).out
    assert "023" in plserve("components", name).out
    assert "023" in plserve("models", "samples", name).out
    assert "f" in plserve("models", "features", name).out.split()
    if "pca" not in flags:
        assert "Test set" in plserve("evaluate", name, table).out


@pytest.mark.parametrize(
    ("words", "path"),
    [("models samples", "/models/{}/samples"), ("models features", "/models/{}/features")],
)
def test_csv_and_json_are_the_services_own(plserve, server, table, name, words, path):
    plserve("train", table, "--target", "a", "--target", "b", "--alias", name)
    csv = server.http.get(path.format(name), headers={"Accept": "text/csv"})
    assert plserve(*words.split(), name, "-o", "-").out == csv.text
    assert plserve(*words.split(), name, "--json").json() == server.http.get(csv.url).json()


def test_file_in_file_out(plserve, model, table, study, tmp_path, monkeypatch):
    assert plserve("predict", model, table, "-o", "out.csv").out == ""
    assert (tmp_path / "out.csv").read_text().splitlines()[2].startswith("001,sick,")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(table.read_bytes())))
    plserve("predict", model, "-", "-o", "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["labels"] == study.labels


def test_strict_fails_on_a_doubtful_sample_but_writes_the_results(plserve, model, tmp_path):
    (tmp_path / "plate.csv").write_text("sample,a,b,c,d,e,f\ns1,10,10,10,10,10,10\n")
    plserve("predict", model, "plate.csv", "--strict")
    (tmp_path / "plate.csv").write_text("sample,a,b,c,d,e,f\ns1,10,10,10,10,10,900\n")
    assert "1 to review" in plserve("predict", model, "plate.csv").err
    plserve("predict", model, "plate.csv", "--strict", "-o", "out.csv", code=4)
    assert "review" in (tmp_path / "out.csv").read_text()


def test_strict_fails_on_a_model_that_was_not_validated(plserve, table, name):
    plserve("train", table, "--target", "state", "--cv", "null", "--alias", name)
    assert "was not validated" in plserve("predict", name, table, "--strict", code=4).out


def test_strict_fails_on_a_shifted_batch_whose_samples_pass(plserve, name, tmp_path):
    X, Y = latent(100, 30)
    X[80:] += 0.17 * X.std(axis=0) * (-1) ** np.arange(30)
    rows, header = np.hstack([Y, X]), ",".join(["fat", *(f"x{j}" for j in range(30))])
    np.savetxt("known.csv", rows[:80], delimiter=",", header=header, comments="")
    np.savetxt("plate.csv", rows[80:], delimiter=",", header=header, comments="")
    plserve("train", "known.csv", "--target", "fat", "--alpha", "0.0001", "--alias", name)
    said = plserve("predict", name, "plate.csv", "--strict", "-o", "out.csv", code=4).err
    assert "20 ok, 0 to review, 0 rejected. The whole batch has shifted." in said
    assert (tmp_path / "out.csv").read_text().count("batch_shift") == 20


def test_an_input_is_never_replaced(plserve, model, table, tmp_path):
    before = table.read_bytes()
    (tmp_path / "link.csv").symlink_to(table)
    for path in (table, "link.csv"):
        assert "is an input" in plserve("predict", model, table, "-o", path, "--force", code=2).err
    assert table.read_bytes() == before


def test_an_old_output_survives_all_but_a_forced_success(plserve, model, table, tmp_path):
    old = tmp_path / "out.csv"
    old.write_text("earlier")
    old.chmod(0o600)
    assert "--force" in plserve("predict", model, table, "-o", old, code=2).err
    assert "not_found" in plserve("predict", "absent", table, "-o", old, "--force", code=1).err
    assert (old.read_text(), files(tmp_path)) == ("earlier", ["out.csv", "study.csv"])
    plserve("predict", model, table, "-o", old, "--force")
    assert old.read_text().startswith("sample_id,")
    assert old.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_leaves_no_file(plserve, model, table, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in plserve("predict", model, table, "-o", "out.csv", code=2).err
    assert files(tmp_path) == ["study.csv"]


@pytest.mark.parametrize("path", ["absent/model.json", "model.xlsx", "model.csv", "."])
def test_a_bad_output_stops_the_work_before_it_starts(command, scripted, table, path):
    command("train", table, "--url", scripted.url, "-o", path, code=2)
    assert not scripted.requests


def test_exit_codes(plserve, scripted, table):
    assert "absent.csv: No such file" in plserve("train", "absent.csv", code=2).err
    assert "'stat'" in plserve("train", table, "--target", "stat", code=1).err
    assert "degree" in plserve("train", table, "--target", "state", "--degree", 2, code=1).err
    scripted.replies += [None] * 4
    assert "No answer" in plserve("models", "--url", scripted.url, code=3).err


def test_users_text_cannot_steer_the_terminal(plserve, lab, study, table, name):
    odd = "[red]\x1b[2J\x9b\u202e"
    labels = [odd + label for label in study.labels]
    lab.train(study.X, labels, alias=name, description=odd, sample_ids=[odd + i for i in study.ids])
    lab.set_alias(f"{name}-2", name, reason=odd)
    for words in (["models", "show", name], ["models", "samples", name], ["models"], ["alias"]):
        printed = plserve(*words).out
        assert r"[red]\x1b[2J\x9b\u202e" in printed
        assert printed.replace("\n", "").isprintable()
    assert "\x1b" not in plserve("train", odd, code=2).err


def test_like_keeps_options_and_column_roles(plserve, study, tmp_path, name):
    rows = np.column_stack([np.arange(24) // 3, study.amount, study.X])
    np.savetxt(tmp_path / "t.csv", rows, "%g", ",", header="lot,y,a,b,c,d,e,f", comments="")
    flags = ["--target", "y", "--group-column", "lot", "--ignore", "f", "--scale", "center"]
    first = plserve("train", "t.csv", *flags, "--alias", name, "--json").json()
    second = plserve("train", "t.csv", "--like", name, "--seed", 5, "--json").json()
    assert second["options"] == first["options"] | {"seed": 5}
    assert (second["columns"], second["validation"]["n_folds"]) == (first["columns"], 8)


@pytest.mark.parametrize(
    ("flags", "engine", "targets", "features"),
    [
        ("--engine svm", "svm", ["a"], "bcde"),
        ("--engine pca", "pca", [], "bcde"),
        ("--target a", "pls", ["a"], "bcde"),
        ("--target f", "pls", ["f"], "bcde"),
        ("--features e:f", "pls", ["a"], "ef"),
    ],
)
def test_like_gives_way_to_other_flags(
    plserve, lab, study, tmp_path, flags, engine, targets, features
):
    rows = np.column_stack([np.arange(24) % 2, study.X[:, 1:]])
    np.savetxt(tmp_path / "t.csv", rows, "%g", ",", header="a,b,c,d,e,f", comments="")
    first = plserve("train", "t.csv", "--target", "a", "--ignore", "f", "--json").json()["model_id"]
    second = plserve("train", "t.csv", "--like", first, *flags.split(), "--json").json()
    assert (second["engine"], second["columns"]["target"]) == (engine, targets)
    assert sorted(lab.features(second["model_id"]).feature_names) == list(features)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m t.csv -o out.html", "is CSV, not HTML"),
        ("predict m t.csv --json -o out.csv", "is JSON, not CSV"),
        ("report m -o out.json", "is HTML, not JSON"),
        ("report m --json", "A report is HTML"),
        ("train t.csv --n_components 3", "Did you mean --n-components?"),
        ("alias set a m --reason r --expected m", "Did you mean --expect?"),
        ("export m out.json", "See `plserve export --help`"),
        ("train t.csv --missing-values=-999,-888", "repeat the flag"),
        ("train t.csv --exclude-labels QC,blank", "repeat the flag"),
        ("keys create lims --role boss", "invalid choice"),
    ],
)
def test_a_wrong_guess_is_explained_and_leaves_nothing(plserve, tmp_path, line, message):
    assert message in plserve(*line.split(), code=2).err
    assert files(tmp_path) == []


def test_names_joined_by_a_comma_get_a_hint(plserve, table):
    assert "repeat the flag" in plserve("train", table, "--target", "a,b", code=1).err


def test_a_refused_key_names_its_variable(command, scripted):
    scripted.replies.append((401, {"code": "unauthorized", "detail": "This service needs a key."}))
    assert "PLSERVE_API_KEY" in command("models", "--url", scripted.url, code=1).err


def test_flags_may_come_before_the_command(command, server, model):
    assert command("--url", server.url, "--json", "models", "show", model).json()["aliases"] == [
        model
    ]


def test_one_long_name_does_not_widen_every_row(plserve, lab, study, name):
    lab.train(study.X, study.labels, feature_names=[*"abcde", "f" * 300], alias=name)
    assert sum(len(row) > 150 for row in plserve("models", "features", name).out.splitlines()) == 1


def test_an_export_can_be_piped_into_an_import(plserve, model, monkeypatch):
    export = plserve("export", model, "--json")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(export.out.encode())))
    origin = plserve("import", "-", "--json").json()["provenance"]["imported_from"]
    assert origin["model_id"] == export.json()["model_id"]


def test_the_life_of_a_model(plserve, model, table, tmp_path):
    first = plserve("models", "show", model, "--json").json()["model_id"]
    plserve("report", model)
    assert first in (tmp_path / f"{model}.html").read_text()
    plserve("export", model, "-o", "model.json")
    second = plserve("import", "model.json", "--json").json()["model_id"]
    plserve("alias", "set", model, second, "--reason", "Newer", "--expect", first)
    plserve("alias", "set", model, first, "--reason", "Late", "--expect", first, code=1)
    assert plserve("audit", "--subject", model, "--json").json()[0]["reason"] == "Newer"
    assert "Newer" in plserve("audit", "--subject", model, "-o", "-").out
    for action in ("retire", "restore", "retire"):
        plserve("models", action, first, "--reason", "Testing")
    assert first in plserve("models", "--retired").out
    plserve("models", "purge", first)
    plserve("models", "show", first, code=1)
    other = plserve("train", table, "--engine", "pca", "--json").json()["model_id"]
    plserve("alias", "set", model, other, "--reason", "Screening only", code=1)
    plserve("alias", "set", model, other, "--reason", "Screening only", "--force")
    plserve("alias", "delete", model)
    assert model not in plserve("alias").out


def test_a_detached_job_can_be_followed_or_cancelled(plserve, table):
    data = [table, "--target", "state", "--detach"]
    job = plserve("compare", *data, "--cv", 3, "--candidates", "pls:name=Mine").out.strip()
    assert lines(plserve("jobs", "wait", job).out)[2].startswith("Mine 100.0%")
    assert "succeeded" in plserve("jobs", "show", job).out
    job = plserve("train", *data, "--engine", "svm", "--permutations", 50_000).out.strip()
    plserve("jobs", "cancel", job)
    assert job in plserve("jobs", "--state", "cancelled").out
    assert "cancelled" in plserve("jobs", "wait", job, code=1).err


def test_a_broken_audit_trail_fails_the_check(command, scripted):
    found = {"ok": False, "entries": 1, "head_hash": "ab", "problem": "Entry 2 was changed."}
    scripted.replies.append((200, found))
    assert "Entry 2" in command("audit", "verify", "--url", scripted.url, code=4).err


def test_keys_work_on_the_store(command, tmp_path):
    assert "no store" in command("keys", "list", code=1).err
    made = command("keys", "create", "lims", "--role", "train")
    assert "a new store" in made.err
    secret = made.out.strip()
    with Store.open(tmp_path / "plserve-data") as store:
        assert store.keys.authenticate(secret).role == "train"
    command("keys", "revoke", "lims")
    assert command("keys", "--json").json()[0]["revoked_at"]
    assert secret not in command("keys").out


def test_a_backup_reports_damage(plserve, server, model, tmp_path):
    made = plserve("backup", "first", "--data-dir", server.data_dir, "--json").json()
    copies = sorted((tmp_path / "first" / "models").iterdir())
    assert made["n_models"] == len(copies) > 0
    copies[0].write_bytes(b"changed")
    assert copies[0].stem in plserve("backup", "second", "--data-dir", "first", code=4).err
