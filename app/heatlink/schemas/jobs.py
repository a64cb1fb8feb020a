"""Jobs, of every kind."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from heatlink.schemas.common import DatasetName, Input, Output, Paging, Problem

Kind = Literal["import", "factorization", "evaluation", "tuning", "recommendation_export"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Part = Literal["summary", "errors", "row_factors", "column_factors", "predictions"]
UNFINISHED = ("queued", "running")


class Progress(Output):
    """Each kind of job adds fields of its own, such as `stage`, `error` or `added`."""

    model_config = ConfigDict(extra="allow")
    fraction: float


class Job(Output):
    id: str
    kind: Kind
    dataset: str | None
    status: Status
    file: str | None = None
    """The name of its upload."""
    options: dict[str, Any] = Field({})
    """Those that were given, and are not the default."""
    automatic: bool = False
    """Whether the service started it."""
    progress: Progress
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None
    version: int | None
    """The dataset's version after the job's latest write, if it made any."""


class JobPage(Output):
    jobs: list[Job]
    next: str | None


class JobSearch(Paging):
    dataset: DatasetName | None = None
    kind: Kind | None = None
    status: Status | None = None


class Wait(Input):
    wait: float = Field(0, ge=0, le=300)
    """Holds the answer until the job ends, for at most this many seconds."""


class ResultForm(Input):
    format: Literal["json", "csv", "xlsx", "npz", "png", "parquet"] | None = None
    """JSON by default, and CSV for a recommendation export."""
    part: Part | None = None
    """Of a factorization."""
