"""What `auto` found, for people: the members of its blend, and flags for the best single model."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from plserve.cli.text import percent, printable, table, titled
from plserve.schemas.replies import ModelRecord
from plserve_models.options import PlsOptions
from plserve_models.results import Summary
from plserve_models.results.members import kind_of, region_of, steps_of

_MOST_ROWS = 10


def members(model: Summary) -> str | None:
    if not model.members:
        return None
    listed = sorted(model.members, key=lambda member: -member.weight)[:_MOST_ROWS]
    cut = f", the heaviest {len(listed)} of {len(model.members)}"
    return titled(
        "Members of the blend" + cut * (len(listed) < len(model.members)),
        table(
            [
                ("Weight", [percent(member.weight) for member in listed]),
                ("Target", listed[0].response and [member.response for member in listed]),
                ("Model", map(kind_of, listed)),
                ("Preprocessing", map(steps_of, listed)),
                ("Scaling", [member.scale or "" for member in listed]),
                ("Region", map(region_of, listed)),
                ("Components", [member.n_components or None for member in listed]),
            ]
        ),
    )


def equation(model: ModelRecord) -> str | None:
    if not model.members or any(member.kind == "kernel" for member in model.members):
        return None
    command = ["plserve", "models", "features", model.model_id, "-o", "equation.csv"]
    return titled("To save the blend's equation", shlex.join(command))


def recipe(model: Summary) -> str | None:
    """The flags in which the recipe differs from the options given, and from those of `pls`."""
    if not model.recipe:
        return None
    given = PlsOptions().model_dump() | model.options
    words = []
    for name, value in model.recipe.items():
        if name not in PlsOptions.model_fields or value == given[name]:
            continue
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", _steps(value) if name == "preprocess" else _text(value)]
    return titled("The best single PLS model", printable(shlex.join(words)))


def _steps(steps: Sequence[Mapping[str, Any]]) -> str:
    """The short form, unless a step names features."""
    spelt = []
    for step in steps:
        pairs = []
        for key, value in step.items():
            if isinstance(value, list):
                if any(isinstance(entry, str) for entry in value):
                    return json.dumps(steps)
                value = ",".join("-".join(map(_text, ends)) for ends in value)
            if key != "step" and value is not None:
                pairs.append(f"{key}={_text(value)}")
        spelt.append(":".join([step["step"], *pairs]))
    return ",".join(spelt)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
