"""Terms: a column, log(col), col^2, or a product a:b of these. Nothing is evaluated as code."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from normfit import limits
from normfit.errors import InputError
from normfit.table.names import Finder

_LOG = re.compile(r"\s*log\((.+)\)\s*", re.IGNORECASE)
_POWER = re.compile(r"(.+)\^\s*([0-9]{1,9})\s*")


class Factor(NamedTuple):
    column: str
    kind: Literal["number", "log", "level", "sparse"] = "number"
    power: int = 1

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "log")

    @property
    def variable(self) -> str:
        return f"log({self.column})" if self.kind == "log" else self.column

    @property
    def name(self) -> str:
        return self.variable + (f"^{self.power}" if self.power > 1 else "")


# A product of factors. The empty one is the intercept.
Term = tuple[Factor, ...]
INTERCEPT: Term = ()
ALL_SPARSE_FEATURES: Term = (Factor("", "sparse"),)


def lowered(term: Term, factor: Factor, by: int = 1) -> Term:
    """The term with that factor's power reduced; a power of 0 takes it out."""
    changed = (other._replace(power=other.power - by) if other == factor else other for other in term)
    return tuple(other for other in changed if other.power)


def parse_factor(text: str, finder: Finder) -> Factor | None:
    if column := finder.find(text):
        return Factor(column)
    if (log := _LOG.fullmatch(text)) and (column := finder.find(log[1])):
        return Factor(column, "log")
    if (power := _POWER.fullmatch(text)) and int(power[2]) and (base := parse_factor(power[1], finder)):
        return base._replace(power=base.power * int(power[2]))
    return None


def _factors(text: str, finder: Finder) -> Iterator[Factor | str]:
    """Longest first, since a column's name may hold a colon. A part that means nothing comes as its text."""
    parts = text.split(":")
    while parts:
        readings = ((size, parse_factor(":".join(parts[:size]), finder)) for size in range(len(parts), 0, -1))
        size, factor = next((reading for reading in readings if reading[1]), (1, None))
        yield factor or parts[0]
        del parts[:size]


def is_term(text: str, finder: Finder) -> bool:
    return all(isinstance(factor, Factor) for factor in _factors(text, finder))


def unknown_term(text: str, finder: Finder, option: str) -> InputError:
    inner = power[1] if (power := _POWER.fullmatch(text)) else text
    if power and not int(power[2]):
        return InputError(f"{option}: the power in '{text}' must be 1 or more.")
    error = finder.unknown(log[1] if (log := _LOG.fullmatch(inner)) else inner, option)
    if _LOG.fullmatch(inner) or not set(inner) & set("()^*+/"):
        return error
    return InputError(f"{error} A term is a column, log(col), col^2 or a product a:b.")


def parse_term(text: str, finder: Finder) -> Term:
    powers: dict[Factor, int] = {}
    for factor in _factors(text, finder):
        if isinstance(factor, str):
            raise unknown_term(factor, finder, "--features")
        base = factor._replace(power=1)
        powers[base] = powers.get(base, 0) + factor.power
    if max(powers.values()) > limits.POWER:
        raise InputError(f"--features: '{text}' has a power above the limit of {limits.POWER}.")
    return tuple(base._replace(power=power) for base, power in powers.items())
