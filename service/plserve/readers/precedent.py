"""How an earlier model's data were read, which `like` applies to new data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from plserve.readers.tables.selection import as_list
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.data.names import positions
from plserve_models.data.variables import Variables

_ROLES = {
    "target": "target",
    "id_column": "id",
    "group_column": "group",
    "batch_column": "batch",
    "weight_column": "weight",
}
_OTHERS = ("missing_values", "sample_columns")


@dataclass(frozen=True, kw_only=True)
class Precedent:
    model_id: str
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The stored `Columns` of its training table, if it had one."""
    feature_names: Sequence[str] | None = None
    declared_axis: DeclaredAxis | None = None
    variables: Variables | None = None
    supervised: bool = True
    """Whether the new model has a target."""

    def fields(self, own: TableFields) -> TableFields:
        """The request's table fields, and the earlier ones for those that it leaves out."""
        earlier = {name: self.columns.get(key) for name, key in _ROLES.items()}
        earlier |= {name: self.columns.get(name) for name in _OTHERS}
        # A target that is replaced or dropped must not become a feature.
        former = earlier.pop("target") if own.target or not self.supervised else None
        if own.features is None and not self.feature_names:
            earlier["ignore"] = [*self.columns.get("ignored", ()), *as_list(former)]
        unset = earlier.keys() - own.model_fields_set
        return own.model_copy(update={name: earlier[name] for name in unset if earlier[name]})

    def features(self, own: TableFields) -> list[str] | None:
        """The earlier features, less those that the request gives another role."""
        if own.features is not None or not self.feature_names:
            return None
        claimed = [name for role in _ROLES for name in as_list(getattr(own, role))]
        taken = set(positions(claimed, self.feature_names))
        return [name for at, name in enumerate(self.feature_names) if at not in taken]

    def described(self, data: Dataset) -> Dataset:
        """The data with the earlier labels and notes, unless they bring their own."""
        if self.variables is None or data.variables is not None or not data.feature_names:
            return data
        columns = {"label": self.variables.labels} | self.variables.notes
        variables = {
            name: {heading: column.get(name) for heading, column in columns.items()}
            for name in data.feature_names
        }
        return replace(data, variables=variables)

    def apply(self, data: Dataset) -> Dataset:
        """Samples that came as arrays, with the earlier features if both have names."""
        return with_features(data, self.features(TableFields()), self.declared_axis)


def with_features(data: Dataset, names: list[str] | None, axis: DeclaredAxis | None) -> Dataset:
    """The data with just these features, matched or resampled as for a prediction."""
    if names is None or data.feature_names is None:
        return data
    from plserve_models.data.matching import match_columns  # The client needs none of it.

    X, warnings = match_columns(data, names, len(names), axis)
    return replace(data, X=X, feature_names=names, warnings=warnings)
