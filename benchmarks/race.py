"""One piece of work, timed for plserve and for the fastest setting of the fastest peer."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from benchmarks.machine import Call, added_memory, wait_until_idle

_SECONDS_PER_RACE = 2.0
_SECONDS_PER_TURN = 0.1
_MOST_ROUNDS = 9
_SLOW_SECONDS = 1.0


class Timed(NamedTuple):
    """Returned by a call that times itself, since only a part of it counts."""

    result: Any
    seconds: float


def _as_it_is(result: Any) -> Any:
    return result


@dataclass(frozen=True, kw_only=True)
class Race:
    ours: Call
    our_conditions: Callable[[], AbstractContextManager[Any]] = nullcontext
    """What holds during each of our turns."""
    peers: Mapping[str, Call] = field(default_factory=dict)
    """Every setting worth trying, named as "library, setting"."""
    peer_times: float = 1.0
    """How often the peer would have to repeat its call to do the same work."""
    fewest_rounds: int = 2
    """Quick calls get more turns than this, as far as time allows."""
    peer_once: bool = False
    """The peer takes so long that its first call is its only one."""

    our_values: Callable[[Any], Any] = _as_it_is
    peer_values: Callable[[Any], Any] = _as_it_is
    """These two take the numbers to compare from a call's result, off the clock."""
    reference: Call | None = None
    """Gives the numbers to agree with, where the peer's own are only approximate."""
    tolerance: float | None = 1e-8
    """How far the numbers may differ, as a share of the largest; None where there are none."""

    target: float | None = 1.0
    """The least ratio of the peer's time to ours; None where the ratio is only reported."""
    most_seconds: float | None = None
    most_memory: int | None = None
    most_output: int | None = None
    """Bytes that our result may have."""

    memory: Callable[[Call], int] | None = added_memory
    operations: float | None = None
    """The floating-point operations that our method needs."""
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    race: Race
    ours: float
    """Seconds."""
    peers: dict[str, float]
    """Seconds for each setting; the first is the one that was raced."""
    difference: float | None
    memory: int | None
    output: int | None

    @property
    def ratio(self) -> float | None:
        return next((peer / self.ours for peer in self.peers.values()), None)

    @property
    def agrees(self) -> bool:
        return self.difference is None or self.difference <= self.race.tolerance

    @property
    def targets_met(self) -> list[bool]:
        race = self.race
        pairs = [
            (race.target, self.ratio),
            (self.ours, race.most_seconds),
            (self.memory, race.most_memory),
            (self.output, race.most_output),
        ]
        return [lesser <= greater for lesser, greater in pairs if None not in (lesser, greater)]


def timed(call: Call) -> Timed:
    start = time.perf_counter()
    result = call()
    return result if isinstance(result, Timed) else Timed(result, time.perf_counter() - start)


def run(race: Race, *, once: bool = False) -> Outcome:
    """Warm both sides and check that they agree, then time them in turns.

    With `once`, the times are those of the first, cold calls.
    """
    first = timed(race.ours)
    firsts = {name: timed(call) for name, call in race.peers.items()}
    ours, peers = first.seconds, _fastest_first({k: cold.seconds for k, cold in firsts.items()})
    if race.peer_once and not once:
        ours, _ = _take_turns(race, {})
    elif not once:
        ours, peers = _take_turns(race, _try_settings(race, peers))
    return Outcome(
        race=race,
        ours=ours,
        peers={name: seconds * race.peer_times for name, seconds in peers.items()},
        difference=_disagreement(race, first.result, [cold.result for cold in firsts.values()]),
        memory=race.memory and race.memory(race.ours),
        output=race.most_output and len(first.result),
    )


def _try_settings(race: Race, cold: dict[str, float]) -> dict[str, float]:
    """Each setting's seconds, the fastest first. One that no warming could save is not rerun."""
    hopeless = 1.2 * min(cold.values(), default=0) + 3
    trials = {
        name: seconds if seconds > hopeless else _turn(race.peers[name])
        for name, seconds in cold.items()
    }
    return _fastest_first(trials)


def _fastest_first(seconds: dict[str, float]) -> dict[str, float]:
    return dict(sorted(seconds.items(), key=lambda setting: setting[1]))


def _take_turns(race: Race, trials: dict[str, float]) -> tuple[float, dict[str, float]]:
    """The median of several turns each, so that a passing disturbance falls on both sides."""
    ours, best = (
        [_turn(race.ours, race.our_conditions)],
        {name: [trials[name]] for name in list(trials)[:1]},
    )
    deadline = time.perf_counter() + _SECONDS_PER_RACE
    while len(ours) < _MOST_ROUNDS and (
        len(ours) < race.fewest_rounds or time.perf_counter() < deadline
    ):
        for name, turns in best.items():
            turns.append(_turn(race.peers[name]))
        ours.append(_turn(race.ours, race.our_conditions))
    return median(ours), trials | {name: median(turns) for name, turns in best.items()}


def _turn(call: Call, conditions: Callable[[], AbstractContextManager[Any]] = nullcontext) -> float:
    """Seconds a call, once the other side's threads have stopped spinning."""
    wait_until_idle()
    with conditions():
        start = time.perf_counter()
        times = [timed(call).seconds]
        if time.perf_counter() - start < _SLOW_SECONDS:
            # The first call woke the threads and filled the caches.
            start, times = time.perf_counter(), [timed(call).seconds]
        while time.perf_counter() - start < _SECONDS_PER_TURN:
            times.append(timed(call).seconds)
    return median(times)


def _disagreement(race: Race, result: Any, peer_results: list[Any]) -> float | None:
    if race.tolerance is None:
        return None
    expected = [race.reference()] if race.reference else map(race.peer_values, peer_results)
    values = race.our_values(result)
    return max((_difference(values, theirs) for theirs in expected), default=None)


def _difference(ours: Any, theirs: Any) -> float:
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    if ours.shape != theirs.shape:
        return math.inf
    difference = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    return math.inf if math.isnan(difference) else difference
