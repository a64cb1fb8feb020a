"""Evaluating and tuning on a dataset's own links."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from heatlink.schemas.common import DatasetName, Output
from heatlink.schemas.recommendations import Shaping
from heatlink.schemas.scoring import AlgorithmName, Scored, Scoring

PROBE_FRACTION = 0.1
Split = Literal["random", "time", "replay", "last"]
Metric = Literal["ndcg", "recall", "precision", "ranking_score"]

if TYPE_CHECKING:
    Searched = str
else:
    Searched = Literal[AlgorithmName, "auto"]


class SplitOptions(Shaping):
    """Held-out links to items that the filters rule out are not counted."""

    split: Split | None = None
    """By default `replay` where the links have a history, and otherwise `random`."""
    probe_fraction: float = Field(PROBE_FRACTION, gt=0, le=0.9)
    probe_days: float | None = Field(None, gt=0, le=36_500)
    """Holds out the last so many days, in place of a fraction."""
    probe_dataset: DatasetName | None = None
    """A dataset that holds a fixed test set."""
    runs: int = Field(1, ge=1, le=100)
    """Random splits to average over."""
    limit: int = Field(10, ge=1, le=1000)
    users: int | None = Field(None, ge=1, le=200_000)
    """The most users to score. By default all, or a sample on a large dataset."""
    predictions: int | None = Field(None, ge=1, le=200_000)
    """The most links that a replay predicts. By default thousands, by the dataset's size."""
    seed: int | None = Field(None, ge=0, lt=1 << 53)

    @model_validator(mode="after")
    def _one_kind_of_split(self) -> Self:
        if self.probe_dataset and (self.split or self.probe_days):
            raise ValueError("probe_dataset fixes the split; drop split and probe_days")
        if self.probe_days and self.split in ("random", "last"):
            raise ValueError("probe_days needs split to be time or replay")
        if self.split == "last" and self.probe_fraction != PROBE_FRACTION:
            raise ValueError("the split last holds out one link a user; drop probe_fraction")
        if self.predictions and (self.probe_dataset or self.split not in (None, "replay")):
            raise ValueError("predictions needs split to be replay")
        implies_another = self.probe_dataset or self.probe_days or self.predictions
        if self.runs > 1 and (implies_another or self.split not in (None, "random")):
            raise ValueError("runs is the number of random splits; drop it, or set split to random")
        return self


class EvaluationOptions(SplitOptions):
    candidates: (
        Annotated[list[Scoring], Field(min_length=1, max_length=200, fail_fast=True)] | None
    ) = Field(None, examples=[[{"lambda": 0.5}, {"lambda": 0.84}, {"algorithm": "popular"}]])
    """By default, the dataset's defaults and the two popular lists."""


class TuningOptions(SplitOptions):
    algorithm: Searched = "bhc"
    """`auto` makes the search that `auto_tune` does, over every form that is fast to serve."""
    metric: Metric = "ndcg"
    time_limit: float = Field(120, gt=0, le=86_400)
    """Seconds of search."""
    adopt: bool = False
    """Makes the winner the dataset's default, and turns `auto_tune` off."""

    @model_validator(mode="after")
    def _auto_has_an_accuracy(self) -> Self:
        if self.algorithm == "auto" and self.metric == "ranking_score":
            raise ValueError(
                "auto judges the top of a list; set metric to ndcg, recall or precision"
            )
        return self


class SplitFacts(Output):
    split: Literal[Split, "fixed"]
    runs: int
    limit: int
    seed: int
    version: int
    train_links: int
    probe_links: int
    users: int
    """Those scored, in the last run."""
    predictions: int | None = None
    """In a replay, the links that were predicted. Each has a list of its own."""
    sampled: bool
    """Whether these are only a sample of those that could be scored."""
    new_users: int
    """Left out, since they have no link to predict from."""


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
