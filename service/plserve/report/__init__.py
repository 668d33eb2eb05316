"""A model's report: one HTML file that needs nothing else to open."""

from plserve.report.document import render
from plserve.report.scripts import CONTENT_SECURITY_POLICY
from plserve.report.subject import Evaluated, thinned_samples

__all__ = ["CONTENT_SECURITY_POLICY", "Evaluated", "render", "thinned_samples"]
