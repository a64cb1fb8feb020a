"""Every call of the API. Options are those of the HTTP API, with `lambda` spelled `lambda_`."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, cast

from heatlink.client import data
from heatlink.client.data import Factorization
from heatlink.client.flows import Awaiting, Blocking, Flow, call
from heatlink.client.session import OnProgress, Session, batches, encoded
from heatlink.schemas import datasets as shapes
from heatlink.schemas.common import MAX_LIST, Versioned
from heatlink.schemas.evaluations import EvaluationResult, TuningResult
from heatlink.schemas.factorizations import Assigned, AssignedRows, FactorizationPart, FactorSummary
from heatlink.schemas.imports import ImportResult
from heatlink.schemas.jobs import Job, JobPage, Kind
from heatlink.schemas.placements import Placement, PlacementPage, PlacementStats
from heatlink.schemas.recommendations import (
    MAX_BATCH_ITEMS,
    REPEATABLE,
    Audience,
    BatchResults,
    Recommendations,
)
from heatlink.schemas.scoring import AlgorithmFacts, Algorithms, Scored

Id = str | int
_LISTS = {*REPEATABLE, "also"}


class Calls(Session):
    @call
    def recommend(
        self, /, user: Id | None = None, items: Iterable[Id] | None = None, **options: Any
    ) -> Flow[Recommendations]:
        """Top items for a user, or for a basket of `items`."""
        if user is not None and items is None and not options.keys() & _LISTS:
            path = f"~/users/{encoded(user)}/recommendations"
            return self._ask(Recommendations, "GET", path, params=self._fresh(**options))
        body = self._fresh(user=user, items=items, **_listed(options))
        return self._ask(Recommendations, "POST", "~/recommendations", True, json=body)

    @call
    def recommend_many(self, /, users: Iterable[Id], **options: Any) -> Flow[BatchResults]:
        """A list for each user. Long lists of users go in several requests."""
        size = min(
            MAX_BATCH_ITEMS // (options.get("limit", 10) + options.get("offset", 0)) or 1, 1000
        )
        results = []
        for some in batches(data.plain(users), size):
            body = self._fresh(users=some, **_listed(options))
            answer = yield from self._ask(
                BatchResults, "POST", "~/recommendations/batch", True, json=body
            )
            results += answer.results
        return answer.model_copy(update={"results": results})

    @call
    def similar(self, /, item: Id, **options: Any) -> Flow[Recommendations]:
        """The items that this one's users also have."""
        return Calls.recommend(self, items=[item], **options)

    @call
    def together(self, /, item: Id, **options: Any) -> Flow[Recommendations]:
        """The items linked in the same visit or order as this one."""
        return Calls.recommend(self, items=[item], algorithm="together", **options)

    @call
    def again(self, /, user: Id, **options: Any) -> Flow[Recommendations]:
        """The user's own items, by how likely they are to want them again."""
        return Calls.recommend(self, user, algorithm="again", **options)

    @call
    def audience(self, /, item: Id, limit: int = 10, offset: int = 0) -> Flow[Audience]:
        """The users who lack this item, and would rank it highest."""
        params = self._fresh(limit=limit, offset=offset)
        return self._ask(Audience, "GET", f"~/items/{encoded(item)}/audience", params=params)

    @call
    def popular(self, /, recent: bool = True, **options: Any) -> Flow[Recommendations]:
        """Items by their recent links, then by degree."""
        return Calls.recommend(self, algorithm="popular", recent=recent, **options)

    @call
    def algorithms(self) -> Flow[list[AlgorithmFacts]]:
        """Every algorithm, with its parameters' defaults."""
        return (yield from self._ask(Algorithms, "GET", "/v1/algorithms")).algorithms

    @call
    def save_placement(
        self,
        name: str,
        options: Mapping[str, Any] | None = None,
        variants: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> Flow[Placement]:
        """Save list options under a name. Each of the `variants` has a `share` and `options`."""
        others = {
            key: {**variant, "options": _listed(_spelled(variant.get("options", {})))}
            for key, variant in (variants or {}).items()
        }
        body = {"options": _listed(_spelled(options or {})), "variants": others}
        return self._ask(Placement, "PUT", f"~/placements/{encoded(name)}", json=body)

    @call
    def placement(self, name: str) -> Flow[Placement]:
        """A placement's options and variants."""
        return self._ask(Placement, "GET", f"~/placements/{encoded(name)}", params=self._fresh())

    @call
    def placements(self) -> Flow[list[Placement]]:
        """Every placement."""
        return self._pages(PlacementPage, "~/placements", "placements", None, **self._fresh())

    @call
    def stats(self, placement: str, by_day: bool = False, earlier: int = 0) -> Flow[PlacementStats]:
        """Each variant's lists, users and conversions."""
        path = f"~/placements/{encoded(placement)}/stats"
        params = self._fresh(by_day=by_day, earlier=earlier)
        return self._ask(PlacementStats, "GET", path, params=params)

    @call
    def delete_placement(self, name: str) -> Flow[Versioned]:
        """Delete a placement."""
        return self._ask(Versioned, "DELETE", f"~/placements/{encoded(name)}")

    @call
    def add_links(self, /, links: Any, **fields: Any) -> Flow[shapes.Added]:
        """Add (user, item) or (user, item, timestamp) rows, dicts, a frame, an n × 2 array, or the
        positive cells of a SciPy matrix. Each 10,000 are stored all or none.

        `fields`, such as `kind` or `via`, apply to every link that lacks them.
        """
        records, fields = data.link_records(links), data.plain(fields)
        total = shapes.Added(added=0, existing=0, version=0)
        for some in batches([fields | link for link in records] if fields else records, MAX_LIST):
            answer = yield from self._ask(shapes.Added, "POST", "~/links", json={"links": some})
            total.added += answer.added
            total.existing += answer.existing
        return total.model_copy(update={"version": answer.version})

    @call
    def delete_links(
        self, links: Any = None, *, before: datetime | str | None = None
    ) -> Flow[shapes.Removed]:
        """Delete the given links, or all those last seen `before` a time."""
        removed = 0
        for some in [None] if links is None else batches(data.link_records(links), MAX_LIST):
            pairs = some and [{name: link.get(name) for name in ("user", "item")} for link in some]
            body = {"links": pairs, "before": data.plain(before)}
            answer = yield from self._ask(shapes.Removed, "POST", "~/links/delete", json=body)
            removed += answer.removed
        return answer.model_copy(update={"removed": removed})

    @call
    def links(self, user: Id) -> Flow[list[shapes.Link]]:
        """All of a user's links."""
        return self._pages(shapes.LinkPage, f"~/users/{encoded(user)}/links", "links", None)

    @call
    def item_links(self, item: Id, limit: int | None = None) -> Flow[list[shapes.Link]]:
        """An item's links."""
        path = f"~/items/{encoded(item)}/links"
        return self._pages(shapes.LinkPage, path, "links", limit, **self._fresh())

    @call
    def users(self, q: str = "", limit: int | None = 100) -> Flow[list[shapes.User]]:
        """Users whose id contains `q`."""
        return self._pages(shapes.UserPage, "~/users", "users", limit, **self._fresh(q=q))

    @call
    def delete_user(self, user: Id) -> Flow[shapes.Removed]:
        """Delete a user's links, and erase the id."""
        return self._ask(shapes.Removed, "DELETE", f"~/users/{encoded(user)}")

    @call
    def merge(self, visitor: Id, into: Id) -> Flow[Versioned]:
        """Move a visitor's links to the user as whom they have signed in."""
        body = {"into": data.plain(into)}
        return self._ask(Versioned, "POST", f"~/users/{encoded(visitor)}/merge", json=body)

    @call
    def token(self, user: Id, expires_in: int = 3600) -> Flow[shapes.Token]:
        """A token with which a browser reaches one user's lists and links."""
        body = {"user": data.plain(user), "expires_in": expires_in}
        return self._ask(shapes.Token, "POST", "~/tokens", True, json=body)

    @call
    def update_items(self, items: Any) -> Flow[Versioned]:
        """Set items' fields, from dicts or a frame with an `id`. A field or an attribute that is
        left out keeps its value."""
        for some in batches(data.records(items), 1000):
            answer = yield from self._ask(Versioned, "POST", "~/items", json={"items": some})
        return answer

    @call
    def item(self, item: Id) -> Flow[shapes.Item]:
        """An item's fields and degree."""
        return self._ask(shapes.Item, "GET", f"~/items/{encoded(item)}", params=self._fresh())

    @call
    def items(self, q: str = "", limit: int | None = 100) -> Flow[list[shapes.Item]]:
        """Items whose id or title contains `q`."""
        return self._pages(shapes.ItemPage, "~/items", "items", limit, **self._fresh(q=q))

    @call
    def delete_item(self, item: Id) -> Flow[shapes.Removed]:
        """Delete an item's links and its catalogue entry."""
        return self._ask(shapes.Removed, "DELETE", f"~/items/{encoded(item)}")

    @call
    def datasets(self) -> Flow[list[shapes.DatasetSummary]]:
        """Every dataset."""
        return self._pages(shapes.DatasetPage, "/v1/datasets", "datasets", None)

    @call
    def create(self) -> Flow[shapes.Dataset]:
        """Create this dataset, unless it exists."""
        return self._ask(shapes.Dataset, "PUT", "~")

    @call
    def info(self) -> Flow[shapes.Dataset]:
        """This dataset's counts and defaults."""
        return self._ask(shapes.Dataset, "GET", "~", params=self._fresh())

    @call
    def configure(
        self, /, defaults: Mapping[str, Any] | Scored | None = None, **settings: Any
    ) -> Flow[shapes.Dataset]:
        """Change `defaults`, `similar_defaults`, `kinds`, `auto_tune` or `recent_days`."""
        scorings = {"defaults": defaults, "similar_defaults": settings.get("similar_defaults")}
        body = settings | {
            name: _spelled(given) for name, given in scorings.items() if given is not None
        }
        return self._ask(shapes.Dataset, "PATCH", "~", json=body)

    @call
    def delete(self) -> Flow[None]:
        """Delete this dataset, with all that belongs to it."""
        yield from self._send("DELETE", "~")

    @call
    def export(self, table: str = "links", format: str = "csv") -> Flow[bytes]:
        """The links or the items, as the bytes of a CSV or Parquet file."""
        params = {"table": table, "format": format}
        return (yield from self._send("GET", "~/export", params=params, timeout=None)).content

    @call
    def import_file(
        self, /, file: Any, *, progress: OnProgress = None, **options: Any
    ) -> Flow[ImportResult]:
        """Import a path, an open file, bytes or a frame, and wait for the result."""
        return (yield from self._run(ImportResult, "import", file, progress, options))[1]

    @call
    def factorize(
        self, /, matrix: Any = None, *, progress: OnProgress = None, **options: Any
    ) -> Flow[Factorization]:
        """Factorize an array, a frame, a SciPy matrix or a file; with none, this dataset's
        links."""
        job, result = yield from self._run(
            Factorization, "factorization", matrix, progress, options
        )
        return result.bound(job.id, partial(cast(Any, self).assign, job.id))

    @call
    def assign(self, job: str, rows: Iterable[Iterable[Id]]) -> Flow[list[Assigned]]:
        """A factorization's factors for new rows, each a list of column labels or indices."""
        found, path = [], f"/v1/jobs/{encoded(job)}/assign"
        for some in batches(data.plain(rows), 1000):
            found += (
                yield from self._ask(AssignedRows, "POST", path, True, json={"rows": some})
            ).rows
        return found

    @call
    def summary(self, job: str) -> Flow[list[FactorSummary]]:
        """Each factor of a factorization, with its named columns and rows, and what it covers."""
        path, params = f"/v1/jobs/{encoded(job)}/result", {"part": "summary"}
        return (yield from self._ask(FactorizationPart, "GET", path, params=params)).summary or []

    @call
    def evaluate(
        self,
        /,
        candidates: Iterable[Mapping[str, Any] | Scored] | None = None,
        *,
        progress: OnProgress = None,
        **options: Any,
    ) -> Flow[EvaluationResult]:
        """Measure candidates, such as `{"lambda": 0.8}`, on held-out links."""
        options = _listed(options)
        options["candidates"] = None if candidates is None else list(map(_spelled, candidates))
        return (yield from self._run(EvaluationResult, "evaluation", None, progress, options))[1]

    @call
    def tune(self, /, *, progress: OnProgress = None, **options: Any) -> Flow[TuningResult]:
        """Find an algorithm's best parameters. With `adopt=True` they become the defaults."""
        return (yield from self._run(TuningResult, "tuning", None, progress, _listed(options)))[1]

    @call
    def export_recommendations(
        self, /, format: str = "csv", *, progress: OnProgress = None, **options: Any
    ) -> Flow[bytes]:
        """Every user's list, or with `subject="items"` every item's similar items, as the bytes of
        a CSV or Parquet file."""
        job = yield from self._submit("recommendation_export", None, _listed(options))
        yield from self._wait(job.id, progress)
        return (yield from Calls.result(self, job.id, format))

    @call
    def submit(self, /, kind: Kind, file: Any = None, **options: Any) -> Flow[Job]:
        """Start a job without waiting for it."""
        return self._submit(kind, file, options)

    @call
    def job(self, id: str) -> Flow[Job]:
        """A job's status and progress."""
        return self._ask(Job, "GET", f"/v1/jobs/{encoded(id)}")

    @call
    def wait(self, id: str, progress: OnProgress = None) -> Flow[Job]:
        """Wait until a job ends. If it failed, raise its error."""
        return self._wait(id, progress)

    @call
    def result(self, id: str, format: str | None = None, part: str | None = None) -> Flow[bytes]:
        """A job's result, as the bytes of a file."""
        path, params = f"/v1/jobs/{encoded(id)}/result", {"format": format, "part": part}
        return (yield from self._send("GET", path, params=params, timeout=None)).content

    @call
    def jobs(self, /, limit: int | None = 100, **filters: str | None) -> Flow[list[Job]]:
        """Jobs, newest first, filtered by `dataset`, `kind` or `status`."""
        return self._pages(JobPage, "/v1/jobs", "jobs", limit, **filters)

    @call
    def cancel(self, id: str) -> Flow[Job]:
        """Stop a job."""
        return self._ask(Job, "POST", f"/v1/jobs/{encoded(id)}/cancel", True)

    @call
    def delete_job(self, id: str) -> Flow[None]:
        """Delete a job, with its upload and result."""
        yield from self._send("DELETE", f"/v1/jobs/{encoded(id)}")


class Client(Calls, Blocking):
    """A client for one dataset. Each of its reads reflects all of its earlier writes."""


class AsyncClient(Calls, Awaiting):
    """`Client`, with every call a coroutine."""


def _spelled(options: Mapping[str, Any] | Scored) -> dict[str, Any]:
    """As the API spells them."""
    given = options.model_dump(exclude_none=True) if isinstance(options, Scored) else options
    return {name.rstrip("_"): data.plain(value) for name, value in given.items()}


def _listed(options: dict[str, Any]) -> dict[str, Any]:
    """`category="tea"` means a list of one."""
    names = options.keys() & _LISTS
    return options | {
        name: [options[name]] for name in names if isinstance(options[name], str | int)
    }
