"""Which parts of the cache each running command is using, so that nothing is removed from under it."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout


@dataclass(frozen=True)
class Ledger:
    folder: Path

    def lock(self) -> FileLock:
        """While it is held, no command starts to use anything."""
        return FileLock(self.folder / "ledger.lock", mode=0o600)

    @contextmanager
    def lease(self, study: str) -> Iterator[Lease]:
        lease = Lease(self, study, self.folder / f"{uuid.uuid4().hex}.running")
        alive = _life_of(lease.file)
        with self.lock():
            alive.acquire()
            lease.file.touch(mode=0o600)
        try:
            yield lease
        finally:
            alive.release()
            _remove(lease.file)

    def running(self) -> dict[str, str]:
        """The study that is using each item now. Call it under `lock`."""
        items: dict[str, str] = {}
        for file in self.folder.glob("*.running"):
            try:
                with _life_of(file).acquire(blocking=False):
                    pass
                _remove(file)  # Its command was killed.
            except Timeout:
                items |= dict(map(json.loads, _lines(file)))
        return items

    def uses(self) -> list[Use]:
        return [Use(file, *json.loads(line)) for file in self.folder.glob("*.used") for line in _lines(file)]


@dataclass(frozen=True)
class Use:
    """That a study has used an item. The file's time is that of the last use."""

    file: Path
    item: str
    study: str


@dataclass(frozen=True)
class Lease:
    ledger: Ledger
    study: str
    file: Path
    items: set[str] = field(default_factory=set)

    def hold(self, item: str) -> None:
        """Until the command ends. Call it before looking whether the item is there."""
        if item not in self.items:
            line = json.dumps([item, self.study]) + "\n"
            used = self.ledger.folder / f"{hashlib.sha256(line.encode()).hexdigest()[:32]}.used"
            with self.ledger.lock(), self.file.open("a") as file:
                file.write(line)
                used.touch(mode=0o600)
                used.write_text(line)
            self.items.add(item)


def _life_of(file: Path) -> FileLock:
    """A lock ends with its process, however that ends."""
    return FileLock(file.with_suffix(".lock"), mode=0o600, thread_local=False)


def _remove(file: Path) -> None:
    for own in (file, file.with_suffix(".lock")):
        own.unlink(missing_ok=True)


def _lines(file: Path) -> list[str]:
    """The whole ones. A command may have ended meanwhile, or have met a full disk."""
    try:
        return file.read_text().split("\n")[:-1]
    except FileNotFoundError:
        return []
