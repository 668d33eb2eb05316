"""Move an alias, but not onto a model that would fail or mislead those who call it."""

from plserve.errors import Conflict
from plserve.operations.context import Context
from plserve.schemas.registry import Alias
from plserve.schemas.requests import AliasMove
from plserve.store import Loaded, Record
from plserve_models.errors import listed
from plserve_models.options import Label

_OVERRIDE = "Choose another model, or use `force` if this is meant."


def move(context: Context, name: str, asked: AliasMove) -> Alias:
    """The model is loaded first: not even `force` moves an alias onto a damaged file."""
    target = context.store.models.load(asked.model_id)

    def vet(present: Record | None) -> None:
        if present:
            _require_same_outputs(present, target)
        _refuse_useless(target)

    return context.store.aliases.set(
        name,
        target.model_id,
        context.actor,
        reason=asked.reason,
        expected=asked.expected_model_id,
        vet=vet,
        force=asked.force,
    )


def _require_same_outputs(present: Record, target: Loaded) -> None:
    """Require the same targets and classes in the same order, as callers read them by position."""
    summary = target.model.summary
    old, new = (
        (present["target_names"], present["classes"]),
        (summary.target_names, summary.classes),
    )
    if old != new:
        raise Conflict(
            f"The alias now predicts {_outputs(*old)}, but model {target.model_id} predicts "
            f"{_outputs(*new)}. {_OVERRIDE}",
            code="incompatible_model",
            field="model_id",
        )


def _refuse_useless(target: Loaded) -> None:
    verdict = target.model.summary.verdict
    if verdict.level == "useless":
        raise Conflict(
            f'The verdict on model {target.model_id} is "{verdict.headline}". {_OVERRIDE}',
            code="weak_model",
            field="model_id",
        )


def _outputs(target_names: list[str] | None, classes: list[Label] | None) -> str:
    if target_names is None:
        return "nothing"
    return listed(target_names) + (f" with the classes {listed(classes)}" if classes else "")
