"""Turn results into reply bodies: JSON, CSV, and the forms of other protocols."""

from plserve.writers.csv_reply import history_csv, records_csv, to_csv
from plserve.writers.json_reply import to_builtin, to_json
from plserve.writers.protocols import infer_reply, invocation_reply, model_tensors
