"""Which of two classes is the case, and which the control."""

import re
from typing import NoReturn

from plserve_models.data.targets import place_among
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.options import Label, SupervisedOptions

_CONTROL = re.compile(
    r"(?<![^\W\d_])(controls?|ctr?l|healthy|normals?|negatives?|neg|benign|hc|wt|wild[ _-]?type|"
    r"sham|placebo|vehicle|untreated|unaffected|non|not?)(?![^\W\d_])",
    re.IGNORECASE,
)


def positive_class(classes: list[Label] | None, options: SupervisedOptions) -> Label | None:
    """The positive one of two classes; None for other targets, which must not ask for one."""
    if classes is None or len(classes) != 2:
        found = "quantities" if classes is None else f"{len(classes)} classes"
        for name in ("threshold", "positive_class"):
            if getattr(options, name) is not None:
                _refuse(f"`{name}` needs two classes, but `y` holds {found}. Remove it.", name)
        return None
    if (wanted := options.positive_class) is not None:
        if (place := place_among(wanted, classes)) is None:
            detail = f"`positive_class` is {quoted(wanted)}, but the classes are {listed(classes)}."
            _refuse(f"{detail} Name one of them.", "positive_class")
        return classes[place]
    first_is_control, second_is_control = (_CONTROL.search(str(label)) for label in classes)
    is_reversed = options.classes is None and second_is_control and not first_is_control
    return classes[0 if is_reversed else 1]


def _refuse(detail: str, field: str) -> NoReturn:
    raise UnusableInput(detail, code="invalid_option", field=field)
