"""Results on disk, by key.

KEY is a whole entry, and only a rename makes or unmakes it. KEY.partial is on its way in or out. Whoever touches either
holds KEY.lock, so a partial one whose lock is free was left by a process that died.
"""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import re
import shutil
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .. import _options
from .._library import recorder
from ..errors import UsageError
from ._fingerprint import digest_of_file
from ._locks import locked

_KEY = re.compile(r"[0-9a-f]{64}")
_OURS = re.compile(r"([0-9a-f]{64})(\.partial|\.lock)?")
_DEFAULT_SIZE = "1GiB"


@dataclass(frozen=True)
class CacheEntry:
    key: str
    hit: bool
    created: datetime.datetime
    directory: Path
    """Where the cache keeps it, until it is evicted."""


def _digests(directory: Path) -> dict[str, str]:
    return {str(path.relative_to(directory)): digest_of_file(path) for path in directory.rglob("*") if path.is_file()}


def _bytes(directory: Path) -> int:
    """On the disk, where a small recording takes several times its length."""
    statuses = (path.stat() for path in (directory, *directory.rglob("*")))
    return sum(max(status.st_size, status.st_blocks * 512) for status in statuses)


class Cache:
    """It may be shared by any number of threads and processes. Beyond `size`, the entries used longest ago go."""

    def __init__(self, directory: str | os.PathLike[str] | None = None, size: int | str | None = None) -> None:
        if directory is None:
            directory = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "warptape/runs")
        self.directory = Path(directory).absolute()
        text = _options.text_of("Cache", "size", "size", _DEFAULT_SIZE if size is None else size)
        self.size: int = recorder.parse_option("max_size", text, "the cache's size")

    def fetch(self, key: str, into: Path, produce: Callable[[], bool]) -> CacheEntry | None:
        """Fills the empty directory `into`: from the entry, or else through `produce`, which says whether to keep that.

        Others who ask for the same key wait meanwhile. Gives None if there is no entry afterwards.
        """
        if not _KEY.fullmatch(key):
            raise UsageError(f"{key!r} is not a key: give 64 hexadecimal digits, as `fingerprint` does")
        with contextlib.ExitStack() as stack:
            try:
                self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(locked(self.directory / f"{key}.lock"))
            except OSError as error:
                warnings.warn(f"warptape's cache cannot be used: {error}", stacklevel=2)
                usable = False
            else:
                usable = True
                stack.callback((self.directory / f"{key}.lock").unlink, missing_ok=True)
            if usable and (entry := self._restore(key, into)):
                return entry
            entry = self._store(key, into) if produce() and usable else None
            if usable:
                self._evict(self.size)
            return entry

    def clear(self) -> None:
        """Removes every entry that is not in use."""
        self._evict(0)

    def _entry(self, key: str, hit: bool, created: float) -> CacheEntry:
        now_ns = time.time_ns()
        with contextlib.suppress(OSError):
            os.utime(self.directory / key, ns=(now_ns, now_ns))
        return CacheEntry(key, hit, datetime.datetime.fromtimestamp(created).astimezone(), self.directory / key)

    def _restore(self, key: str, into: Path) -> CacheEntry | None:
        try:
            manifest = json.loads((self.directory / key / "manifest.json").read_bytes())
            created = float(manifest["created"])
            if manifest["files"] != _digests(self.directory / key / "files"):
                return None
        except (OSError, ValueError, KeyError, TypeError):
            return None
        shutil.copytree(self.directory / key / "files", into, dirs_exist_ok=True)
        return self._entry(key, True, created)

    def _store(self, key: str, source: Path) -> CacheEntry | None:
        if _bytes(source) > self.size:
            return None
        partial, created = self.directory / f"{key}.partial", time.time()
        try:
            self._remove(key)
            partial.mkdir(mode=0o700)
            shutil.copytree(source, partial / "files")
            (partial / "manifest.json").write_text(json.dumps({"created": created, "files": _digests(source)}))
            partial.rename(self.directory / key)
        except OSError as error:
            shutil.rmtree(partial, ignore_errors=True)
            warnings.warn(f"warptape's cache cannot store a result: {error}", stacklevel=3)
            return None
        return self._entry(key, False, created)

    def _remove(self, key: str, *, whole: bool = True) -> None:
        partial = self.directory / f"{key}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        if whole and (self.directory / key).exists():
            shutil.rmtree((self.directory / key).rename(partial), ignore_errors=True)

    def _try_to_remove(self, key: str, *, whole: bool) -> bool:
        lock = self.directory / f"{key}.lock"
        with contextlib.suppress(OSError), locked(lock, wait=False) as held:
            if held:
                self._remove(key, whole=whole)
                lock.unlink()
            return held
        return False

    def _evict(self, limit: int) -> None:
        """Files of any other name are not ours."""
        entries = []
        for path in self.directory.glob("*"):
            if (match := _OURS.fullmatch(path.name)) and match[2]:
                self._try_to_remove(match[1], whole=False)
            elif match:
                # Another process may be evicting it.
                with contextlib.suppress(OSError):
                    entries.append((path.stat().st_mtime_ns, path.name, _bytes(path)))
        total = sum(size for _, _, size in entries)
        for _, key, size in sorted(entries):
            if total > limit and self._try_to_remove(key, whole=True):
                total -= size

    def __repr__(self) -> str:
        return f"<warptape.testing.Cache {self.directory}>"
