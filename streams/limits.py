"""The most that is read. Each limit is checked before the memory is spent."""

from lifelong.streams.errors import InputError

MOST_TASKS = 10_000
MOST_PIXELS = 175_000_000
MOST_UNPACKED_BYTES = 8 * 2**30
MOST_TABLE_BYTES, MOST_ROWS, MOST_COLUMNS = 512 * 2**20, 5_000_000, 5_000


def require_room(size: int, what: str) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(f"{what} {size / 2**30:,.1f} GiB, past the limit of {MOST_UNPACKED_BYTES >> 30} GiB")
