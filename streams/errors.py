"""The error for anything a user can fix, and the wording shared by its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MOST_NAMES_LISTED = 20


class InputError(ValueError):
    """Bad input. The message names the cause; the command line prints it without a traceback."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject` before the message of any `InputError` in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def unknown_name(what: str, name: object, known: Iterable[object]) -> str:
    """Say that `name` is not one of `known`, with the likeliest correction."""
    spelling = {str(option).casefold(): str(option) for option in known}
    if close := get_close_matches(str(name).casefold(), spelling, n=1):
        return f"unknown {what} {name!r}; did you mean {spelling[close[0]]!r}?"
    listed = list(spelling.values())
    more = ", …" if len(listed) > MOST_NAMES_LISTED else ""
    return f"unknown {what} {name!r}; choose from {', '.join(listed[:MOST_NAMES_LISTED])}{more}"
