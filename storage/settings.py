"""Settings, read from EQUIPOISE_* environment variables. docs/deployment.md describes each."""

from pathlib import Path
from typing import Annotated, Any

from loky import cpu_count
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from api_schemas.limits import Limits

# Within a container's quota.
CORES: int = cpu_count()


class SetupError(Exception):
    """The service cannot start as it is set up. The message says how to mend that, and holds no secret."""


class Settings(BaseSettings, Limits):
    # An error must not echo a key or a password.
    model_config = SettingsConfigDict(env_prefix="EQUIPOISE_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("equipoise-data")
    broker_url: str | None = Field(None, repr=False)
    database_url: str | None = Field(None, repr=False)
    files_url: str | None = None
    api_keys: Annotated[list[tuple[str, SecretStr]], NoDecode] = []

    workers: PositiveInt = min(CORES, 4)
    threads: PositiveInt = CORES
    assistants: Annotated[int, Field(ge=2)] = max(2, min(CORES, 4))
    job_seconds: PositiveFloat = 6 * 3600
    small_request_seconds: PositiveFloat = 60
    idle_seconds: PositiveFloat = 30
    # Default: four fifths of the memory there is.
    job_memory_bytes: PositiveInt | None = None
    lease_seconds: PositiveFloat = 20
    max_attempts: PositiveInt = 5
    drain_seconds: Annotated[float, Field(ge=0)] = 30
    retention_days: PositiveFloat | None = None
    orphan_days: PositiveFloat = 30

    max_queued_jobs: PositiveInt = 10_000
    max_submissions_per_minute: PositiveInt = 30_000
    max_transfers: PositiveInt = 200

    @field_validator("api_keys", mode="before")
    @classmethod
    def _parse_keys(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        pairs = [tuple(part.strip() for part in entry.partition(":")[::2]) for entry in value.split(",")]
        if not all(owner and key for owner, key in pairs):
            raise ValueError("write it as owner:key,owner:key")
        if len({key for _, key in pairs}) < len(set(pairs)):
            raise ValueError("two owners share a key")
        return pairs

    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})
