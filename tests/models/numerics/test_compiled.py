"""Damage to the cache of compiled loops costs one compilation, and nothing else."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from plserve_models.numerics.compiled import compiled


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def loads_from_cache():
    loop = compiled(double)
    assert loop(21) == 42
    return bool(loop.stats.cache_hits)


def with_zeros(content):
    middle = len(content) // 2
    return content[:middle] + bytes(200) + content[middle + 200 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:100], with_zeros])
def test_a_damaged_file_is_replaced(tmp_path, pattern, damage):
    assert not loads_from_cache()
    [file] = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert not loads_from_cache()
    assert loads_from_cache()


def test_a_loop_runs_though_it_cannot_be_saved(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert not loads_from_cache()
