"""Put new samples through a stored model."""

from plserve.operations import disclosure
from plserve.operations.context import Context
from plserve.operations.models import claim_view, reply_widths
from plserve.operations.payloads import refuse_unused, required_data
from plserve.operations.recording import Answer, record
from plserve.readers.payload import Expected, Payload
from plserve.runtime.admission import BYTES_PER_WRITTEN_NUMBER, COPIES_TO_PREDICT
from plserve.schemas.history import PredictFields
from plserve.schemas.requests import EvaluateFields, ModelChoice
from plserve.settings import MEGABYTE
from plserve.store import Key, Loaded
from plserve.writers import to_builtin
from plserve_models.data.dataset import Dataset
from plserve_models.model import evaluation, inspection, prediction
from plserve_models.options import parse
from plserve_models.results import Components, Evaluation, Prediction

# A training set may be sent as it is, save for fields that would seem to change the answer.
_NOT_FOR_PREDICTION = ("exclude_samples",)
_NOT_FOR_EVALUATION = ("sample_weight", *_NOT_FOR_PREDICTION)
# Work that touches no more memory than this takes about a millisecond.
_SMALL_BYTES = 2 * MEGABYTE
_BYTES_PER_SAMPLE = 400


def predict(context: Context, payload: Payload) -> tuple[Loaded, Answer]:
    asked = prediction_fields(payload)
    loaded = context.store.models.load(asked.model_id, despite_outage=True)
    expected = expected_table(context, loaded) if payload.data is None else None
    data, _ = required_data(payload, expected)
    result = predict_data(context, loaded, data, average=asked.average)
    return loaded, record(context, asked.model_id, loaded, data, result, asked)


def predict_data(
    context: Context, loaded: Loaded, data: Dataset, *, average: bool = False
) -> Prediction:
    context.memory.claim(_memory_needed(loaded, data))
    result = prediction.predict(loaded.model, data, average=average)
    context.service.metrics.count_samples(result.status)
    return result


def components(context: Context, payload: Payload, caller: Key) -> tuple[Loaded, Components]:
    loaded, expected = _chosen_model(context, payload)
    data, _ = payload.read(expected)
    claim_view(context, loaded)
    if data is not None:
        context.memory.claim(_memory_needed(loaded, data))
    result = inspection.components(loaded.model, data, scored=disclosure.sees_samples(caller))
    return loaded, disclosure.of_components(result, caller)


def evaluate(context: Context, payload: Payload, caller: Key) -> tuple[Loaded, Evaluation]:
    """Test a model, and keep the result, though no sample's name, for its report and the audit."""
    loaded, expected = _chosen_model(context, payload, labelled=True)
    average = parse(EvaluateFields, payload.fields).average
    data, _ = required_data(payload, expected)
    context.memory.claim(_memory_needed(loaded, data))
    result, kept = evaluation.evaluate_and_record(loaded.model, data, average=average)
    metrics = to_builtin(result.metrics)
    noted = {
        "data_sha256": kept.data_sha256,
        "n_samples": len(result.sample_ids),
        "n_rejected": result.n_rejected,
        "metrics": {name: metrics[name] for name in ("accuracy", "balanced_accuracy", "rmse")},
    }
    context.work().check()
    context.store.evaluations.keep(context.actor, loaded.model_id, to_builtin(kept), noted=noted)
    return loaded, disclosure.of_evaluation(result, caller, has_ids=data.sample_ids is not None)


def prediction_fields(payload: Payload) -> PredictFields:
    refuse_unused(payload, _NOT_FOR_PREDICTION)
    return parse(PredictFields, payload.fields)


def is_small(loaded: Loaded, data: Dataset) -> bool:
    """Whether a prediction is so short that it may run on the event loop."""
    summary = loaded.model.summary
    holds_samples = loaded.model.predictor.holds_samples
    if holds_samples and summary.adjustment:  # Its summary counts the standards, not those held.
        return False
    vectors = summary.n_samples if holds_samples else _numbers_per_sample(loaded)
    model_bytes = 8 * vectors * (summary.n_features + len(data.X))
    passes = max(stage.step.passes for stage in loaded.model.predictor.stages)
    return passes * _memory_needed(loaded, data) + model_bytes <= _SMALL_BYTES


def _chosen_model(
    context: Context, payload: Payload, *, labelled: bool = False
) -> tuple[Loaded, Expected | None]:
    """The request's model and, if a table is still to be read, the columns that it needs."""
    refuse_unused(payload, _NOT_FOR_EVALUATION if labelled else _NOT_FOR_PREDICTION)
    asked = parse(EvaluateFields if labelled else ModelChoice, payload.fields)
    loaded = context.store.models.load(asked.model_id)
    if payload.data is not None:
        return loaded, None
    return loaded, expected_table(context, loaded, labelled=labelled)


def expected_table(context: Context, loaded: Loaded, *, labelled: bool = False) -> Expected:
    """How the model's training table was read, which guides the reading of later ones."""
    columns = context.store.models.columns(loaded.model_id)
    return Expected.of(loaded.model, columns, labelled=labelled)


def _memory_needed(loaded: Loaded, data: Dataset) -> int:
    """Bytes for working copies of the samples, and for the reply."""
    per_sample = _BYTES_PER_SAMPLE + BYTES_PER_WRITTEN_NUMBER * _numbers_per_sample(loaded)
    return COPIES_TO_PREDICT * data.X.nbytes + len(data.X) * per_sample


def _numbers_per_sample(loaded: Loaded) -> int:
    scores, outputs = reply_widths(loaded.model.summary)
    return scores + 3 * outputs
