"""Put a report together."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from plserve.report import (
    adjustment,
    batches,
    blend,
    boundary,
    classification,
    distances,
    evaluations,
    features,
    methods,
    opening,
    orthogonal,
    panel,
    regression,
    scores,
    scripts,
    single_features,
    validation,
)
from plserve.report.parts import Figure
from plserve.report.subject import Evaluated, Subject
from plserve.schemas.labels import in_words, label, with_labels
from plserve_models.errors import counted
from plserve_models.model.model import Model
from plserve_models.results import Summary
from plserve_models.wording import short

_SECTIONS = {
    "Test-set validation": evaluations,
    "Adjustment": adjustment,
    "What the search found": blend,
    "Panel": panel,
    "Decision boundary": boundary,
    "Scores": scores,
    "Orthogonal PLS": orthogonal,
    "Batches": batches,
    "Predicted classes": classification,
    "Predicted values": regression,
    "Variance and validation": validation,
    "Outliers": distances,
    "Features": features,
    "Single features": single_features,
}
_ENGINES = {
    "auto": "Automatic blend of PLS models",
    "perceptron": "Perceptron",
    "svm": "Support vector machine",
    "pca": "Principal component analysis",
}
_IDENTITY = ("model_id", "parent_id", "aliases", "created_at", "retired_at", "columns")
_LONGEST_VALUE = 400
_MOST_BYTES = 9_500_000
_FEWEST_POINTS = 75


def render(model: Model, record: Mapping[str, Any], tested: Sequence[Evaluated] = ()) -> str:
    """The report as HTML. `record` is the model's /train reply, which has its names and origin."""
    subject = Subject(model, evaluations=tested)
    html = _filled(subject, record)
    # If long names or many responses make the file too large, fewer points are drawn.
    while (size := len(html.encode())) > _MOST_BYTES and subject.most_points > _FEWEST_POINTS:
        fixed = scripts.PLOTLY.stat().st_size
        share = 0.8 * (_MOST_BYTES - fixed) / (size - fixed)
        subject.most_points = max(_FEWEST_POINTS, int(share * subject.most_points))
        html = _filled(subject, record)
    return html


def _filled(subject: Subject, record: Mapping[str, Any]) -> str:
    summary = subject.summary
    sections = {title: module.parts(subject) for title, module in _SECTIONS.items()}
    provenance, evidence = record.get("provenance", {}), opening.evidence(subject)
    return _template().render(
        name=next(iter(record.get("aliases") or []), record["model_id"]),
        description=record.get("description"),
        retired=(record.get("retired_at") or "")[:10],
        outline=_outline(summary),
        headline=summary.verdict.headline,
        tone=opening.tone(summary),
        key_figures=evidence.key_figures,
        findings=[*evidence.findings, *evaluations.finding(subject)],
        checks=opening.things_to_check(subject),
        warnings=[with_labels(warning.message) for warning in summary.warnings],
        sections={title: parts for title, parts in sections.items() if parts},
        methods=methods.paragraph(subject, provenance.get("software") or {}),
        options=[(label(name), _spelt(value)) for name, value in summary.options.items()],
        imported=bool(provenance.get("imported_from")),
        provenance=list(_flattened({name: record.get(name) for name in _IDENTITY} | provenance)),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(scripts.ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_function"] = _json
    environment.policies["json.dumps_kwargs"] = {}
    environment.tests["figure"] = lambda part: isinstance(part, Figure)
    constants = {
        "policy": scripts.CONTENT_SECURITY_POLICY,
        "plotly_script": scripts.PLOTLY_SCRIPT,
        "report_script": scripts.REPORT_SCRIPT,
    }
    return environment.get_template("report.html", globals=constants)


def _json(value: object) -> str:
    return orjson.dumps(value, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY).decode()


def _outline(summary: Summary) -> list[str]:
    pls = "PLS discriminant analysis" if summary.classes else "PLS regression"
    counts = {
        "sample": None if summary.adjustment else summary.n_samples,
        "standard": summary.adjustment and summary.adjustment.n_standards,
        "feature": summary.n_features,
        "component": None if summary.members else summary.n_components,
        "member": len(summary.members or ()),
        "fold": summary.validation.n_folds if summary.validation else None,
    }
    return [
        pls if summary.engine == "pls" else _ENGINES.get(summary.engine, summary.engine),
        *(counted(count, noun) for noun, count in counts.items() if count),
    ]


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{name}: ")
        elif value not in (None, []):
            yield name.capitalize(), _spelt(value)


def _spelt(value: object) -> str:
    return short(in_words(value), _LONGEST_VALUE)
