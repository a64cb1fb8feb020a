"""Datasets in a file, from which several workers read one version while writes go on."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

import orjson

from heatlink.graph.links import Links
from heatlink.jobs.attempt import packed_arrays, unpacked_arrays
from heatlink.store.bulk import TIMES
from heatlink.store.contents import Contents
from heatlink.store.ids import Details


def write(archive: ZipFile, contents: Contents, wanted: Sequence[str], stride: int) -> None:
    key = contents.row.key
    for number, part in enumerate(contents.links(wanted, stride)):
        times = {name: part.column(name) for name in TIMES if name in wanted}
        arrays = packed_arrays(pairs=part.pairs, **times, **part.traits)
        archive.writestr(f"{key}/links/{number}", arrays)
    details = {item: tuple(fields) for item, fields in contents.details().items()}
    documents = {"row": contents.row._asdict(), "details": details}
    for name, value in (documents | {"users": contents.users(), "items": contents.items()}).items():
        archive.writestr(f"{key}/{name}", orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS))


class Copy(Contents):
    def __init__(self, archive: ZipFile, key: int) -> None:
        self._archive, self._key = archive, key
        self.row = SimpleNamespace(**self._document("row"))

    def links(self, wanted: Sequence[str], stride: int = 1) -> Iterator[Links]:
        """The arguments must be those of `write`."""
        for name in self._archive.namelist():
            if name.startswith(f"{self._key}/links/"):
                yield Links.of(**unpacked_arrays(self._archive.read(name)))

    def users(self) -> dict[int, str]:
        return self._by_key("users")

    def items(self) -> dict[int, str]:
        return self._by_key("items")

    def details(self) -> dict[int, Details]:
        return {item: Details(*fields) for item, fields in self._by_key("details").items()}

    def _by_key(self, name: str) -> dict[int, Any]:
        return {int(key): value for key, value in self._document(name).items()}

    def _document(self, name: str) -> Any:
        return orjson.loads(self._archive.read(f"{self._key}/{name}"))
