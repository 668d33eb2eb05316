"""The service's settings, declared once. It imports no NumPy, so that `--help` stays quick."""

from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from plserve.addresses import is_loopback

ENV_PREFIX = "PLSERVE_"
MEGABYTE = 2**20
MAX_BODY_MB = 512
MAX_CELLS = 50_000_000
MODEL_CACHE_MB = 256


class Settings(BaseSettings):
    """Each setting is also an environment variable: `data_dir` is PLSERVE_DATA_DIR."""

    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = Field(
        default="127.0.0.1", description="The address to listen on; all but loopback need a key."
    )
    port: int = Field(default=8000, ge=0, le=65535, description="The port; 0 takes a free one.")
    data_dir: Path = Field(
        default=Path("plserve-data"), description="The folder for models and the database."
    )
    workers: int = Field(default=1, ge=1, le=256, description="Number of server processes.")
    api_key: str | None = Field(
        default=None,
        pattern=r"^[!-~]+$",
        repr=False,
        description="An admin key, which turns keys on. It is not stored.",
    )
    public_url: str | None = Field(
        default=None,
        description="The address that users reach through a proxy, with any sub-path. "
        "It turns keys on.",
    )
    database_url: str | None = Field(
        default=None,
        repr=False,
        description="A PostgreSQL URL, for several replicas; by default SQLite in the data folder.",
    )
    dask_scheduler: str | None = Field(
        default=None,
        description="The address of a Dask scheduler for long work; by default local threads.",
    )
    max_body_mb: float = Field(
        default=MAX_BODY_MB,
        gt=0,
        description="The largest request body, packed or unpacked, in MB.",
    )
    max_cells: int = Field(
        default=MAX_CELLS, ge=1, description="The most cells (samples x features) in a request."
    )
    max_permutations: int = Field(
        default=100_000, ge=0, description="The largest permutation test."
    )
    max_work_hours: float = Field(
        default=6,
        gt=0,
        description="The most computing in one call or job, in estimated hours on one core.",
    )
    memory_mb: float | None = Field(
        default=None,
        gt=0,
        description="Memory that all requests together may reserve, in MB; by default 60% of the "
        "machine's, or of the limit that the process runs under.",
    )
    model_cache_mb: float = Field(
        default=MODEL_CACHE_MB, ge=0, description="Memory for loaded models in each worker, in MB."
    )
    max_training: int = Field(
        default=2,
        ge=1,
        le=256,
        description="Calls to /train and /compare that each worker computes at once. "
        "It runs as many jobs beside them, and lets much shorter work pass.",
    )
    max_queue: int = Field(
        default=64,
        ge=0,
        description="Calls that may wait in each worker, and jobs that may wait in the store.",
    )
    record: bool = Field(
        default=True,
        description="Whether to keep a record of the predicted samples that have an ID.",
    )
    record_days: int | None = Field(
        default=None,
        ge=1,
        le=100_000,
        description="How many days that record is kept; by default for good.",
    )
    outage_seconds: float = Field(
        default=300,
        ge=0,
        description="How long predictions go on without PostgreSQL, by the keys and aliases as "
        "they were last read.",
    )
    shutdown_seconds: int = Field(
        default=8, ge=0, description="Time that running calls get to finish after SIGTERM."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="The least level logged; `info` gives a line per request."
    )

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """For a Service named plserve, Kubernetes sets PLSERVE_PORT to that Service's address."""
        is_link = isinstance(port, str) and port.startswith("tcp://")
        return cls.model_fields["port"].default if is_link else port

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        extras = parts.query or parts.fragment or parts.username or parts.port == 0
        if parts.scheme not in ("http", "https") or not parts.hostname or extras:
            raise ValueError("must look like https://lab.example.org/plserve")
        return url.rstrip("/")

    @property
    def sub_path(self) -> str:
        """The path of `public_url`, such as "/plserve"; empty without one."""
        return urlsplit(self.public_url or "").path

    @cached_property
    def local_only(self) -> bool:
        """Whether only programs on this machine can reach the service."""
        return is_loopback(self.host) and self.public_url is None

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * MEGABYTE)
