"""What a row is built with: shapes, a scratch folder and servers, each made when first needed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from benchmarks.race import Race
from benchmarks.servers import Plserve, running_mlserver

_UNSHRUNKEN = 30


class Skipped(Exception):
    """A row needs a program that is not installed."""


class Stage:
    def __init__(
        self,
        small: bool,
        mlserver_folder: Path | None,
        aom_folder: Path | None,
        run_scope: ExitStack,
    ) -> None:
        self.small, self._run_scope = small, run_scope
        self.mlserver_folder, self.aom_folder = mlserver_folder, aom_folder
        self.row_scope = ExitStack()
        self._scratch = run_scope.enter_context(TemporaryDirectory(prefix="plserve-bench-"))

    def shape(self, *sizes: int) -> list[int]:
        """The sizes to use. Shrunken, wide data stay wide and tall data tall."""
        if not self.small:
            return list(sizes)
        return [min(size, int(_UNSHRUNKEN * (size / _UNSHRUNKEN) ** 0.4)) for size in sizes]

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))

    def plserve(self) -> Plserve:
        """A warm server. Each measured row has its own, so that it inherits no memory."""
        return self._shared_plserve if self.small else self._warm_plserve(self.row_scope)

    @cached_property
    def _shared_plserve(self) -> Plserve:
        return self._warm_plserve(self._run_scope)

    def _warm_plserve(self, scope: ExitStack) -> Plserve:
        server = scope.enter_context(Plserve(self.folder()))
        server.wait_until_warm()
        return server

    def mlserver(self, *training: Any) -> str | None:
        """The URL at which MLServer predicts with a model of `training`, unless it is left out."""
        if self.mlserver_folder is None:
            return None
        running = running_mlserver(self.mlserver_folder, self.folder(), *training)
        return self.row_scope.enter_context(running)


class Row:
    """A named race. Nothing is built until `builder(stage, *arguments)` is called."""

    def __init__(self, name: str, builder: Callable[..., Race], *arguments: Any) -> None:
        self.name, self._builder, self._arguments = name, builder, arguments

    def build(self, stage: Stage) -> Race:
        return self._builder(stage, *self._arguments)


@contextmanager
def open_stage(
    small: bool, mlserver_folder: Path | None, aom_folder: Path | None = None
) -> Iterator[Stage]:
    with ExitStack() as scope:
        yield Stage(small, mlserver_folder, aom_folder, scope)
