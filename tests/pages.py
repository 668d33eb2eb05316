"""Run the examples of documentation pages against a real server, as a reader would.

Blocks marked `sh`, `python` and `r` run in order in one shell, so files and variables carry over.
A `text` block shows output: the block before it must print those lines, where `...` is any text.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_INTERPRETERS = {"sh": None, "bash": None, "python": "python -W error -", "r": "Rscript -"}
_NEXT = "--- next example ---"


@dataclass
class Example:
    place: str
    language: str
    code: str
    shown: list[str] = field(default_factory=list)


def examples(page):
    """The examples of a page, given by its path in the checkout."""
    text, found = (ROOT / page).read_text(), []
    for block in _FENCE.finditer(text):
        if block[1] in _INTERPRETERS:
            line = text.count("\n", 0, block.start()) + 1
            found.append(Example(f"{page}:{line}", block[1], block[2]))
        elif block[1] == "text" and found:
            found[-1].shown += block[2].splitlines()
    return found


def commands(page, program):
    """Only the shell commands that use `program`, from a page whose others must not run."""
    return [
        Example(example.place, example.language, command)
        for example in examples(page)
        if not _INTERPRETERS[example.language]
        for command in re.split(r"(?<![\\|])\n(?!\s)", example.code)
        if re.search(rf"^[^#]*\b{program} ", command)
    ]


def run(chosen, server, folder):
    """Run examples in `folder`, which stands for the checkout. Return what each printed."""
    assert chosen, "There is no example to run."
    for name in ("service", "tests"):
        (folder / name).symlink_to(ROOT / name)
    script = f"\necho; echo '{_NEXT}'\n".join(map(_as_shell, chosen))
    status, printed = _shell(_with_real_ports(script, server), server, folder)
    outputs = printed.split(f"{_NEXT}\n")
    assert status == 0, f"{chosen[len(outputs) - 1].place} failed:\n{outputs[-1]}"
    for example, output in zip(chosen, outputs, strict=True):
        pattern = r"(?:.*\n)*?".join(map(_line_pattern, filter(str.strip, example.shown)))
        assert re.search(pattern, output, re.MULTILINE), f"{example.place} printed:\n{output}"
    return outputs


def _as_shell(example):
    interpreter = _INTERPRETERS[example.language]
    return f"{interpreter} <<'EXAMPLE'\n{example.code}EXAMPLE" if interpreter else example.code


def _line_pattern(line):
    words = (".*".join(map(re.escape, word.split("..."))) for word in line.split())
    return rf"^ *{' +'.join(words)} *\n"


def _with_real_ports(script, server):
    """Port 8000 becomes the server's, and any other that a page uses a free one."""
    ports = defaultdict(_free_port, {"8000": server.settings["port"]})
    return re.sub(r"(?:(?<=:)|(?<=--port ))800\d\b", lambda port: str(ports[port[0]]), script)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _shell(script, server, folder):
    (folder / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\n")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PLSERVE_URL": server.url,
        "PLSERVE_DATA_DIR": str(server.data_dir),
        "CURL_HOME": str(folder),
        "no_proxy": "*",
    }
    log = folder / "printed.txt"
    with log.open("wb") as file:
        shell = subprocess.Popen(
            ["bash", "-euc", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        return shell.wait(600), log.read_text()
    finally:
        with suppress(ProcessLookupError):  # whatever an example left in the background
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
