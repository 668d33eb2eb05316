"""The scripts that a report carries, and the policy that lets only those run."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

ASSETS = Path(__file__).parent / "assets"
PLOTLY = Path(str(files("plotly"))) / "package_data" / "plotly.min.js"
PLOTLY_SCRIPT = PLOTLY.read_text("utf-8")
# One module made of two, since an inline module has nowhere to import from.
REPORT_SCRIPT = "".join((ASSETS / name).read_text("utf-8") for name in ("plots.js", "report.js"))


def _source(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


SCRIPT_SOURCES = f"{_source(PLOTLY_SCRIPT)} {_source(REPORT_SCRIPT)}"

# Plotly styles its elements inline, and makes its downloads through data and blob images.
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; script-src {SCRIPT_SOURCES}; style-src 'unsafe-inline'; "
    "img-src data: blob:; base-uri 'none'; form-action 'none'"
)
