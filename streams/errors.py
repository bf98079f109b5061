"""The error for anything a user can fix, and the wording shared by its messages."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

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
    return f"unknown {what} {name!r}; choose from {some_of(spelling.values())}"


def some_of(things: Collection[object], separator: str = ", ", most: int = MOST_NAMES_LISTED) -> str:
    """The first few, with an ellipsis for the rest."""
    return separator.join([*map(str, islice(things, most)), *["…"] * (len(things) > most)])
