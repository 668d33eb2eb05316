"""Load, behind the first requests, what they would otherwise wait for."""

from importlib import import_module

from plserve import readers
from plserve_models import resources


def warm_up() -> None:
    resources.warm_up()
    readers.warm_up()
    import_module("plserve.report")
