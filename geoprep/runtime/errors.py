"""The one error that users' mistakes raise."""

import re
from collections.abc import Iterable

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"""(://[^\s?]*)\?[^\s'"]*""")


def redacted(text: str) -> str:
    """Without the parts of URLs that can hold credentials.

    >>> redacted("Read https://ann:secret@example.org/a.tif?signature=secret twice")
    'Read https://example.org/a.tif twice'
    """
    return _QUERY.sub(r"\1", _USER.sub("", text))


class GeoprepError(ValueError):
    """Bad input. The message names the file, the value and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


def listing(items: Iterable[object], most: int = 40) -> str:
    """Join items for a message, cutting a long list short.

    >>> listing("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(item) for item in items]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most} more"


def require_choice(option: str, value: str, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        raise GeoprepError(f"{option} is {value!r}; choose from {listing(choices)}.")


def require_range(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise GeoprepError(f"{option} is {value:,}; give a value from {low:,} to {high:,}.")
