"""The benchmarks run, and notice results that differ."""

import subprocess
import sys
from itertools import chain, repeat

import numpy as np
import psutil
import pytest

from benchmarks import busy, race, table
from benchmarks.race import Race, Timed
from tests.pages import ROOT


def outcome_of(**fields):
    return race.run(Race(memory=None, **fields), once=True)


@pytest.mark.parametrize("theirs", [[1.0, 2.000001], [1.0, np.nan], [1.0, 2.0, 3.0]])
def test_one_peer_setting_that_differs_is_a_disagreement(theirs):
    peers = {"same": lambda: [1.0, 2.0], "other": lambda: theirs}
    outcome = outcome_of(ours=lambda: [1.0, 2.0], peers=peers)
    assert not outcome.agrees
    assert "disagree" in table.row("work", outcome, 1e9)


@pytest.mark.parametrize(("target", "verdict"), [(10, "| met |"), (10.1, "| **missed** |")])
def test_the_ratio_is_that_of_the_fastest_setting_at_the_whole_work(target, verdict):
    peers = {"slow": lambda: Timed(1.0, 9.0), "fast": lambda: Timed(1.0, 5.0)}
    outcome = outcome_of(ours=lambda: Timed(1.0, 2.0), peers=peers, peer_times=4, target=target)
    assert outcome.agrees
    assert f"| 2.00 s | fast | 20.0 s | 10.0x | {target}x {verdict}" in table.row("", outcome, 1e9)


def test_a_slow_peer_runs_once_and_ours_is_timed_warm():
    ours, theirs = chain([5.0], repeat(2.0)), iter([30.0])
    peers = {"slow": lambda: Timed(1.0, next(theirs))}
    once = Race(ours=lambda: Timed(1.0, next(ours)), peers=peers, peer_once=True, memory=None)
    assert race.run(once).ratio == 15


@pytest.mark.slow
def test_only_our_turns_have_a_busy_core():
    before = len(psutil.Process().children())

    def call():
        return Timed(None, 1.0 + len(psutil.Process().children()) - before)

    assert race.run(busy.against_idle(Race(ours=call))).ratio == 0.5


def benchmarks(*arguments):
    command = [sys.executable, "-m", "benchmarks", *arguments]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1200)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.slow
def test_every_row_runs_and_agrees_on_shrunken_data():
    listed = [line.strip() for line in benchmarks("--list").splitlines() if line.startswith(" ")]
    lines = benchmarks("--small", "--no-mlserver", "--no-aom").splitlines()
    printed = [line.split(" | ")[0].removeprefix("| ") for line in lines if line.startswith("| ")]
    assert listed
    assert [name for name in printed if name != "Work"] == listed
