"""Find the other ranks of a job, share keys with them, and move data between them.

`muster.torch` and `muster.lightning` support those frameworks, and must be imported separately.
"""

from ._errors import (
    ArgumentError,
    Error,
    ExistsError,
    LostError,
    MismatchError,
    NoLauncherError,
    NotFoundError,
    TimedOutError,
    TooSmallError,
)
from ._group import Group, init, version
from ._request import Request

__all__ = [
    "ArgumentError",
    "Error",
    "ExistsError",
    "Group",
    "LostError",
    "MismatchError",
    "NoLauncherError",
    "NotFoundError",
    "Request",
    "TimedOutError",
    "TooSmallError",
    "init",
    "version",
]
