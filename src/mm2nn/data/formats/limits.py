"""What a format refuses: a table that is too large, or a file that its library cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mm2nn.data.errors import DataError, problem

MOST_COLUMNS = 20_000
MOST_VALUES = 2**31
VALUES_AT_ONCE = 2**20
DEEPEST = 32  # objects within JSON objects


def check_size(source: str | Path, rows: int, columns: int, most: int = MOST_VALUES) -> None:
    """Raises DataError for a table with too many columns or cells."""
    if columns > MOST_COLUMNS:
        raise DataError(problem("too-large", f"{source} has {columns:,} columns; the limit is {MOST_COLUMNS:,}"))
    if rows * columns > most:
        message = f"{source} spans {rows:,} rows and {columns:,} columns; the limit is {most:,} cells"
        raise DataError(problem("too-large", message))


def check_unpacked(path: Path, size: int, most: int) -> None:
    """Raises DataError for an archive that unpacks to too much."""
    if size > most:
        raise DataError(problem("too-large", f"{path} unpacks to over {most >> 30} GiB; split it into parts"))


def rows_at_once(columns: int) -> int:
    """Rows in a block, for a table of this width."""
    return VALUES_AT_ONCE // max(columns, 8)


@contextmanager
def readable(path: Path, kind: str) -> Iterator[None]:
    """The libraries raise errors of all sorts on a damaged file; a panic in Rust is not even an Exception."""
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise DataError(problem("unreadable-file", f"cannot read {path} as {kind}: {cause}")) from None
