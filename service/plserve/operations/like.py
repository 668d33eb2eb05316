"""Start a training from an earlier model's options, features and column roles."""

from collections.abc import Mapping
from typing import Any

from plserve.operations.context import Context
from plserve.readers.payload import Payload
from plserve.readers.precedent import Precedent
from plserve.schemas.requests import Start
from plserve_models.options import ENGINE_OPTIONS, CommonOptions, parse


def follow_model(
    context: Context, payload: Payload, pinned: str | None = None
) -> Mapping[str, Any]:
    """Take `like` out of the fields, and return the options to inherit from that model.

    The payload is then read with that model's features and column roles. A job passes the
    model's ID as `pinned`, because an alias may move while the job waits.
    """
    if not (ref := parse(Start, {"like": payload.fields.pop("like", None)}).like):
        return {}
    loaded = context.store.models.load(pinned or ref)
    model, engine = loaded.model, payload.fields.get("engine", loaded.model.summary.engine)
    # A panel is chosen anew from all columns: chosen from its own, it would flatter itself.
    chooses = model.summary.panel is not None and payload.fields.get("panel", True) is not None
    payload.like = Precedent(
        model_id=loaded.model_id,
        columns=context.store.models.record(loaded.model_id)["columns"] or {},
        feature_names=None if chooses else model.feature_names,
        declared_axis=model.declared_axis,
        variables=model.variables,
        supervised=engine != "pca",
    )
    options = model.summary.options
    stale = {"task", "classes", "positive_class"} if payload.table.target else set()
    if not options.get("nested"):
        stale.add("nested")  # A changed option may call for nested validation.
    if engine != model.summary.engine:
        takes = ENGINE_OPTIONS.get(str(engine), CommonOptions).model_fields
        stale |= {"algorithm", "n_components", *options.keys() - takes}
    # The winner of a search, given as a fixed value, would be validated as if nobody had searched.
    if set(tuned := model.summary.tuned or ()) - {"n_components"}:
        options = options | dict.fromkeys(tuned, "auto")
    return {name: value for name, value in options.items() if name not in stale}
