"""Commands that send a table."""

import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from plserve.cli import result_views, summary_view
from plserve.cli.files import source
from plserve.cli.flags import given
from plserve.cli.terminal import Outlet, note, progress_bar
from plserve.client import Client, as_json, to_csv
from plserve.readers.tables.selection import as_list
from plserve.schemas.replies import ModelRecord
from plserve.schemas.requests import TableFields
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput
from plserve_models.options import ENGINE_OPTIONS, CommonOptions

_SIDE_INPUTS = ("samples", "test", "exclude_samples")
_COLUMN_ROLES = ("target", "id_column", "group_column", "weight_column")


def train(args: Namespace, client: Client, out: Outlet) -> None:
    fields = _fields(args)
    if args.like:
        model = client.model(args.like)
        roles = _roles_like(model, fields, client)
        if args.file.suffix.lower() == ".npz":
            # Its arrays have their roles already, and only named columns can be chosen.
            named = "features" in roles and _names_its_columns(args.file)
            roles = {"features": roles["features"]} if named else {}
        fields = _options_like(model, fields) | roles | fields
    if args.dry_run:
        return _preview(source(args.file), fields, client, out)
    fields["idempotency_key"] = args.idempotency_key
    if args.detach:
        return _started(client.start_train(source(args.file), **fields), out)
    with progress_bar("Training") as progress:
        record = client.train(source(args.file), progress=progress, **fields)
    return out.give(as_json(record), lambda: summary_view.summary(record))


def compare(args: Namespace, client: Client, out: Outlet) -> None:
    if args.detach:
        return _started(client.start_compare(source(args.file), **_fields(args)), out)
    with progress_bar("Comparing") as progress:
        result = client.compare(source(args.file), progress=progress, **_fields(args))
    return out.give(as_json(result), lambda: result_views.comparison(result))


def predict(args: Namespace, client: Client, out: Outlet) -> str | None:
    result = client.predict(args.model, source(args.file), **_fields(args))
    out.give(as_json(result), lambda: result_views.prediction(result), lambda: to_csv(result))
    if args.strict and not result_views.passes(result):
        return result_views.verdicts(result)
    note(result_views.verdicts(result))
    return None


def components(args: Namespace, client: Client, out: Outlet) -> None:
    result = client.components(args.model, source(args.file), **_fields(args))
    out.give(as_json(result), lambda: result_views.components(result), lambda: to_csv(result))


def evaluate(args: Namespace, client: Client, out: Outlet) -> None:
    result = client.evaluate(args.model, source(args.file), **_fields(args))
    out.give(as_json(result), lambda: result_views.evaluation(result, client.model(result)))


def _options_like(model: ModelRecord, changes: dict[str, Any]) -> dict[str, Any]:
    """A model's options for `--like`, without those of an engine or target that is changed."""
    stale = {"task", "classes"} if "target" in changes else set()
    if not model.options.get("nested"):
        stale.add("nested")  # A changed option may call for nested validation.
    if changes.get("engine", model.engine) != model.engine:
        takes = ENGINE_OPTIONS.get(str(changes["engine"]), CommonOptions).model_fields
        stale |= {"algorithm", "n_components", *model.options.keys() - takes}
    return {name: value for name, value in model.options.items() if name not in stale}


def _roles_like(model: ModelRecord, changes: dict[str, Any], client: Client) -> dict[str, Any]:
    """A model's column roles for `--like`, so that it keeps the same groups and features."""
    roles: dict[str, Any] = {}
    if used := model.columns:
        roles = {
            "target": used.target,
            "id_column": used.id,
            "group_column": used.group,
            "weight_column": used.weight,
            "missing_values": used.missing_values,
        }
    # A target that is replaced or dropped must not become a feature.
    retargeted = "target" in changes or changes.get("engine") == "pca"
    former = roles.pop("target", []) if retargeted else []
    if "features" not in changes:
        # Other replies name only the features that the preprocessing steps leave.
        if names := client.export_model(model)["model"]["feature_names"]:
            claimed = [name for role in _COLUMN_ROLES for name in as_list(changes.get(role))]
            taken = set(positions(claimed, names))
            roles["features"] = [name for at, name in enumerate(names) if at not in taken]
        elif used:
            roles["ignore"] = [*used.ignored, *former]
    return {role: columns for role, columns in roles.items() if columns}


def _names_its_columns(npz: Path) -> bool:
    return zipfile.is_zipfile(npz) and zipfile.Path(npz, "feature_names.npy").exists()


def _preview(table: Any, fields: dict[str, Any], client: Client, out: Outlet) -> None:
    wanted = {*TableFields.model_fields, "samples"}
    found = client.preview(table, **{name: fields[name] for name in wanted.intersection(fields)})
    out.give(as_json(found), lambda: result_views.preview(found))
    if found.problem:
        raise UnusableInput(found.problem)


def _started(job: Any, out: Outlet) -> None:
    out.give(as_json(job), lambda: str(job.job_id))


def _fields(args: Namespace) -> dict[str, Any]:
    beside = {name: value for name in _SIDE_INPUTS if (value := getattr(args, name, None))}
    return given(args) | beside
