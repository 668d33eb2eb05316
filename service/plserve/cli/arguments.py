"""What each command takes. `run` names its function, and `connect` what opens its target."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from plserve.cli.flags import add_flags, merged
from plserve.schemas import history, requests
from plserve_models.options import ENGINE_OPTIONS, CompareOptions
from plserve_models.options.adjustment import AdjustOptions

_TRAINING_COLUMNS = ("target", "group_column", "batch_column", "weight_column")
_PAGING = tuple(requests.Paging.model_fields)
_LISTS = "For a list of names, repeat the flag or give JSON."


def declare_serve(parser: ArgumentParser) -> None:
    from plserve.settings import ENV_PREFIX, Settings

    declared = Settings.model_fields
    secrets = [ENV_PREFIX + name.upper() for name, field in declared.items() if not field.repr]
    parser.epilog = (
        f"Each setting is also an environment variable, such as {ENV_PREFIX}DATA_DIR. "
        f"Secrets have no flag: {', '.join(secrets)}."
    )
    add_flags(parser, "settings", declared)
    parser.set_defaults(run="serving.serve")


def declare_demo(parser: ArgumentParser) -> None:
    parser.set_defaults(run="demo.run")


def declare_train(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... --target COLUMN [options]"
    _learning(parser, "modelling.train")
    add_flags(parser, "starting point", requests.Start.model_fields)
    parser.add_argument(
        "--variables",
        metavar="FILE|SHEET",
        help="A table with a label and notes for each feature, or the workbook's sheet with them.",
    )
    parser.add_argument("--dry-run", action="store_true", help="Only show how the files are read.")
    parser.add_argument(
        "--idempotency-key", metavar="TEXT", help="A rerun with this key makes no second model."
    )
    add_flags(parser, "naming", requests.Naming.model_fields)
    add_flags(parser, "modelling", merged(ENGINE_OPTIONS))
    parser.epilog = (
        f"{_LISTS} Example: plserve train colon.csv --target tissue --preprocess log,snv "
        "--cv 10:repeats=3 --alias colon"
    )


def declare_compare(parser: ArgumentParser) -> None:
    _learning(parser, "modelling.compare")
    parser.add_argument(
        "--test", type=Path, metavar="FILE", help="Test on this table in place of folds."
    )
    add_flags(parser, "modelling", CompareOptions.model_fields)
    parser.epilog = (
        f"{_LISTS} Example: plserve compare colon.csv --target tissue "
        "--candidates pls,svm:kernel=rbf"
    )


def declare_predict(parser: ArgumentParser) -> None:
    _on_model(parser, "modelling.predict")
    _table(parser, without=_TRAINING_COLUMNS)
    add_flags(parser, "replicates", requests.Averaging.model_fields)
    add_flags(parser, "record", history.Recording.model_fields)
    _output(parser)
    parser.add_argument(
        "--strict",
        action="store_true",
        help="Exit with 4 unless every sample is `ok`, with no batch shift.",
    )


def declare_components(parser: ArgumentParser) -> None:
    _on_model(parser, "modelling.components")
    _table(parser, without=_TRAINING_COLUMNS, optional=True)
    _output(parser)


def declare_evaluate(parser: ArgumentParser) -> None:
    _on_model(parser, "modelling.evaluate")
    _table(parser, without=("batch_column", "weight_column"))
    add_flags(parser, "replicates", requests.Averaging.model_fields)
    _output(parser, "JSON")


def declare_predictions(parser: ArgumentParser) -> None:
    action = _actions(parser)
    listing = _listing(
        action("list", "List the records, newest first."), "history.list_predictions"
    )
    _output(listing)
    add_flags(listing, "filters", history.PredictionFilter.model_fields, without=_PAGING)
    erase = _remote(action("erase", "Erase records for good."), "history.erase_predictions")
    declared = history.Erasure.model_fields
    erase.add_argument("--reason", required=True, help=declared["reason"].description)
    add_flags(erase, "what to erase", declared, without=["reason"])


def declare_references(parser: ArgumentParser) -> None:
    _on_model(parser, "history.references")
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="A table of sample IDs and reference values."
    )
    add_flags(parser, "record", history.ReferenceFields.model_fields, without=["model_id"])
    unused = ("group_column", "batch_column", "weight_column", "features", "ignore")
    add_flags(parser, "table", requests.TableFields.model_fields, without=unused)


def declare_monitor(parser: ArgumentParser) -> None:
    _output(_on_model(parser, "history.monitor"), "JSON")
    add_flags(parser, "filters", history.MonitorFilter.model_fields)
    parser.add_argument(
        "--strict", action="store_true", help="Also exit with 4 if an instrument is `too_few`."
    )


def declare_adjust(parser: ArgumentParser) -> None:
    _on_model(parser, "modelling.adjust")
    _table(parser, without=("weight_column",))
    parser.add_argument(
        "--primary",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="The same samples from the first instrument; with them, targets are optional.",
    )
    _exclusions(parser)
    add_flags(parser, "adjustment", AdjustOptions.model_fields | requests.Naming.model_fields)
    _output(parser, "JSON")


def declare_report(parser: ArgumentParser) -> None:
    _on_model(parser, "models.report")
    _output(parser, "HTML", "; by default MODEL.html")


def declare_export(parser: ArgumentParser) -> None:
    _on_model(parser, "models.export")
    _output(parser, "JSON", "; by default standard output")


def declare_import(parser: ArgumentParser) -> None:
    _remote(parser, "models.import_model")
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="What `plserve export` wrote; `-` for standard input.",
    )
    add_flags(parser, "naming", requests.Naming.model_fields)


def declare_models(parser: ArgumentParser) -> None:
    action = _actions(parser)
    listing = _listing(action("list", "List the models, newest first."), "models.list_models")
    add_flags(listing, "filters", requests.ModelFilter.model_fields, without=_PAGING)
    _on_model(action("show", "Show a model's summary."), "models.show")
    samples = action("samples", "Show each training sample's fitted and held-out prediction.")
    _output(_on_model(samples, "models.samples"))
    add_flags(samples, "thinning", requests.Thinning.model_fields)
    features = action("features", "Show the features, most important first.")
    _output(_on_model(features, "models.features"))
    for name, summary in (
        ("retire", "Take a model out of service."),
        ("restore", "Put a retired model back into service."),
        ("purge", "Erase a retired model for good."),
    ):
        add_flags(
            _on_model(action(name, summary), f"models.{name}"),
            "audit",
            requests.Reason.model_fields,
        )


def declare_alias(parser: ArgumentParser) -> None:
    action = _actions(parser)
    _remote(action("list", "List the aliases."), "registry.list_aliases")
    move = _remote(action("set", "Create or move an alias."), "registry.set_alias")
    move.add_argument("name", metavar="NAME", help="The alias.")
    declared = requests.AliasMove.model_fields
    move.add_argument("model", metavar="MODEL", help=declared["model_id"].description)
    move.add_argument("--reason", required=True, help=declared["reason"].description)
    move.add_argument("--expect", metavar="MODEL", help=declared["expected_model_id"].description)
    move.add_argument("--force", action="store_true", help=declared["force"].description)
    delete = _remote(action("delete", "Remove an alias. Its model stays."), "registry.delete_alias")
    delete.add_argument("name", metavar="NAME", help="The alias.")
    add_flags(delete, "audit", requests.Reason.model_fields)


def declare_jobs(parser: ArgumentParser) -> None:
    action = _actions(parser)
    listing = _listing(action("list", "List the jobs, newest first."), "registry.list_jobs")
    add_flags(listing, "filters", requests.JobFilter.model_fields, without=_PAGING)
    for name, summary in (
        ("show", "Show a job's state."),
        ("wait", "Follow a job and show its result. Ctrl-C leaves it running."),
        ("cancel", "Cancel a job."),
    ):
        _remote(action(name, summary), f"registry.{name}_job").add_argument("job", metavar="JOB")


def declare_audit(parser: ArgumentParser) -> None:
    action = _actions(parser)
    listing = _listing(action("list", "Show who did what, newest first."), "registry.list_audit")
    _output(listing)
    add_flags(listing, "filters", requests.AuditFilter.model_fields, without=_PAGING)
    verify = _remote(action("verify", "Check that the trail is intact."), "registry.verify_audit")
    add_flags(verify, "check", requests.AuditCheck.model_fields)


def declare_keys(parser: ArgumentParser) -> None:
    action = _actions(parser)
    create = _on_store(action("create", "Make a key and show it once."), "local.create_key")
    create.add_argument("name", metavar="NAME", help="The name that the audit trail shows.")
    create.add_argument(
        "--role",
        choices=get_args(requests.Role),
        default="predict",
        help="By default `predict`.",
    )
    _on_store(action("list", "List the keys."), "local.list_keys")
    revoke = _on_store(action("revoke", "Refuse a key from now on."), "local.revoke_key")
    revoke.add_argument("name", metavar="NAME")


def declare_backup(parser: ArgumentParser) -> None:
    _on_store(parser, "local.backup")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="A new or empty folder.")


def _actions(parser: ArgumentParser) -> Callable[[str, str], ArgumentParser]:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, summary: str) -> ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        action.set_defaults(parser=action)
        return action

    return add


def _with_result(parser: ArgumentParser, run: str, connect: str) -> None:
    parser.set_defaults(run=run, connect=connect, output=None, form="JSON")
    parser.add_argument("--json", action="store_true", help="Write JSON, for scripts.")


def _remote(parser: ArgumentParser, run: str) -> ArgumentParser:
    _with_result(parser, run, "terminal.client")
    parser.add_argument("--url", help="The service's address; by default PLSERVE_URL.")
    return parser


def _on_model(parser: ArgumentParser, run: str) -> ArgumentParser:
    described = requests.ModelChoice.model_fields["model_id"].description
    parser.add_argument("model", metavar="MODEL", help=described)
    return _remote(parser, run)


def _on_store(parser: ArgumentParser, run: str) -> ArgumentParser:
    from plserve.settings import Settings

    _with_result(parser, run, "local.connect")
    add_flags(parser, "store", {"data_dir": Settings.model_fields["data_dir"]})
    return parser


def _listing(parser: ArgumentParser, run: str) -> ArgumentParser:
    parser.add_argument(
        "--limit",
        type=_count,
        metavar="N",
        help=f"The most to list; by default {requests.PAGE_SIZE}, or all for a script.",
    )
    return _remote(parser, run)


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise ArgumentTypeError("must be a whole number from 1")
    return int(text)


def _table(parser: ArgumentParser, without: tuple[str, ...] = (), optional: bool = False) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        nargs="*" if optional else "+",
        help="Tables (CSV, TSV, XLSX, NPZ), instrument files, ZIPs, folders or patterns; `-` for "
        "standard input.",
    )
    if "target" not in without:
        parser.add_argument(
            "--samples", type=Path, metavar="FILE", help="A second table with targets and groups."
        )
    add_flags(parser, "table", requests.TableFields.model_fields, without)


def _learning(parser: ArgumentParser, run: str) -> None:
    _remote(parser, run)
    _table(parser)
    _output(parser, "JSON")
    parser.add_argument("--detach", action="store_true", help="Start a job, print its ID and end.")
    _exclusions(parser)


def _exclusions(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--exclude-samples",
        action="append",
        metavar="ID",
        help="Leave this sample out of the fit; repeat for more.",
    )


def _output(parser: ArgumentParser, form: str = "CSV", remark: str = "") -> None:
    parser.set_defaults(form=form)
    remark = ", or JSON to a .json file" if form == "CSV" else remark
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"Write {form}{remark}. `-` is standard output.",
    )
    parser.add_argument("--force", action="store_true", help="Replace an existing output file.")
