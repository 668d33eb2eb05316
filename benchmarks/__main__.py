"""Choose rows, race them, and print a Markdown table as the results come."""

import argparse
import re
import sys
import traceback
from collections import Counter
from pathlib import Path

from benchmarks import busy, machine, race, table
from benchmarks.peers import r
from benchmarks.servers import mlserver_version
from benchmarks.stage import Row, Skipped, Stage, open_stage
from benchmarks.suites import (
    auto,
    cliffs,
    interfaces,
    ladder,
    library,
    models,
    programs,
    serving,
    tools,
)

SUITES = {
    "targets": {"library": library, "serving": serving, "cliffs": cliffs, "tools": tools},
    "sweep": {"models": models, "interfaces": interfaces, "programs": programs, "ladder": ladder},
    "calibration": {"auto": auto},
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time plserve beside its peers. Exits with 1 if results disagree or a row "
        "fails; a missed target is only shown.",
    )
    names = "; ".join(f"{group} ({', '.join(suites)})" for group, suites in SUITES.items())
    add = parser.add_argument
    add("choice", nargs="*", help=f"{names}; or a regular expression for rows. By default all.")
    add("--list", action="store_true", help="name the chosen rows and stop")
    add("--busy", action="store_true", help="time each row beside a busy core, against idle cores")
    add("--small", action="store_true", help="run each row once on shrunken data, as a check")
    add(
        "--mlserver",
        type=Path,
        default=Path(".venv-mlserver"),
        metavar="FOLDER",
        help="MLServer's virtual environment, made if absent, which needs Python 3.12 or earlier "
        "(default: %(default)s)",
    )
    add("--no-mlserver", dest="mlserver", action="store_const", const=None, help="go without it")
    add(
        "--aom",
        type=Path,
        default=Path(".venv-aom"),
        metavar="FOLDER",
        help="nirs4all-aom's virtual environment, made if absent (default: %(default)s)",
    )
    add("--no-aom", dest="aom", action="store_const", const=None, help="go without it")
    add("--spectra", type=Path, metavar="FOLDER", help="tasks for `auto`; by default gasoline")
    return parser.parse_args()


def _chosen(choices: list[str], spectra: Path | None) -> dict[str, list[Row]]:
    """The chosen rows under their suites' titles."""
    suite_names = {*SUITES, *(name for suites in SUITES.values() for name in suites)}
    patterns = [re.compile(text, re.IGNORECASE) for text in choices if text not in suite_names]
    chosen = {}
    for group, suites in SUITES.items():
        for name, suite in suites.items():
            whole = not choices or group in choices or name in choices
            offered = auto.rows(spectra) if suite is auto else suite.rows()
            rows = [row for row in offered if whole or any(p.search(row.name) for p in patterns)]
            if rows:
                chosen[suite.TITLE] = rows
    return chosen


def _print_conditions(stage: Stage, multiply_rate: float) -> None:
    peers = filter(None, [r.version(), mlserver_version(stage.mlserver_folder)])
    print(f"- Machine: {machine.hardware()}")
    print(f"- BLAS: {machine.blas()}; multiplies at {multiply_rate / 1e9:.0f} GFlop/s")
    print(f"- Versions: {', '.join([*machine.versions(), *peers])}")
    if stage.small:
        print("- **Shrunken data and cold calls: these times mean nothing.**")
    print(f"\n{table.LEGEND}")


def _run(row: Row, stage: Stage, multiply_rate: float, beside_busy: bool) -> tuple[str, str]:
    """How the row ended, and its line of the table."""
    try:
        with stage.row_scope:
            built = row.build(stage)
            outcome = race.run(busy.against_idle(built) if beside_busy else built, once=stage.small)
    except Skipped as reason:
        return "skipped", table.row_without_outcome(row.name, "skipped", str(reason))
    except Exception as error:
        traceback.print_exc()
        return "failed", table.row_without_outcome(row.name, "**failed**", type(error).__name__)
    ending = "met" if all(outcome.targets_met) else "missed"
    ending = ending if outcome.targets_met else "had no target"
    return ending if outcome.agrees else "disagreed", table.row(row.name, outcome, multiply_rate)


def main() -> None:
    arguments = _arguments()
    if not (chosen := _chosen(arguments.choice, arguments.spectra)):
        sys.exit("No row matches. --list names them all.")
    if arguments.list:
        for title, rows in chosen.items():
            print(title, *(row.name for row in rows), sep="\n    ")
        return
    endings: Counter[str] = Counter()
    with open_stage(arguments.small, arguments.mlserver, arguments.aom) as stage:
        multiply_rate = machine.matrix_multiply_rate()
        _print_conditions(stage, multiply_rate)
        for title, rows in chosen.items():
            print(f"\n## {title}\n\n{table.heading()}", flush=True)
            for row in rows:
                ending, line = _run(row, stage, multiply_rate, arguments.busy)
                endings[ending] += 1
                print(line, flush=True)
    print(f"\nRows: {', '.join(f'{count} {ending}' for ending, count in endings.items())}.")
    sys.exit(1 if endings["disagreed"] or endings["failed"] else 0)


if __name__ == "__main__":
    main()
