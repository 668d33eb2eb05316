"""A request body once its fields are known, and before its data are matched to a model."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from plserve.errors import UnsupportedFormat
from plserve.readers.precedent import Precedent
from plserve.schemas.data_fields import Columns, Preview
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.errors import PlserveError
from plserve_models.options import Label

if TYPE_CHECKING:
    from plserve_models.model.model import Model

Body: TypeAlias = bytes | bytearray


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What a model wants from a table."""

    feature_names: Sequence[str] | None
    n_features: int | None = None
    """None where the model is not known, as in the client."""
    declared_axis: DeclaredAxis | None = None
    ignored: Sequence[str] = ()
    """Columns that the training table had, and that were left out."""
    target_names: Sequence[str] = ()
    classes: Sequence[Label] = ()
    id_column: str | None = None
    """The ID column of the training table, which serves again where it is found."""
    group_column: str | None = None
    """Likewise its column of groups, for a test set."""
    missing_values: Sequence[str] = ()
    sample_columns: str | None = None
    """The pattern that chose the training table's sample columns."""
    labelled: bool = False
    """Whether to read the targets too, as an evaluation must."""

    @classmethod
    def of(
        cls, model: "Model", columns: Mapping[str, Any] | None, *, labelled: bool = False
    ) -> Self:
        """`columns` are the stored `Columns` of the model's training table, if it had one."""
        return cls(
            feature_names=model.feature_names,
            n_features=model.summary.n_features,
            declared_axis=model.declared_axis,
            ignored=columns["ignored"] if columns else (),
            target_names=model.summary.target_names or (),
            classes=model.summary.classes or (),
            id_column=columns["id"] if columns else None,
            group_column=columns["group"] if columns else None,
            missing_values=columns["missing_values"] if columns else (),
            sample_columns=columns.get("sample_columns") if columns else None,
            labelled=labelled,
        )


@dataclass(kw_only=True, eq=False)
class Payload:
    """A body whose data, if it has any, need no more reading."""

    fields: dict[str, Any] = field(default_factory=dict)
    """All that is neither data nor a table field, as JSON values: options, `model_id`...

    Only `primary` is a `Payload`. Here, every call but an adjustment refuses it as unknown.
    """
    test: "Payload | None" = None
    """A comparison's test set. Read it with `expected=None`: it follows the main table."""
    data: Dataset | None = None
    content: Sequence[Body | memoryview] = ()
    """What the fingerprint covers."""
    table: TableFields = field(default_factory=cache(TableFields))
    like: Precedent | None = None
    """The earlier model whose features and column roles the data are to have."""

    def read(self, expected: Expected | None = None) -> tuple[Dataset | None, Columns | None]:
        """The data, if any were sent, and for a table how its columns were used."""
        return self.like.apply(self.data) if self.like and self.data else self.data, None

    def preview(self) -> Preview:
        """How the uploaded table is understood."""
        raise UnsupportedFormat(
            "Only tables and scans have a preview. Upload them as the form field `file`.",
            field="file",
        )

    def fingerprint(self) -> str:
        """A digest of the request, the same whatever the multipart boundary."""
        digest = hashlib.sha256()
        for piece in self.content:
            digest.update(b"%d:" % len(piece))
            digest.update(piece)
        return digest.hexdigest()


@contextmanager
def blaming(name: str, kind: str = "file") -> Iterator[None]:
    """Name the field in any error, unless it is the main one."""
    try:
        yield
    except PlserveError as error:
        if name == "file":
            raise
        detail = f"In the `{name}` {kind}: {error.detail}"
        raise type(error)(detail, code=error.code, field=name) from None
