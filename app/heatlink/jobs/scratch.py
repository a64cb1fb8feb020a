"""A worker's folder for files that its jobs are working on."""

import contextlib
import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from heatlink.errors import Invalid


def prepare(root: Path) -> None:
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        raise Invalid(
            f"Heatlink cannot write to {root}: {error.strerror}. Set HEATLINK_DATA_DIR to a "
            "folder that it can write to."
        ) from None


@contextlib.contextmanager
def own_folder(root: Path, worker: str) -> Iterator[Path]:
    """A locked folder for one worker. Unlocked ones were left by a crash, and go."""
    prepare(root)
    folder = root / worker
    with (root / "lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for other in root.glob("*/lock"):
            with contextlib.suppress(OSError), other.open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(other.parent)
        folder.mkdir()
        held = (folder / "lock").open("a")
        fcntl.flock(held, fcntl.LOCK_EX)
    with held:
        yield folder
        shutil.rmtree(folder, ignore_errors=True)
