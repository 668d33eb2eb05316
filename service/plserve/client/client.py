"""The client, and its calls that send data."""

import ssl
import string
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx

from plserve.client.bodies import data_body, json_body
from plserve.client.connection import Body, Connection, parsed
from plserve.client.decoding import decode, decode_matrices
from plserve.client.errors import is_transient
from plserve.client.history import History
from plserve.client.registry import ModelRef, Progress, model_path, ref_of, result_of
from plserve.client.samples import lacks_ids
from plserve.client.values import is_frame
from plserve.schemas import replies
from plserve.schemas.data_fields import Preview
from plserve.schemas.registry import Job
from plserve_models.errors import PlserveError
from plserve_models.results import Comparison, Notice

# An idempotency key goes in a header, so all but these, letters and digits are percent-encoded.
_KEY_PUNCTUATION = string.punctuation.replace("%", "")


class Client(History):
    """A connection to a plserve service.

    `url` and `api_key` default to PLSERVE_URL (or else this machine's port 8000) and
    PLSERVE_API_KEY. `timeout` is the longest silence in seconds, and `retries` how often a call is
    sent again where that is safe.

    Wherever a method takes `X`, that is an array, a list of rows, a pandas or Polars data frame,
    a path, a folder, a pattern such as `scans/*.spc`, or a list of paths. Further keywords are the
    API's fields.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 3600,
        retries: int = 3,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries, verify)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def train(
        self,
        X: Any,
        y: Any = None,
        *,
        progress: Progress | None = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> replies.ModelRecord:
        """Train, validate and store a model.

        With `progress`, `permutations` or `nested`, the work runs as a job, which Ctrl-C cancels.
        """
        as_job = bool(progress or fields.get("permutations") or fields.get("nested"))
        answer, notices = self._learn("/train", X, {"y": y} | fields, idempotency_key, as_job)
        return decode(replies.ModelRecord, _with_warnings(notices, self._result(answer, progress)))

    def compare(
        self, X: Any, y: Any = None, *, progress: Progress | None = None, **fields: Any
    ) -> Comparison:
        """Compare `candidates` on the same folds, or on `test`. It runs as a job.

        `test` is a path, a data frame laid out like `X`, or a pair `(X, y)`.
        """
        answer, notices = self._learn("/compare", X, {"y": y} | fields, None, as_job=True)
        return decode(Comparison, _with_warnings(notices, self._result(answer, progress)))

    def start_train(
        self, X: Any, y: Any = None, *, idempotency_key: str | None = None, **fields: Any
    ) -> Job:
        """Submit a training as a job, and return at once."""
        return self._start("/train", X, {"y": y} | fields, idempotency_key)

    def start_compare(self, X: Any, y: Any = None, **fields: Any) -> Job:
        """Submit a comparison as a job, and return at once."""
        return self._start("/compare", X, {"y": y} | fields, None)

    def predict(self, model: ModelRef, X: Any, **fields: Any) -> replies.ModelPrediction:
        """A result and a verdict for each sample. Those that have an ID are recorded."""
        if lacks_ids(X, fields):
            fields.setdefault("record", False)
        reply = self._send("/predict", X, {"model_id": ref_of(model)} | fields)
        return decode_matrices(replies.ModelPrediction, reply)

    def components(self, model: ModelRef, X: Any = None, **fields: Any) -> replies.ModelComponents:
        """Loadings and coefficients, with the scores of `X` or else of the training samples."""
        fields = {"model_id": ref_of(model)} | fields
        if X is None:
            return self._get(replies.ModelComponents, "/components", **fields)
        reply = self._send("/components", X, fields)
        return decode_matrices(replies.ModelComponents, reply)

    def evaluate(
        self, model: ModelRef, X: Any, y: Any = None, **fields: Any
    ) -> replies.ModelEvaluation:
        """Test a model. Without `y`, a table or frame holds the targets under the model's names."""
        if is_frame(X) and y is None and fields.get("target") is None:
            record = self.model(model)
            fields["target"] = record.target_names
            if record.columns and record.columns.group in X.columns and "groups" not in fields:
                fields.setdefault("group_column", record.columns.group)
        fields = {"model_id": ref_of(model), "y": y} | fields
        reply = self._send("/evaluate", X, fields, repeatable=False)  # Each one is audited.
        return decode(replies.ModelEvaluation, parsed(reply))

    def adjust(
        self,
        model: ModelRef,
        X: Any,
        y: Any = None,
        *,
        primary: Any = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> replies.ModelRecord:
        """Correct a model for the new or drifted instrument that measured `X`, as a new model.

        Give reference values as for `evaluate`, or the same samples from the first instrument as
        `primary`, or both.
        """
        if is_frame(X) and y is None and fields.get("target") is None:
            names = self.model(model).target_names or []
            fields["target"] = names if primary is None or {*names} <= {*X.columns} else None
        fields |= {"y": y, "primary": primary}
        path = f"{model_path(model)}/adjust"
        answer, _ = self._learn(path, X, fields, idempotency_key, as_job=False, learning=False)
        return decode(replies.ModelRecord, answer)

    def preview(self, table: Any, **fields: Any) -> Preview:
        """How the service reads a table's file, or a folder of scans."""
        return decode(Preview, parsed(self._send("/preview", table, fields)))

    def health(self) -> bool:
        """Whether the service answers."""
        return self._answers("/health")

    def ready(self) -> bool:
        """Whether the service answers and can reach its store."""
        return self._answers("/ready")

    def metrics(self) -> str:
        """The service's counts, as Prometheus reads them."""
        return self._connection.call("GET", "/metrics").text

    def request(
        self, method: str, path: str, json: Mapping[str, Any] | None = None
    ) -> httpx.Response:
        """Call any route, such as those of the Open Inference Protocol and MLflow."""
        body = Body() if json is None else json_body({}, json)
        return self._connection.call(method.upper(), f"/{path.removeprefix('/')}", body)

    def _answers(self, path: str) -> bool:
        try:
            self._get(replies.Health, path)
        except PlserveError as error:
            if is_transient(error):
                return False
            raise
        return True

    def _send(
        self, path: str, X: Any, fields: Mapping[str, Any], repeatable: bool = True
    ) -> httpx.Response:
        with data_body(X, fields) as (body, _):
            return self._connection.call("POST", path, body, repeatable=repeatable)

    def _learn(
        self,
        path: str,
        X: Any,
        fields: Mapping[str, Any],
        key: str | None,
        as_job: bool,
        learning: bool = True,
    ) -> tuple[Any, list[Notice]]:
        key = quote(key, safe=_KEY_PUNCTUATION, errors="replace") if key else uuid.uuid4().hex
        headers = {"Idempotency-Key": key} | ({"Prefer": "respond-async"} if as_job else {})
        if fields.get("like") is not None:
            fields = {**fields, "like": ref_of(fields["like"])}
            fields = self._roles_like(fields) | fields if is_frame(X) else fields
        with data_body(X, fields, learning=learning) as (body, notices):
            reply = self._connection.call("POST", path, body, headers=headers, repeatable=True)
        return parsed(reply), notices

    def _roles_like(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A frame is split before it is sent, so the roles that `like` gives are needed here."""
        model = self.model(fields["like"])
        used = model.columns
        roles = {
            "group_column": used and used.group,
            "batch_column": used and used.batch,
            "weight_column": used and used.weight,
        }
        if fields.get("y") is None and fields.get("engine") != "pca":
            return roles | {"target": model.target_names}
        return dict(roles)

    def _start(self, path: str, X: Any, fields: Mapping[str, Any], key: str | None) -> Job:
        answer, notices = self._learn(path, X, fields, key, as_job=True)
        for notice in notices:  # A job has no field for warnings.
            warnings.warn(notice.message, stacklevel=3)
        return decode(Job, answer)

    def _result(self, answer: dict[str, Any], progress: Progress | None) -> dict[str, Any]:
        """Wait for the result if the answer is a job. A replayed answer may be either."""
        if "job_id" not in answer:
            return answer
        try:
            job = self.wait(answer["job_id"], progress)
        except BaseException as error:
            # Ctrl-C, or a fault in `progress`: nobody is left to take the result.
            if not isinstance(error, PlserveError):
                with suppress(PlserveError):
                    self.cancel(answer["job_id"])
            raise
        return result_of(job)


def _with_warnings(notices: list[Notice], result: dict[str, Any]) -> dict[str, Any]:
    """A reply with the warnings that the service would have given, had it seen the whole frame."""
    own = [{"code": notice.code, "message": notice.message} for notice in notices]
    return result | {"warnings": [*own, *result["warnings"]]} if own else result
