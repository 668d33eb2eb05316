"""Turn results into reply bodies: JSON, CSV, and the tensors of other protocols."""

from plserve.writers.json_reply import to_builtin, to_json

__all__ = ["to_builtin", "to_json"]
