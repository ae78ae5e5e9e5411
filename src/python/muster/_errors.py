"""libmuster's error numbers, as exceptions."""

from __future__ import annotations


class Error(Exception):
    """`code` is one of the MUSTER_ERR_ numbers of muster.h."""

    code = 0

    def __str__(self) -> str:
        # KeyError.__str__ would put the message in quotes.
        return Exception.__str__(self)


class ArgumentError(Error, ValueError):
    code = 1


class NotFoundError(Error, KeyError):
    code = 2


class TooSmallError(Error, ValueError):
    code = 3


class ExistsError(Error):
    code = 4


class TimedOutError(Error, TimeoutError):
    code = 6


class MismatchError(Error):
    code = 7


class LostError(Error):
    code = 8


class NoLauncherError(Error):
    code = 9


_KINDS = {kind.code: kind for kind in Error.__subclasses__()}


def error_for(code: int, message: str) -> Error:
    error = _KINDS.get(code, Error)(message)
    error.code = code
    return error
