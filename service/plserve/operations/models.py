"""Look inside a stored model, retired or not."""

from pydantic import TypeAdapter

from plserve.operations.context import Context
from plserve.runtime.admission import BYTES_PER_WRITTEN_NUMBER
from plserve.store import Loaded
from plserve_models.model import inspection
from plserve_models.results import EvaluationRecord, Features, Samples, Summary
from plserve_models.validation.subspace import SHOWN_COMPONENTS

_EVALUATIONS_SHOWN = 20


def samples(context: Context, ref: str, thin_to: int | None) -> tuple[Loaded, Samples]:
    loaded = _viewed(context, ref)
    if thin_to:
        from plserve.report import thinned_samples

        return loaded, thinned_samples(loaded.model, thin_to)
    return loaded, inspection.samples(loaded.model)


def features(context: Context, ref: str) -> tuple[Loaded, Features]:
    loaded = _viewed(context, ref)
    return loaded, inspection.features(loaded.model)


def report(context: Context, ref: str) -> str:
    from plserve.report import Evaluated, render  # slow, and of no use at start-up

    loaded = _viewed(context, ref)
    reader = TypeAdapter(EvaluationRecord)
    tested = [
        Evaluated(kept.at, kept.caller, reader.validate_python(kept.result, context={}))
        for kept in context.store.evaluations.latest(loaded.model_id, _EVALUATIONS_SHOWN)
    ]
    return render(loaded.model, context.store.models.record(loaded.model_id), tested)


def reply_widths(summary: Summary) -> tuple[int, int]:
    """How many scores and how many outputs a reply holds for each sample."""
    components = summary.n_components or SHOWN_COMPONENTS
    return components, len(summary.classes or summary.target_names or ())


def claim_view(context: Context, loaded: Loaded) -> None:
    """Reserve memory for a reply with a few numbers per component for each sample and feature."""
    summary = loaded.model.summary
    numbers = 4 * (sum(reply_widths(summary)) + 2)
    rows = summary.n_samples + summary.n_features
    context.memory.claim(rows * numbers * BYTES_PER_WRITTEN_NUMBER)


def _viewed(context: Context, ref: str) -> Loaded:
    loaded = context.store.models.load(ref, retired_too=True)
    claim_view(context, loaded)
    return loaded
