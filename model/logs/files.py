"""A file, gzipped or not, or standard input, as blocks of whole lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ...config.errors import UserError

STANDARD_INPUT = Path("-")
BLOCK = 1 << 20  # small enough for the processor's cache
_GZIP = b"\x1f\x8b"


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def decoded(block: bytes) -> str:
    text = block.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_blocks(path: Path, advance: Callable[[int], None] = lambda _: None) -> Iterator[str]:
    """Each block ends with a newline. `advance` is told how many more bytes of the file were read."""
    try:
        source: Any = nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")
        with source as file:
            position = 0
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
            for block in _whole_lines(stream, path):
                yield decoded(block)
                reached = file.tell() if file.seekable() else position + len(block)
                advance(reached - position)
                position = reached
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{name_of(path)}: the gzip data is damaged or cut short ({error}).") from None
    except OSError as error:
        cure = " Name the files in it instead." if isinstance(error, IsADirectoryError) else ""
        raise UserError(f"{name_of(path)}: {error.strerror}.{cure}") from None


def _whole_lines(stream: io.BufferedIOBase, path: Path) -> Iterator[bytes]:
    while block := stream.read(BLOCK):
        end = stream.readline(BLOCK)
        if len(end) == BLOCK:
            raise UserError(
                f"{name_of(path)}: a line is longer than {BLOCK >> 20} MiB, so this is not a log."
            )
        block += end
        yield block if block.endswith((b"\n", b"\r")) else block + b"\n"
