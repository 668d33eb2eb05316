import pytest

from plserve_models.validation.batched import plan


@pytest.fixture
def force(monkeypatch):
    """`force(view, cells)` makes every block of that kind, and at most that large."""
    block = plan.FoldBlock

    def apply(view, cells=None):
        kind = getattr(plan, view)
        monkeypatch.setattr(plan, "FoldBlock", lambda *given: block(kind, *given[1:3], kind))
        if cells:
            monkeypatch.setattr(plan, "BLOCK_CELLS", cells)

    return apply
