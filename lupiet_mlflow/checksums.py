"""Noticing that a stored file has been cut off or changed since it was written."""

import hashlib
import json
from pathlib import Path

import xxhash

_LARGE_BYTES = 2**20
_of_large_files: dict[tuple[int, ...], str] = {}


def file_digest(path: Path) -> str:
    """Of every byte: sizes and modification times can stay the same through an edit."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(path: Path) -> str:
    """Likewise, and several times as fast. It notices any accident, but could be forged."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def checksums_of(path: Path) -> str:
    """Of a file, or of all the files in a folder, as JSON."""
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    return json.dumps({file.relative_to(path).as_posix(): _remembered_digest(file) for file in files})


def matches(path: Path, checksums: Path) -> bool:
    """Whether every file that `checksums_of` listed is as it was. Further files in a folder do no harm."""
    try:
        listed = json.loads(checksums.read_bytes())
        return path.exists() and all(_remembered_digest(path / name) == digest for name, digest in listed.items())
    except FileNotFoundError, NotADirectoryError, ValueError, AttributeError:
        return False


def _remembered_digest(path: Path) -> str:
    """A process reads a large file again only if the system has recorded a change to it."""
    found = path.stat()
    if found.st_size < _LARGE_BYTES:
        return checksum(path)
    state = found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    if state not in _of_large_files:
        _of_large_files[state] = checksum(path)
    return _of_large_files[state]
