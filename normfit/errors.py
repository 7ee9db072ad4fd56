"""What can go wrong: errors, which stop a job, and notices, which travel with its result."""

from collections.abc import Iterable
from dataclasses import dataclass


class NormfitError(Exception):
    """Its message gives the cause and the fix."""


class InputError(NormfitError):
    """The input cannot be read or fitted."""


class UsageError(NormfitError, ValueError):
    """The options make no sense, whatever the input."""


@dataclass(frozen=True)
class Notice:
    """A warning. `code` is stable; `message` is for people."""

    code: str
    message: str
    columns: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, object]:
        return {"code": self.code, "message": self.message, "columns": list(self.columns)}


def require_usage(condition: object, message: str) -> None:
    if not condition:
        raise UsageError(message)


def listing(items: Iterable[object], most: int = 8) -> str:
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def quoted(cell: str, most: int = 60) -> str:
    return f"'{cell[:most]}...'" if len(cell) > most else f"'{cell}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
