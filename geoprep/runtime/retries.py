"""Servers fail now and then. A read is tried again, and a lasting failure is never blamed on the file."""

import random
import time
from collections.abc import Callable

from geoprep.runtime.errors import GeoprepError

PAUSES = (0.25, 0.5, 1.0, 2.0, 4.0)  # seconds before each further try
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class Unreachable(GeoprepError):
    """A server failed or refused, so nothing is known about the file itself."""

    @classmethod
    def because(cls, url: object, error: BaseException) -> Unreachable:
        name = type(error).__name__
        if isinstance(error, PermissionError) or "Credentials" in name or getattr(error, "status", 0) in (401, 403):
            remedy = "Check the path and the credentials."
            if str(url).startswith("s3://"):
                remedy += " For a public bucket, set AWS_NO_SIGN_REQUEST=YES."
        else:
            remedy = "Check the address, or try again later."
        return cls(f"{url} cannot be reached ({name}: {error}). {remedy}")


def retried[Result](action: Callable[[], Result], may_pass: Callable[[Exception], bool]) -> Result:
    """Repeat an action after growing pauses, for as long as it fails in a way that may pass."""
    for pause in PAUSES:
        try:
            return action()
        except Exception as error:
            if not may_pass(error):
                raise
        time.sleep(pause * random.uniform(1, 1.5))  # so that workers do not all return at once
    return action()
