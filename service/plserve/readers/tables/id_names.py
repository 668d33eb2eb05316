"""The names under which tables keep their sample IDs."""

import re
from typing import Any

ID_CANDIDATES = 30
"""The IDs of a sample sheet are looked for in this many of its first columns."""
_SUBJECT = "sample|specimen|patient|subject|animal|mouse|probe|lab|lims|accession|tube|vial|record"
_ID_NAME = re.compile(
    rf"(?i:(?:{_SUBJECT})s?[\W_]*(?:id|no|nr|num|number|name|code|#)s?\.?"
    r"|samples?|specimen|id|identifier|barcode|.*[\W_]id)|.*[a-z]I[Dd]"
)
ID_WORDS = ("id", "barcode", *_SUBJECT.split("|"))
"""Each name that `names_an_id` accepts contains one of these words."""
_COUNTED = rf"{_SUBJECT}|run|obs(?:ervation)?|case|well|serial|rows?"
_COUNTER_NAME = re.compile(
    rf"(?i){_COUNTED}|n[or]\.?|n[°º]|#|num(?:ber)?|index|rows?.?names?|name|code|key"
    r"|.*[\W_](?:no\.?|nr\.?|number|code)|.*#"
)
_QUANTITY_NAME = re.compile(
    rf"NO|Index|(?i:(?!.*(?:{_COUNTED}|batch|lot|plate|flask|bottle|order|injection)).*[\W_]number)"
)
# What pandas and R's readr call a column of row numbers that has no name.
_MADE_UP_NAME = re.compile(r"index|level_\d|Unnamed: 0(?:\.\d+)?|\.\.\.\d")


def names_an_id(name: str) -> bool:
    """Whether a column so named holds IDs, wherever it stands."""
    return len(name) < 60 and bool(_ID_NAME.fullmatch(name))


def may_name_an_id(name: str) -> bool:
    """Whether a first column of whole numbers so named may hold IDs."""
    counter = len(name) < 60 and bool(_COUNTER_NAME.fullmatch(name))
    return counter or names_an_id(name) or names_row_numbers(name)


def numbers_are_ids(name: str, numbers: Any) -> bool:
    """Whether the numbers of a column with an ID-like name are really IDs.

    IDs are whole. If the name could also mean a measurement, as NO and Cell number do, they must
    also never decrease.
    """
    whole = numbers.round()
    if ((numbers > whole) | (numbers < whole)).any():
        return False
    return not (_QUANTITY_NAME.fullmatch(name) and (numbers[1:] < numbers[:-1]).any())


def names_row_numbers(name: str) -> bool:
    """Whether the name was made up for a data frame's row numbers."""
    return bool(_MADE_UP_NAME.fullmatch(name))
