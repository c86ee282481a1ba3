"""Results on disk, each under a key made of all that determines it.

The cache holds patients' text, so only its owner can read it.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic_core import to_jsonable_python

FORMAT = 1
PACKAGE = Path(__file__).parent


def root() -> Path:
    return Path(os.environ.get("LUPIET_CACHE") or user_cache_path("lupiet")).expanduser().absolute()


def folder(kind: str) -> Path:
    """The private folder for one kind of result."""
    path = root()
    for part in ("", f"v{FORMAT}", kind):
        path /= part
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def key(*parts: object) -> str:
    """A digest of settings and other plain data."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_key(path: Path) -> str:
    """A digest of every byte: sizes and modification times can stay the same through an edit."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_key(*packages: str) -> str:
    """A digest of the source of the named subpackages, or of all of it."""
    folders = [PACKAGE / name for name in packages] or [PACKAGE]
    return key([file_key(path) for source in folders for path in sorted(source.rglob("*.py"))])


def lock(path: Path) -> FileLock:
    """Keeps other processes from working on the same entry."""
    return FileLock(path.with_suffix(".lock"), mode=0o600)


def entry(kind: str, name: str, build: Callable[[Path], object]) -> Path:
    """An entry's folder, which `build` fills if there is none. It appears whole or not at all."""
    path = folder(kind) / name
    with lock(path):
        if not path.exists():
            draft = path.with_suffix(".partial")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            try:
                build(draft)
                for made in draft.rglob("*"):
                    made.chmod(0o700 if made.is_dir() else 0o600)
                draft.rename(path)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        draft.touch(mode=0o600)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
