"""The one reader of users' text files."""

import gzip
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import count, islice, zip_longest
from pathlib import Path
from typing import TypeVar

from fairseq_ext.errors import InputError

MAX_LINE_BYTES = 1 << 20
STANDARD_INPUT = Path("-")
T = TypeVar("T")


def normalise(text: str) -> str:
    """NFC, with each run of white space as one space. Nothing else changes."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def read_raw_lines(path: Path) -> Iterator[str]:
    """Stream a UTF-8 file's lines, without their ends. Only a line feed ends a line."""
    opener = gzip.open if path.suffix == ".gz" else open
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else opener(path, "rb") as file:
        for number in count(1):
            try:
                if not (line := file.readline(MAX_LINE_BYTES + 1)):
                    return
                if len(line) > MAX_LINE_BYTES:
                    raise InputError(
                        f"{path}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes;"
                        " expected one sentence a line"
                    )
                text = line.decode("utf-8").removeprefix("\ufeff").rstrip("\r\n")
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{path}, line {number}: byte {error.start + 1} is not UTF-8;"
                    " save the file as UTF-8"
                ) from None
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(f"{path}, line {number}: not valid gzip ({error})") from None
            if "\0" in text:
                raise InputError(
                    f"{path}, line {number}: holds a zero byte, as UTF-16 and binary files do;"
                    " save the file as UTF-8 text"
                )
            yield text


def read_lines(path: Path) -> Iterator[str]:
    """Stream a file's normalised lines."""
    return map(normalise, read_raw_lines(path))


def read_parallel(paths: list[Path]) -> Iterator[tuple[str, ...]]:
    return side_by_side([read_lines(path) for path in paths], paths)


def side_by_side(readers: list[Iterator[T]], paths: list[Path]) -> Iterator[tuple[T, ...]]:
    """Stream the files' sentences together; refuse files of different lengths."""
    for done, row in enumerate(zip_longest(*readers)):
        if None in row:
            counts = [
                f"{path} has {done + (last is not None) + sum(1 for _ in reader):,}"
                for path, last, reader in zip(paths, row, readers, strict=True)
            ]
            raise InputError(f"the files differ in their number of sentences: {', '.join(counts)}")
        yield row


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of ``size`` items, and one of the rest."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def shard_of(total: int, shard: int, shards: int) -> range:
    """One of ``shards`` runs of lines, so that the shards' results join end to end."""
    return range(total * shard // shards, total * (shard + 1) // shards)
