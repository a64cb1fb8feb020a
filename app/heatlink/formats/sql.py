"""DuckDB, set up to read and write the files in one folder and nothing else."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

Session = duckdb.DuckDBPyConnection


@contextmanager
def session(folder: Path) -> Iterator[Session]:
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": "700MB",
        "threads": 2,
        "temp_directory": str(folder / "spill"),
    }
    with duckdb.connect(config=config) as db:
        db.execute(f"SET allowed_directories = [{literal(str(folder))}, {_pattern_for(folder)}]")
        db.execute("SET enable_external_access = false; SET TimeZone = 'UTC'")
        db.execute("SET enable_progress_bar = false")
        yield db


def file_argument(path: Path) -> str:
    """For a reading function, which would take `*` or `?` in a path for a pattern, and a folder
    named like `a=b` for a column."""
    return f"{_pattern_for(path)}, hive_partitioning = false"


def _pattern_for(path: Path) -> str:
    return literal(glob.escape(str(path)))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
