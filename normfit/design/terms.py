"""Terms: a column, log(col), an expression, a power of these, or a product a:b."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from normfit import limits
from normfit.design.expressions import QUOTED, Node, number_node, parse
from normfit.errors import InputError, NormfitError, UsageError, quoted
from normfit.options import Names, as_list
from normfit.table.names import Finder, split_at

_LOG = re.compile(r"\s*log\((.+)\)\s*", re.IGNORECASE)
_POWER = re.compile(r"(.+)\^\s*([0-9]{1,9})\s*")
_EXPRESSION_START = re.compile(r"\s*(?:[(`]|[^\W\d]\w*\()")
_NAME_LIKE = re.compile(r"[\w .:%$#-]*(?: \([^()]*\))?")  # more likely a misspelt name than a broken expression
_MOST_CROSSED = 10  # which gives 1,023 terms
_BRACKETS = "Commas separate terms, and arithmetic goes inside brackets or a function, as in (a/b) or log(a+1)."


class Factor(NamedTuple):
    column: str  # of the file, or derived from its columns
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
OTHER_COLUMNS: Term = (Factor(""),)  # the . of --features, until the plan has expanded it


def lowered(term: Term, factor: Factor, by: int = 1) -> Term:
    """The term with that factor's power reduced; a power of 0 takes it out."""
    changed = (other._replace(power=other.power - by) if other == factor else other for other in term)
    return tuple(other for other in changed if other.power)


def parse_columns(text: str, finder: Finder, option: str) -> Node:
    """An expression, with its names as the table has them."""

    def column(typed: str) -> str:
        if name := finder.find(typed):
            return name
        error = finder.unknown(typed, option)
        if any(part.is_condition for part in node.walk()):
            raise InputError(f'{error} If it is text, put it in quotes: "{typed}".')
        raise error

    node = parse(text, option, finder.names)
    if not node.names:
        raise UsageError(f"{option}: {quoted(text)} uses no column. A name goes in `backticks`, and text in quotes.")
    return node.renamed(column)


def _plain_factor(text: str, finder: Finder) -> Factor | None:
    """A column or its log, or a power of these. Such a name needs no backticks, and may be a position."""
    if column := finder.find(text):
        return Factor(column)
    if (log := _LOG.fullmatch(text)) and (column := finder.find(log[1])):
        return Factor(column, "log")
    if (power := _POWER.fullmatch(text)) and int(power[2]) and (base := _plain_factor(power[1], finder)):
        return base._replace(power=base.power * int(power[2]))
    return None


def _is_open(text: str) -> bool:
    """Whether it ends inside brackets or backticks."""
    bare = QUOTED.sub("", text)
    return bare.count("(") > bare.count(")") or "`" in bare or ("(" in bare and '"' in bare)


@dataclass(frozen=True)
class TermParser:
    """A factor that is not plain becomes a derived column, which is named by its canonical text."""

    finder: Finder
    derived: dict[str, Node] = field(default_factory=dict)  # those met so far
    options: dict[str, str] = field(default_factory=dict)  # that first gave each

    def columns(self, factor: Factor) -> list[str]:
        return self.derived[factor.column].names if factor.column in self.derived else [factor.column]

    def features(self, entries: Names | None) -> list[Term]:
        terms: list[Term] = []
        for entry in as_list(entries):
            for text in filter(str.strip, split_at(",", entry, self._is_plain_crossing, _is_open)):
                is_dot = text.strip() == "." and not self.finder.find(text)
                terms += [OTHER_COLUMNS] if is_dot else self._crossed(text)
        return terms

    def single(self, text: str, option: str) -> Factor:
        """For an option that takes one value for each row, so that arithmetic needs no brackets."""
        if plain := _plain_factor(text, self.finder):
            return plain
        if _NAME_LIKE.fullmatch(text.strip()):
            try:
                return self._from_expression(text, option)
            except NormfitError:
                raise self.finder.unknown(text, option) from None
        return self._from_expression(text, option)

    def powered(self, factor: Factor, option: str) -> Factor:
        """The same values, as a factor of power 1."""
        if factor.power == 1:
            return factor
        base = Node("name", factor.column)
        if factor.kind == "log":
            base = Node("call", "log", (base,))
        return self._derive(Node("power", "", (base, number_node(factor.power)), ("^",)), option)

    def _is_plain_factor(self, text: str) -> bool:
        return _plain_factor(text, self.finder) is not None

    def _is_plain_term(self, text: str) -> bool:
        return all(map(self._is_plain_factor, split_at(":", text, self._is_plain_factor)))

    def _is_plain_crossing(self, text: str) -> bool:
        return all(map(self._is_plain_term, split_at("*", text, self._is_plain_term)))

    def _crossed(self, text: str) -> list[Term]:
        """As in R: a*b*c is each of them, then each pair, and then all three."""
        parts = [self._term(part) for part in split_at("*", text, self._is_plain_term, _is_open)]
        if len(parts) > _MOST_CROSSED:
            raise UsageError(
                f"--features: {quoted(text)} crosses {len(parts)} terms, and the limit is {_MOST_CROSSED}."
            )
        crossed: list[Term] = []
        for part in parts:
            crossed += [part, *(_product(dict.fromkeys((*term, *part)), text) for term in crossed)]
        return sorted(crossed, key=len)

    def _term(self, text: str) -> Term:
        return _product(map(self._factor, split_at(":", text, self._is_plain_factor, _is_open)), text)

    def _factor(self, text: str) -> Factor:
        if plain := _plain_factor(text, self.finder):
            return plain
        if power := _POWER.fullmatch(text):
            if not int(power[2]):
                raise InputError(f"--features: the power in '{text}' must be 1 or more.")
            if "^" not in power[1] or power[1].rstrip().endswith(")"):
                base = self._factor(power[1])
                return base._replace(power=base.power * int(power[2]))
        if text.strip() in ("", "."):
            raise UsageError("--features: each side of * or : needs a term, and . stands only by itself.")
        if _EXPRESSION_START.match(text):
            if _is_enclosed(text):
                return self._from_expression(text, "--features")
            parse(text, "--features", self.finder.names)  # a slip in the syntax is the likelier cause
            raise UsageError(f"--features: {quoted(text)} is not one term. {_BRACKETS}")
        error = self.finder.unknown(text, "--features")
        raise InputError(f"{error} {_BRACKETS}") if set(text) & set("^+-/<>=") else error

    def _from_expression(self, text: str, option: str) -> Factor:
        node = parse_columns(text, self.finder, option)
        if node.kind == "name":
            return Factor(node.text)
        if node.kind == "call" and node.text == "log" and node.operands[0].kind == "name":
            return Factor(node.operands[0].text, "log")
        return self._derive(node, option)

    def _derive(self, node: Node, option: str) -> Factor:
        name = node.as_term
        if name in self.finder:
            raise InputError(f"{option}: the expression {name} has the name of a column. Rename that column.")
        self.derived[name] = node
        self.options.setdefault(name, option)
        return Factor(name)


def _is_enclosed(text: str) -> bool:
    """Whether it is one name in backticks, or ends where its first bracket closes."""
    bare = QUOTED.sub("_", text).strip()
    depth = 0
    for at, character in enumerate(bare):
        depth += (character == "(") - (character == ")")
        if character == ")" and not depth:
            return at == len(bare) - 1 and not text.lstrip().startswith("`")
    return bare == "_"


def _product(factors: Iterable[Factor], text: str) -> Term:
    powers: dict[Factor, int] = {}
    for factor in factors:
        base = factor._replace(power=1)
        powers[base] = powers.get(base, 0) + factor.power
    if max(powers.values()) > limits.POWER:
        raise InputError(f"--features: '{text}' has a power above the limit of {limits.POWER}.")
    return tuple(base._replace(power=power) for base, power in powers.items())
