"""Turn declared options into flags, and the flags that were given back into options.

Nothing is checked here: the class that declares an option validates its value.
"""

import argparse
import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from plserve.schemas.requests import alternatives

Declared: TypeAlias = Mapping[str, FieldInfo]

_PREFIX = "option:"
# These options ignore a value that matches nothing, so "a,b" would silently do nothing.
_NO_COMMAS = ("missing_values", "exclude_labels")
_METAVARS: dict[Any, str] = {int: "N", float: "NUMBER", str: "TEXT", Path: "PATH"}
# What the bare word stands for in `log:base=2`, `5:repeats=3` and `svm:kernel=rbf`.
_LEADING_FIELD = {"preprocess": "step", "cv": "folds", "candidates": "engine"}


def add_flags(
    parser: argparse.ArgumentParser, title: str, fields: Declared, without: Collection[str] = ()
) -> None:
    """Give each field a flag. A secret gets none, since other users can see a command line."""
    group = parser.add_argument_group(title)
    for name, field in fields.items():
        if field.repr and name not in without:
            group.add_argument(
                f"--{name.replace('_', '-')}",
                dest=_PREFIX + name,
                default=argparse.SUPPRESS,
                help=_help(field).replace("%", "%%"),
                **_syntax(name, field.annotation),
            )


def given(args: argparse.Namespace) -> dict[str, Any]:
    """The options whose flags were given."""
    return {
        name.removeprefix(_PREFIX): value
        for name, value in vars(args).items()
        if name.startswith(_PREFIX)
    }


def merged(classes: Mapping[str, type[BaseModel]]) -> dict[str, FieldInfo]:
    """The fields of several engines as one set. Each description names the engines it suits."""
    fields = {}
    for name in dict.fromkeys(name for kind in classes.values() for name in kind.model_fields):
        owned = {o: k.model_fields[name] for o, k in classes.items() if name in k.model_fields}
        alike: dict[str | None, dict[str, FieldInfo]] = {}
        for owner, field in owned.items():
            alike.setdefault(field.description, {})[owner] = field
        description = " ".join(_shared_help(group, len(classes)) for group in alike.values())
        annotation: Any = Union[tuple(field.annotation for field in owned.values())]  # noqa: UP007
        fields[name] = FieldInfo(annotation=annotation, description=description)
    return fields


def _shared_help(fields: Mapping[str, FieldInfo], n_engines: int) -> str:
    first, *_ = fields.values()
    suits = "" if len(fields) == n_engines else f"[{', '.join(fields)}] "
    # The option that picks the engine has each engine's own name as a default.
    exceptions = [
        f"; {owner}: {field.default}"
        for owner, field in fields.items()
        if field.default not in (first.default, owner)
    ]
    return suits + _help(first, "".join(exceptions))


def _help(field: FieldInfo, exceptions: str = "") -> str:
    if not isinstance(field.default, str | int | float | Path) or field.default is False:
        return str(field.description)
    return f"{field.description} (default: {field.default}{exceptions})"


def _syntax(name: str, annotation: Any) -> dict[str, Any]:
    """How a flag's value is written, as arguments of `add_argument`."""
    members = list(dict.fromkeys(alternatives(annotation)))
    lists = [member for member in members if get_origin(member) is list]
    if members == [bool]:
        return {"action": argparse.BooleanOptionalAction}
    if name in _LEADING_FIELD and lists:
        read = partial(_objects, _LEADING_FIELD[name])
        return {"action": _Gather, "type": read, "metavar": "NAME[:KEY=VALUE],..."}
    if name in _LEADING_FIELD:
        read = partial(_object, _LEADING_FIELD[name])
        return {"type": read, "metavar": f"{_LEADING_FIELD[name].upper()}[:KEY=VALUE]"}
    if lists:
        item = str if get_args(lists[0]) == (str,) else _value
        read = partial(_items, item, str in members, name not in _NO_COMMAS)
        return {"action": _Gather, "type": read, "metavar": "TEXT"}
    if name == "threshold":
        return {"type": _pair_or_value, "metavar": "NUMBER|youden|sensitivity=X|specificity=X"}
    if name == "positive_class":  # A label such as 007 must not become a number.
        return {"metavar": "LABEL"}
    if members in ([str], [Path]):
        return {"metavar": _METAVARS[members[0]]}
    words = dict.fromkeys(word for member in members for word in _words(member))
    return {"type": _value, "metavar": "|".join(words)}


def _words(member: Any) -> tuple[str, ...]:
    return get_args(member) if get_origin(member) is Literal else (_METAVARS.get(member, "JSON"),)


class _Gather(argparse.Action):
    """Join the values of a repeated flag into one list."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        if hasattr(namespace, self.dest):
            values = _listed(getattr(namespace, self.dest)) + _listed(values)
        setattr(namespace, self.dest, values)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _value(text: str) -> Any:
    """A number, list, object, true, false or null as in JSON; anything else is text."""
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text


def _pair_or_value(text: str) -> Any:
    """`sensitivity=0.95` stands for {"sensitivity": 0.95}."""
    key, equals, value = text.partition("=")
    return {key.strip(): _value(value)} if equals else _value(text)


def _items(item: Callable[[str], Any], may_stand_alone: bool, commas: bool, text: str) -> Any:
    if isinstance(value := _value(text), list):
        return [str(entry) for entry in value] if item is str else value
    if "," in text and not commas:
        raise argparse.ArgumentTypeError(
            'repeat the flag for several values; write one with a comma as JSON: ["1,5"]'
        )
    return item(text) if may_stand_alone else [item(text)]


def _object(leading: str, text: str) -> Any:
    """JSON, or the short form `log:base=2:offset=1`."""
    if text == "null" or text.lstrip().startswith("{"):
        return _strict_json(text)
    first, *pairs = text.split(":")
    if not all("=" in pair for pair in pairs):
        raise argparse.ArgumentTypeError("write KEY=VALUE after each colon")
    settings = [pair.split("=", 1) for pair in pairs]
    if len(dict(settings)) < len(settings):
        raise argparse.ArgumentTypeError("give each KEY once, as in keep=1100-1350,1600-1800")
    return {leading: _value(first.strip())} | {key: _value(value) for key, value in settings}


def _objects(leading: str, text: str) -> list[Any]:
    if text.lstrip().startswith(("[", "{")):
        return _listed(_strict_json(text))
    if "[" in text:
        raise argparse.ArgumentTypeError("a value that is a list needs the JSON form")
    # No name begins like a number, so such a comma belongs to a value: keep=1100-1350,1600-1800.
    return [_object(leading, part) for part in re.split(r",(?!\s*[-.\d])", text)]


def _strict_json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"not valid JSON: {error}") from None
