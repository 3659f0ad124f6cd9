"""Results appear whole or not at all: they are written under another name, then renamed."""

import gzip
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from fairseq_ext.errors import InputError


def _draft_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.incomplete-{uuid.uuid4().hex[:8]}")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which becomes ``path`` if the block ends well."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already holds data; name a new or empty folder")
    path = path.resolve()
    draft = _draft_beside(path)
    draft.mkdir()
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def new_file(path: Path | None) -> Iterator[TextIO]:
    """UTF-8 text that becomes ``path``, gzipped if so named; or standard output for None."""
    if path is None:
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
        yield sys.stdout
        return
    if path.is_dir() or (path.is_file() and path.stat().st_size):
        raise InputError(f"{path} already holds data; name a new file")
    is_stream = path.exists() and not path.is_file()  # a device or a pipe can't be renamed onto
    draft = path if is_stream else _draft_beside(path.resolve())
    try:
        opener: Any = gzip.open if path.suffix == ".gz" else open
        with opener(draft, "wt", encoding="utf-8", newline="\n") as file:
            yield file
        if not is_stream:
            draft.replace(path.resolve())
    finally:
        if not is_stream:
            draft.unlink(missing_ok=True)
