"""Evaluating and tuning on a dataset's own links."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from heatlink.schemas.common import DatasetName, Output
from heatlink.schemas.recommendations import Filters
from heatlink.schemas.scoring import AlgorithmName, Scored, Scoring

Metric = Literal["ndcg", "recall", "precision", "ranking_score"]


class SplitOptions(Filters):
    """Held-out links to items that the filters rule out are not counted."""

    split: Literal["random", "time"] | None = None
    """By default, by time where the links have a history, and otherwise at random."""
    probe_fraction: float = Field(0.1, gt=0, le=0.9)
    probe_days: float | None = Field(None, gt=0, le=36_500)
    """Holds out the last so many days, in place of a fraction."""
    probe_dataset: DatasetName | None = None
    """A dataset that holds a fixed test set."""
    runs: int = Field(1, ge=1, le=100)
    """Random splits to average over."""
    limit: int = Field(10, ge=1, le=1000)
    users: int | None = Field(None, ge=1, le=200_000)
    """The most users to score. By default all, or a sample on a large dataset."""
    seed: int | None = Field(None, ge=0, lt=1 << 53)

    @model_validator(mode="after")
    def _one_kind_of_split(self) -> Self:
        if self.probe_dataset and (self.split or self.probe_days):
            raise ValueError("probe_dataset fixes the split; drop split and probe_days")
        if self.probe_days and self.split == "random":
            raise ValueError("probe_days needs a split by time")
        if self.runs > 1 and (self.probe_dataset or self.probe_days or self.split == "time"):
            raise ValueError("only a random split differs from run to run; drop runs")
        return self


class EvaluationOptions(SplitOptions):
    candidates: (
        Annotated[list[Scoring], Field(min_length=1, max_length=200, fail_fast=True)] | None
    ) = Field(None, examples=[[{"lambda": 0.5}, {"lambda": 0.84}, {"algorithm": "popular"}]])
    """By default, the dataset's defaults and the two popular lists."""


class TuningOptions(SplitOptions):
    algorithm: AlgorithmName = "bhc"
    metric: Metric = "ndcg"
    time_limit: float = Field(120, gt=0, le=86_400)
    """Seconds of search."""
    adopt: bool = False
    """Makes the winner the dataset's default, and turns `auto_tune` off."""


class SplitFacts(Output):
    split: Literal["random", "time", "fixed"]
    runs: int
    limit: int
    seed: int
    version: int
    train_links: int
    probe_links: int
    users: int
    """Those scored, in the last run."""
    sampled: bool
    """Whether they are a sample of the users with links on both sides."""
    new_users: int
    """Left out, since all their links are in the probe."""


class Measures(Output):
    ranking_score: float
    """The mean relative rank of a held-out item. Lower is better."""
    mean_degree: float
    hamming_diversity: float
    precision: float
    recall: float
    ndcg: float
    coverage: float


class Listed(Output):
    degree: int
    count: float
    """The paper's n(k): how often items of this degree were listed, in a mean run."""


class CandidateResult(Measures):
    candidate: Scored
    degree_histogram: list[Listed]
    std: Measures
    """Over the runs."""


class EvaluationResult(SplitFacts):
    results: list[CandidateResult]


class TuningTrial(Output):
    candidate: Scored
    score: float
    """On the users who chose the winner."""


class TuningResult(SplitFacts):
    best: Scored
    metric: Metric
    score: float
    """The winner's, on users whose held-out links took no part in the choice."""
    default_score: float
    """That of the dataset's defaults until then, on the same users."""
    trials: list[TuningTrial]
    adopted: bool
    stopped_by: Literal["finished", "time_limit"]
