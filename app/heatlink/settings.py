"""The service's settings, read from HEATLINK_* environment variables."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

CONNECTIONS_PER_PROCESS = 5
"""The fewest database connections with which an API process or a worker runs."""
PATH_PREFIX = r"(/[A-Za-z0-9_.~-]+)*/?"


def sqlite_url(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def _long_enough(key: SecretStr) -> SecretStr:
    if len(key.get_secret_value()) < 16:
        raise ValueError("a key needs at least 16 characters; try `openssl rand -hex 24`")
    return key


Key = Annotated[SecretStr, AfterValidator(_long_enough)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="HEATLINK_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("heatlink-data")
    database_url: SecretStr | None = None
    database_connections: int | None = Field(None, ge=CONNECTIONS_PER_PROCESS)
    root_path: str = Field("", pattern=rf"^{PATH_PREFIX}$")
    admin_key: Key | None = None
    read_key: Key | None = None
    cors_origins: Annotated[list[str], NoDecode] = []
    cache_mb: int = Field(1024, ge=0)
    idle_minutes: float = Field(60, gt=0)
    log_retention_seconds: float = Field(600, gt=0)
    job_retention_days: float = Field(7, gt=0)
    max_queued_jobs: int = Field(100, ge=1)
    worker_timeout_seconds: float = Field(10, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: object) -> object:
        if isinstance(value, str):
            return [origin.strip().rstrip("/") for origin in value.split(",") if origin.strip()]
        return value

    @model_validator(mode="after")
    def _access_needs_the_admin_key(self) -> Self:
        if self.admin_key is None and (self.read_key or self.cors_origins):
            raise ValueError(
                "HEATLINK_READ_KEY and HEATLINK_CORS_ORIGINS need HEATLINK_ADMIN_KEY: "
                "without it every caller may do everything"
            )
        if self.read_key is not None and self.read_key == self.admin_key:
            raise ValueError("HEATLINK_READ_KEY must differ from HEATLINK_ADMIN_KEY")
        return self

    @property
    def url(self) -> str:
        if self.database_url is not None:
            return self.database_url.get_secret_value()
        return sqlite_url(self.database_file)

    @property
    def database_file(self) -> Path:
        return self.data_dir.resolve() / "heatlink.db"

    @property
    def scratch_dir(self) -> Path:
        return self.data_dir.resolve() / "scratch"
