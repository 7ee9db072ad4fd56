"""The syntax of expressions: text to a tree, and a tree to its canonical text. Nothing is run as code."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from normfit.errors import UsageError, quoted

LONGEST = 10_000  # characters
DEEPEST = 30  # brackets, signs and powers inside each other; well within Python's own limit on recursion

FUNCTIONS = ("log", "log10", "exp", "sqrt", "abs")
_KEYWORDS = ("and", "or", "not", "in")

# From the loosest binding to the tightest.
Kind = Literal[
    "or",
    "and",
    "not",
    "comparison",
    "in",
    "sum",
    "product",
    "negative",
    "power",
    "call",
    "name",
    "number",
    "text",
    "category",  # a column of text, once the expression is bound
]
_BINDING: dict[Kind, int] = {
    "or": 0,
    "and": 1,
    "not": 2,
    "comparison": 3,
    "in": 3,
    "sum": 4,
    "product": 5,
    "negative": 6,
    "power": 7,
    "call": 8,
    "name": 8,
    "number": 8,
    "text": 8,
    "category": 8,
}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_SYNONYMS = {"=": "==", "<>": "!=", "**": "^", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}

_SPACE = re.compile(r"\s*")
_OPERATOR = re.compile(r"[=!<>]=|<>|\*\*|&&|\|\||[-+*/^<>=&|!(),]|(?:and|or|not|in)(?![\w.])", re.IGNORECASE)
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")
_CALL = re.compile(r"([^\W\d][\w.]*)\s*\(")
_WORDS = re.compile(r"[^\W\d][\w.:]*(?: +(?!(?:and|or|not|in)\b)[^\W\d][\w.:]*)*", re.IGNORECASE)
QUOTED = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`""")
_INSIDE_WORD = re.compile(r"[\w.]{2}")


class Node(NamedTuple):
    """A run of operators that bind alike is one node, so that a long sum is no deeper than a short one."""

    kind: Kind
    text: str = ""  # of a name, a function, a number or quoted text
    operands: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()  # between the operands

    @property
    def is_condition(self) -> bool:
        return self.kind in ("or", "and", "not", "comparison", "in")

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(node.text for node in self.walk() if node.kind in ("name", "category")))

    def renamed(self, rename: Callable[[str], str]) -> "Node":
        if self.kind == "name":
            return self._replace(text=rename(self.text))
        return self._replace(operands=tuple(operand.renamed(rename) for operand in self.operands))

    @property
    def as_term(self) -> str:
        """The canonical text, as it could stand in --features."""
        return self._inside("power")

    def _inside(self, outer: Kind) -> str:
        return str(self) if _BINDING[self.kind] > _BINDING[outer] else f"({self})"

    def __str__(self) -> str:
        """Parsing this gives the same tree."""
        if self.kind in ("name", "category"):
            is_plain = _PLAIN_NAME.fullmatch(self.text) and self.text.lower() not in _KEYWORDS
            return self.text if is_plain else _in_quotes(self.text, "`")
        if self.kind == "text":
            return _in_quotes(self.text, '"')
        if self.kind == "number":
            return self.text
        if self.kind == "call":
            return f"{self.text}({self.operands[0]})"
        first, *others = (operand._inside(self.kind) for operand in self.operands)
        if self.kind == "negative":
            return f"-{first}"
        if self.kind == "not":
            return f"not {first}"
        if self.kind == "in":
            return f"{first} in ({', '.join(others)})"
        gap = " " if self.is_condition else ""
        return first + "".join(f"{gap}{mark}{gap}{other}" for mark, other in zip(self.operators, others, strict=True))


def _in_quotes(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def number_node(value: float) -> Node:
    return Node("number", repr(value).removesuffix(".0"))


def parse(text: str, option: str, known: Iterable[str] = ()) -> Node:
    """The `known` names need no backticks, whatever they hold."""
    parser = _Parser(text, option, known)
    node = parser.expression()
    parser.finish()
    return node


def parse_list(text: str, option: str, known: Iterable[str] = ()) -> list[Node]:
    """Expressions with commas between them."""
    parser = _Parser(text, option, known)
    nodes = parser.listed()
    parser.finish()
    return nodes


class _Parser:
    """Recursive descent, with a method for each strength of binding."""

    def __init__(self, text: str, option: str, known: Iterable[str]) -> None:
        if len(text) > LONGEST:
            raise UsageError(f"{option}: the expression has {len(text):,} characters, and the limit is {LONGEST:,}.")
        self._text = text
        self._option = option
        self._at = 0
        self._depth = 0
        present = (name for name in known if name in text and _needs_matching(name))
        self._known = sorted(present, key=len, reverse=True)

    def _error(self, problem: str, fix: str = "") -> UsageError:
        self._match(_SPACE)
        rest = self._text[self._at :]
        place = f"at character {self._at + 1} ({quoted(rest, 20)})" if rest else "at the end"
        return UsageError(f"{self._option}: {problem} {place} of {quoted(self._text)}. {fix}".rstrip())

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """What comes next, after any spaces. It is not consumed."""
        spaces = _SPACE.match(self._text, self._at)
        assert spaces
        self._at = spaces.end()
        return pattern.match(self._text, self._at)

    def _take(self, *operators: str) -> str | None:
        if found := self._match(_OPERATOR):
            operator = _SYNONYMS.get(found[0], found[0].lower())
            if operator in operators:
                self._at = found.end()
                return operator
        return None

    def _require(self, operator: str) -> None:
        if not self._take(operator):
            raise self._error(f"expected '{operator}'")

    def _nested(self, part: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > DEEPEST:
            raise self._error(f"the nesting passes its limit of {DEEPEST}")
        node = part()
        self._depth -= 1
        return node

    def _run(self, kind: Kind, marks: tuple[str, ...], part: Callable[[], Node]) -> Node:
        operands, operators = [part()], []
        while operator := self._take(*marks):
            operators.append(operator)
            operands.append(part())
        return Node(kind, "", tuple(operands), tuple(operators)) if operators else operands[0]

    def finish(self) -> None:
        if self._text[self._at :].strip():
            raise self._error("expected an operator", "Text goes in quotes, and an unusual name in `backticks`.")

    def listed(self) -> list[Node]:
        nodes = [self.expression()]
        while self._take(","):
            nodes.append(self.expression())
        return nodes

    def expression(self) -> Node:
        return self._run("or", ("or",), self._conjunction)

    def _conjunction(self) -> Node:
        return self._run("and", ("and",), self._negation)

    def _negation(self) -> Node:
        if not self._known_name() and self._take("not"):
            return Node("not", "", (self._nested(self._negation),))
        return self._comparison()

    def _comparison(self) -> Node:
        left = self._run("comparison", _COMPARISONS, self._sum)
        operator = self._take("in", "not")
        if operator is None:
            return left
        if operator == "not":
            self._require("in")
        self._require("(")
        choices = [self._sum()]
        while self._take(","):
            choices.append(self._sum())
        self._require(")")
        node = Node("in", "", (left, *choices))
        return node if operator == "in" else Node("not", "", (node,))

    def _sum(self) -> Node:
        return self._run("sum", ("+", "-"), self._product)

    def _product(self) -> Node:
        return self._run("product", ("*", "/"), self._signed)

    def _signed(self) -> Node:
        if not self._known_name() and (sign := self._take("-", "+")):
            operand = self._nested(self._signed)
            return Node("negative", "", (operand,)) if sign == "-" else operand
        base = self._atom()
        return Node("power", "", (base, self._nested(self._signed)), ("^",)) if self._take("^") else base

    def _known_name(self) -> str | None:
        """The longest that comes next, and does not end inside a word."""
        self._match(_SPACE)
        for name in self._known:
            if self._text.startswith(name, self._at) and not _INSIDE_WORD.match(self._text, self._at + len(name) - 1):
                return name
        return None

    def _atom(self) -> Node:
        if name := self._known_name():
            self._at += len(name)
            return Node("name", name)
        if self._take("("):
            return self._bracketed()
        if found := self._match(QUOTED):
            self._at = found.end()
            quote = found[0][0]
            return Node("name" if quote == "`" else "text", found[0][1:-1].replace(2 * quote, quote))
        if found := self._match(_NUMBER):
            if math.isinf(float(found[0])):
                raise self._error("the number is too large")
            self._at = found.end()
            return number_node(float(found[0]))
        if not self._match(_OPERATOR):
            if found := self._match(_CALL):
                return self._call(found)
            if found := self._match(_WORDS):
                self._at = found.end()
                return Node("name", found[0])
        if self._text.startswith(("'", '"', "`"), self._at):
            raise self._error("a quote is never closed")
        raise self._error("expected a name, a number or quoted text")

    def _call(self, start: re.Match[str]) -> Node:
        function = start[1].lower()
        if function not in FUNCTIONS:
            raise self._error(f"unknown function '{start[1]}'", f"The functions are {', '.join(FUNCTIONS)}.")
        self._at = start.end()
        return Node("call", function, (self._bracketed(),))

    def _bracketed(self) -> Node:
        node = self._nested(self.expression)
        self._require(")")
        return node


def _needs_matching(name: str) -> bool:
    """A plain name is read by itself; and 2020 stays a number, even beside a column of that name."""
    is_numeral = _NUMBER.fullmatch(name.lstrip("+-"))
    return any(map(str.isalpha, name)) and not is_numeral and not _PLAIN_NAME.fullmatch(name)
