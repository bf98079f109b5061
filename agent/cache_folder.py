"""The outcome cache's folder: one file an entry, each with a checksum, within a size limit."""

import hashlib
import logging
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from lifelong.streams.errors import InputError

DEFAULT_GIGABYTES = 5.0
SLACK = 0.05
ABANDONED_AFTER_SECONDS = 3600


class CacheFolder:
    """Any number of processes may share it. Losing an entry, at any moment, only costs its computation."""

    def __init__(self) -> None:
        root = Path(os.environ.get("LIFELONG_CACHE") or user_cache_path("lifelong")).expanduser()
        self.path = root.absolute() / "outcomes"
        setting = os.environ.get("LIFELONG_CACHE_GB") or DEFAULT_GIGABYTES
        try:
            self.limit = max(0, int(float(setting) * 1e9))
        except (ValueError, OverflowError):
            raise InputError(f"LIFELONG_CACHE_GB must be a number of gigabytes, not {setting!r}") from None
        self._unchecked = self.limit
        self._has_warned = False

    def read(self, key: str) -> bytes | None:
        """None for an entry that is absent or damaged."""
        file = self.path / f"{key}.outcome"
        try:
            stored = file.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(file)  # The least recently used go first.
        return stored[32:] if stored[:32] == _checksum(key, stored[32:]) else None

    def write(self, key: str, content: bytes) -> None:
        if len(content) > (1 - SLACK) * self.limit:  # It would push out every other entry, and then itself.
            return
        partial = self.path / f"{uuid.uuid4().hex}.partial"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_checksum(key, content) + content)
            partial.replace(self.path / f"{key}.outcome")
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            if not self._has_warned:
                logging.getLogger("lifelong").warning("not caching in %s: %s", self.path, error.strerror)
            self._has_warned = True
        # Listing the folder is slow, so it is trimmed with room to spare and left until that is used.
        self._unchecked += len(content)
        if self._unchecked >= SLACK * self.limit:
            self.trim(int((1 - SLACK) * self.limit))
            self._unchecked = 0

    def entries(self, suffix: str = "outcome") -> list[tuple[float, int, Path]]:
        """Each file's last use, size and path, oldest first."""
        found = []
        for file in self.path.glob(f"*.{suffix}"):
            with suppress(OSError):
                status = file.stat()
                found.append((status.st_mtime, status.st_size, file))
        return sorted(found)

    def trim(self, most: int) -> None:
        entries = self.entries()
        excess = sum(size for _, size, _ in entries) - most
        doomed = [
            file for used, _, file in self.entries("partial") if used < time.time() - ABANDONED_AFTER_SECONDS
        ]
        for _, size, file in entries:
            if excess > 0 or not most:
                doomed.append(file)
                excess -= size
        for file in doomed:
            with suppress(OSError):
                file.unlink()


def _checksum(key: str, content: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(content)
    return digest.digest()
