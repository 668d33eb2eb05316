"""One piece of work, timed for plserve and for the fastest setting of the fastest peer."""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

Call = Callable[[], Any]

_SECONDS_PER_RACE = 3.0
_MOST_ROUNDS = 15


@dataclass(frozen=True, kw_only=True)
class Race:
    name: str
    ours: Call
    peers: Mapping[str, Call]
    """Every setting worth trying, by name."""
    target: float = 1.0
    tolerance: float | None = 1e-8
    """How far the results may differ, as a share of the largest; None where they cannot agree."""
    peer_times: float = 1.0
    """How often the peer would have to repeat its call to do the same work."""
    operations: float | None = None
    """The least floating-point operations that our method needs."""
    in_process: bool = True
    """Whether our memory can be seen from here."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    name: str
    ours: float
    """Seconds."""
    peer: float
    peer_name: str
    target: float
    difference: float | None = None
    tolerance: float | None = None
    peak_bytes: int | None = None
    operations: float | None = None

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    @property
    def agrees(self) -> bool:
        return self.tolerance is None or (self.difference or 0.0) <= self.tolerance


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def run(race: Race) -> Outcome:
    """Warm both sides, find the peer's best setting, then time the two in alternation."""
    result, trials, difference = race.ours(), {}, None
    for name, peer in race.peers.items():
        theirs = peer()
        if race.tolerance is not None:
            difference = max(difference or 0.0, _difference(result, theirs))
        trials[name] = _best_of_two(peer)
    name = min(trials, key=trials.__getitem__)
    rounds = int(np.clip(_SECONDS_PER_RACE / (trials[name] + seconds(race.ours)), 3, _MOST_ROUNDS))
    pairs = [(_best_of_two(race.ours), _best_of_two(race.peers[name])) for _ in range(rounds)]
    return Outcome(
        name=race.name,
        ours=median(ours for ours, _ in pairs),
        peer=median(peer for _, peer in pairs) * race.peer_times,
        peer_name=name,
        target=race.target,
        difference=difference,
        tolerance=race.tolerance,
        peak_bytes=_peak_bytes(race.ours) if race.in_process else None,
        operations=race.operations,
    )


def _best_of_two(call: Call) -> float:
    """The first of two quick calls pays for whatever the other side left in the caches."""
    first = seconds(call)
    return first if first > 1 else min(first, seconds(call))


def _difference(ours: Any, theirs: Any) -> float:
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    if ours.shape != theirs.shape:
        return np.inf
    if ours.dtype.kind not in "iuf":
        return float((ours != theirs).mean())
    return float(np.nan_to_num(np.abs(ours - theirs).max() / np.abs(theirs).max(), nan=np.inf))


def _peak_bytes(call: Call) -> int:
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def matrix_multiply_rate() -> float:
    """The floating-point operations a second that BLAS reaches here on large matrices."""
    square = np.random.default_rng(0).standard_normal((1500, 1500))
    other = square.copy()
    return 2 * 1500**3 / min(seconds(lambda: square @ other) for _ in range(5))
