"""Result files: staged, renamed into place together, and read back against their checksums."""

import csv
import glob
import hashlib
import json
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.paths import PathLike
from ships_cli.io.results.locks import claimed, exclusively, remove_if_abandoned
from ships_cli.io.results.versions import FORMAT_VERSION, migrated
from ships_cli.io.tables.reading import ODD_BYTES
from ships_cli.runtime.parallel import SERIAL, Threads

# Columns that hold users' text, where `NA` and `007` are what they say.
_TEXT_COLUMNS = (
    *("FID", "IID", "FID1", "IID1", "FID2", "IID2", "CHR", "ID", "FIRST", "LAST", "A1", "A2"),
    *("GROUP", "LEAD", "GENE", "GENES", "chromosome", "effect_allele", "other_allele"),
)
_HASHED_AT_ONCE = 1 << 18  # bytes, which stay in the cache


class Checksum:
    """The SHA-256 of a file. It can follow the writing, as it cannot be shared among threads."""

    def __init__(self, path: Path) -> None:
        self._path, self._hash, self._done = path, hashlib.sha256(), 0

    def advance(self, size: int) -> None:
        """The first `size` bytes of the file will not change any more."""
        with self._path.open("rb") as file:
            file.seek(self._done)
            while piece := file.read(min(size - self._done, _HASHED_AT_ONCE)):
                self._hash.update(piece)
                self._done += len(piece)

    def finish(self) -> str:
        self.advance(self._path.stat().st_size)
        return self._hash.hexdigest()


class Outputs:
    """The files of one run. They wait in a hidden folder until `commit`."""

    def __init__(self, out: PathLike, analysis: str) -> None:
        self.prefix = os.fspath(out)
        self.analysis = analysis
        self._record_path = Path(f"{self.prefix}.{analysis}.json")
        self._staged: dict[str, Path] = {}
        self.checksums: dict[Path, Checksum] = {}  # of the staged files
        self.inputs: list[Path] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> "Outputs":
        folder, name = self._record_path.parent, f".{self._record_path.stem}.partial-"
        if self.prefix.rpartition(os.sep)[2] in ("", ".", ".."):
            example = Path(self.prefix, "result")
            raise InputError(f"--out {self.prefix!r} needs a file prefix, such as {example}.")
        for other in folder.glob(f"{glob.escape(name)}*"):
            remove_if_abandoned(other)
        try:
            self._folder = Path(tempfile.mkdtemp(prefix=name, dir=folder))
            self._cleanup.callback(shutil.rmtree, self._folder, ignore_errors=True)
            self._cleanup.enter_context(claimed(self._folder))
        except OSError as error:
            self._cleanup.close()
            raise InputError(
                f"Cannot write to the folder {folder} ({error.strerror}). "
                "Create it, or choose another --out."
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def protect(self, path: PathLike) -> None:
        """Never replace this input; refuse now if it is already clear that the run would."""
        self.inputs.append(Path(path))
        for ending in (f".{self.analysis}.tsv", *self._earlier().get("files", ())):
            self._check_target(ending)

    def require_space(self, size: int) -> None:
        free = shutil.disk_usage(self._folder).free
        if size > free:
            raise InputError(
                f"The results need {size >> 20:,} MiB, but {self._folder.parent} has "
                f"{free >> 20:,} MiB free. Free some space, or choose another --out."
            )

    def stage(self, ending: str) -> Path:
        """Where to write the file that will be the prefix followed by `ending`."""
        self._check_target(ending)
        path = self._staged[ending] = self._folder / f"result{ending}"
        self.checksums[path] = Checksum(path)
        return path

    def commit(self, record: dict[str, Any], threads: Threads = SERIAL) -> list[Path]:
        """Replace the earlier run's files by the staged ones, and return the new paths."""
        digests = threads.map(Checksum.finish, self.checksums.values())
        files = dict(zip(self._staged, digests, strict=True))
        with exclusively(self._folder.with_name(f".{self._record_path.stem}.lock")):
            earlier = self._earlier()
            leftovers = {
                ending: digest
                for ending, digest in earlier.get("files", {}).items()
                if ending not in files and _matches(Path(self.prefix + ending), digest)
            }
            if "content" in record and record["content"] == earlier.get("content"):
                files, leftovers = leftovers | files, {}  # the same result in another format
            draft = self._folder / "record"
            whole = {"format_version": FORMAT_VERSION, **record, "files": files}
            draft.write_text(json.dumps(whole, indent=1, default=lambda x: x.tolist()) + "\n")
            with _signals_deferred():
                self._record_path.unlink(missing_ok=True)
                for ending in leftovers:
                    Path(self.prefix + ending).unlink()
                targets = [path.replace(self.prefix + end) for end, path in self._staged.items()]
                return [*targets, draft.replace(self._record_path)]

    def _check_target(self, ending: str) -> None:
        target = Path(self.prefix + ending)
        if target.is_dir():
            raise InputError(f"{target} is a folder. Choose another --out.")
        if target.exists() and any(p.exists() and target.samefile(p) for p in self.inputs):
            raise InputError(f"{target} is an input and would be replaced. Choose another --out.")

    def _earlier(self) -> dict[str, Any]:
        try:
            return read_record(self._record_path)
        except InputError:
            return {}


@dataclass(frozen=True)
class Saved:
    """A finished run whose files match their checksums."""

    prefix: str
    analysis: str
    record: dict[str, Any]

    def path(self, suffix: str) -> Path:
        return Path(f"{self.prefix}.{self.analysis}{suffix}")

    def has(self, suffix: str) -> bool:
        return f".{self.analysis}{suffix}" in self.record["files"]

    @property
    def files(self) -> list[str]:
        return [self.prefix + ending for ending in self.record["files"]]

    def table_if_any(self, suffix: str) -> pd.DataFrame | None:
        return self.table(suffix) if self.has(suffix) else None

    def table(self, suffix: str, **read_csv_options: Any) -> pd.DataFrame:
        with self.path(suffix).open(encoding="utf-8", errors=ODD_BYTES) as file:
            names = file.readline().rstrip("\n").split("\t")
        return pd.read_csv(
            self.path(suffix),
            sep="\t",
            dtype={name: object for name in names if name in _TEXT_COLUMNS},
            keep_default_na=False,
            na_values={name: ["NA"] for name in names if name not in _TEXT_COLUMNS},
            quoting=csv.QUOTE_NONE,
            encoding_errors=ODD_BYTES,
            low_memory=False,
            **read_csv_options,
        )


def results_prefix(name: PathLike, analysis: str) -> str:
    """OUT, from OUT, OUT.analysis or the name of one of its files."""
    name = os.fspath(name)
    head, mark, _ = f"{name}.".rpartition(f".{analysis}.")
    return head if mark and not Path(f"{name}.{analysis}.json").exists() else name


def has_results(name: PathLike, analysis: str) -> bool:
    return Path(f"{results_prefix(name, analysis)}.{analysis}.json").is_file()


def load_results(name: PathLike, analysis: str) -> Saved:
    prefix = results_prefix(name, analysis)
    record_path = Path(f"{prefix}.{analysis}.json")
    record = read_record(record_path)
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{record_path} has format {record['format_version']}, from a newer ships. Upgrade."
        )
    for ending, digest in record["files"].items():
        if not _matches(Path(prefix + ending), digest):
            raise InputError(
                f"{prefix + ending} does not match {record_path}: it is missing, was edited, or "
                "comes from another run. Restore it, or run the analysis again."
            )
    return Saved(prefix, analysis, migrated(record, analysis))


def read_record(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(
            f"{path} does not exist, so there is no finished run under that prefix. "
            "Check the name, or run the analysis again."
        )
    try:
        record = json.loads(path.read_bytes())
        endings_ok = all(end[:1] == "." and os.sep not in end for end, _ in record["files"].items())
        if endings_ok and isinstance(record["format_version"], int):
            return record
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(f"{path} is damaged or was not written by ships. Run the analysis again.")


def _matches(path: Path, digest: str) -> bool:
    return path.is_file() and Checksum(path).finish() == digest


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Let the renames finish before Ctrl-C or a scheduler's SIGTERM takes effect."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if in_main else ()
    received: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for pending in received:
            signal.raise_signal(pending)
