"""Column names that mean a sample ID. The client shares these, so nothing heavy is imported."""

import re

_SUBJECT = "sample|specimen|patient|subject|animal|mouse|probe|lab|lims|accession|tube|vial|record"
_ID_NAME = re.compile(
    rf"(?i:(?:{_SUBJECT})s?[\W_]*(?:id|no|nr|num|number|name|code|#)s?\.?"
    r"|samples?|specimen|id|identifier|barcode|.*[\W_]id)|.*[a-z]I[Dd]"
)
_COUNTER_NAME = re.compile(
    rf"(?i){_SUBJECT}|n[or]\.?|n[°º]|#|num(?:ber)?|index|rows?(?:.?names?)?|run|obs(?:ervation)?"
    r"|case|well|name|code|key|serial|unnamed: 0|.*[\W_](?:no\.?|nr\.?|number|code)|.*#"
)


def names_an_id(name: str) -> bool:
    """Whether a column so named holds IDs, wherever it stands."""
    return len(name) < 60 and bool(_ID_NAME.fullmatch(name))


def may_name_an_id(name: str) -> bool:
    """Whether a first column of whole numbers so named holds IDs; NO is also a gas."""
    return names_an_id(name) or (len(name) < 60 and bool(_COUNTER_NAME.fullmatch(name)))
