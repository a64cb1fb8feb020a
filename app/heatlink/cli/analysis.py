"""Commands that measure and tune."""

from typing import Annotated, Any

import typer

from heatlink.cli.options import DatasetOption, JsonOption, given, options_of
from heatlink.cli.output import connected, described, following, say, show_json, show_table
from heatlink.schemas.evaluations import Measures, SplitFacts, SplitOptions, TuningOptions
from heatlink.scoring.algorithms import ALGORITHMS

Lambdas = Annotated[
    list[float] | None, typer.Option("--lambda", help="A λ for bhc; repeat for more.")
]
Algorithms = Annotated[
    list[str] | None,
    typer.Option("--algorithm", help=f"One of {', '.join(ALGORITHMS)}; repeat for more."),
]


@options_of(SplitOptions)
def evaluate(
    lambdas: Lambdas = None,
    algorithms: Algorithms = None,
    dataset: DatasetOption = "default",
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Measure candidates on held-out links: by default, the defaults and the popular lists."""
    candidates: list[dict[str, Any]] = [{"lambda": value} for value in lambdas or ()]
    candidates += [{"algorithm": name} for name in algorithms or ()]
    with connected(dataset) as client, following(client) as progress:
        answer = client.evaluate(candidates or None, progress=progress, **given(options))
    if as_json:
        return show_json(answer)
    headings = "Ranking score", "Degree", "Diversity", "Precision", "Recall", "NDCG", "Coverage"
    fields = dict(zip(headings, Measures.model_fields, strict=True)).items()
    show_table(
        [
            {"Candidate": described(r.candidate)} | {h: getattr(r, name) for h, name in fields}
            for r in answer.results
        ]
    )
    return say(_basis(answer))


@options_of(TuningOptions)
def tune(dataset: DatasetOption = "default", as_json: JsonOption = False, **options: Any) -> None:
    """Find an algorithm's best parameters. With --adopt they become the defaults."""
    with connected(dataset) as client, following(client) as progress:
        answer = client.tune(progress=progress, **given(options))
    if as_json:
        return show_json(answer)
    say(f"Best of {len(answer.trials)}: {described(answer.best)}")
    say(
        f"{answer.metric} on the fifth of the users who did not choose it: {answer.score:.4f};"
        f" with the former defaults: {answer.default_score:.4f}."
    )
    say(_basis(answer))
    is_lower_better = answer.metric == "ranking_score"
    gain = (answer.score - answer.default_score) * (-1 if is_lower_better else 1)
    caveat = "" if gain > 0 else " It did no better than the former defaults."
    if answer.adopted:
        return say(f"It is now the default, and automatic tuning is off.{caveat}")
    return say(caveat.strip() or "Add --adopt to make it the default.")


def _basis(facts: SplitFacts) -> str:
    users = f"{'a sample of ' if facts.sampled else ''}{facts.users:,} users"
    if facts.predictions:
        return (
            f"Lists of {facts.limit} in a replay, for {facts.predictions:,} of the latest"
            f" {facts.probe_links:,} links, by {facts.users:,} users."
        )
    return (
        f"Lists of {facts.limit} for {users}, on a {facts.split} split with"
        f" {facts.probe_links:,} links held out."
    )
