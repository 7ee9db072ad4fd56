"""Printers for documents. A report makes the same calls as for a terminal, so that it is written once."""

import html
import re
import sys
from collections.abc import Sequence
from typing import IO

from normfit.report.predictions import csv_cell
from normfit.report.text import Column, Printer

Row = Sequence[str]

_SCREEN_WIDTH = 160  # characters; a page in a browser can scroll
_PAGE_WIDTH = 90  # characters of 10-point type between margins of an inch
_PAGE_ROWS = 44  # a tabular cannot break across pages; even, so that a weight stays with its standard error
_LONGEST_UNWRAPPED = 50  # characters in a cell of text; a longer one makes its column a paragraph

_MARKDOWN_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#]")
_MARKDOWN_LIST_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(,\d{3})+")
_MINUS = re.compile(r"^-(?=\d)")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # after \\, they would be its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r'\texttt{"}',  # the default text font has no straight quote
        "²": "$^2$",
        "α": r"$\alpha$",
        "ε": r"$\varepsilon$",
        "ξ": r"$\xi$",
    }
)


class DocumentPrinter(Printer):
    """Its width is the format's own, so that the output does not depend on the terminal."""

    width = _SCREEN_WIDTH

    def __init__(self, stream: IO[str]) -> None:
        super().__init__(stream)
        self.console.width = self.width
        self._stream = stream
        self._separator = ""

    def line(self, text: str = "", style: str = "", lead: tuple[str, str] = ("", "")) -> None:
        if text:
            self._write_block(self._paragraph(self._escaped(self._shown(lead[0] + text))))

    def heading(self, text: str) -> None:
        self._write_block(self._heading(self._escaped(self._shown(text))))

    def table(self, columns: Sequence[Column], *, header: bool = True) -> None:
        kept = [column for column, _ in self._drop_to_fit(self._measured(columns))]
        cells = [[self._cell(self._shown(cell), column) for cell in column.cells] for column in kept]
        titles = [self._escaped(self._shown(column.title)) for column in kept] if header else None
        self._write_block(self._table(kept, titles, list(zip(*cells, strict=True))))

    def _write_block(self, block: str) -> None:
        self._stream.write(f"{self._separator}{block}\n")
        self._separator = "\n"

    def _escaped(self, text: str) -> str:
        raise NotImplementedError

    def _cell(self, text: str, column: Column) -> str:
        return self._escaped(text)

    def _paragraph(self, text: str) -> str:
        return text

    def _heading(self, text: str) -> str:
        return text

    def _table(self, columns: Sequence[Column], titles: Row | None, rows: Sequence[Row]) -> str:
        raise NotImplementedError


class MarkdownPrinter(DocumentPrinter):
    def _escaped(self, text: str) -> str:
        return _MARKDOWN_MARKUP.sub(r"\\\g<0>", text)

    def _paragraph(self, text: str) -> str:
        return _MARKDOWN_LIST_MARK.sub(r"\1\\", text.lstrip())

    def _heading(self, text: str) -> str:
        return f"### {text}"

    def _table(self, columns: Sequence[Column], titles: Row | None, rows: Sequence[Row]) -> str:
        rule = [":--" if column.is_text else "--:" for column in columns]
        top = titles or [""] * len(columns)  # Markdown has no table without a header
        return "\n".join(f"| {' | '.join(row)} |" for row in [top, rule, *rows])


class LatexPrinter(DocumentPrinter):
    """A fragment for \\input, which needs no package."""

    width = _PAGE_WIDTH

    def _escaped(self, text: str) -> str:
        return re.sub("-(?=-)", "-{}", text.translate(_LATEX_ESCAPES))  # an option's -- is no dash

    def _cell(self, text: str, column: Column) -> str:
        return self._escaped(text) if column.is_text else _MINUS.sub("$-$", self._escaped(text))

    def _paragraph(self, text: str) -> str:
        return rf"\noindent {text}"

    def _heading(self, text: str) -> str:
        return rf"\medskip\noindent\textbf{{{text}}}"

    def _table(self, columns: Sequence[Column], titles: Row | None, rows: Sequence[Row]) -> str:
        def line(row: Row) -> str:
            return " & ".join(row) + r" \\"

        opening = rf"\smallskip\noindent\begin{{tabular}}{{{''.join(map(_latex_alignment, columns))}}}"
        top = [r"\hline", line(titles), r"\hline"] if titles else []
        bottom = [r"\hline"] if titles else []
        pages = [rows[start : start + _PAGE_ROWS] for start in range(0, len(rows) or 1, _PAGE_ROWS)]
        return "\n\n".join(
            "\n".join([opening, *top, *map(line, page), *bottom, r"\end{tabular}\par\smallskip"]) for page in pages
        )


def _latex_alignment(column: Column) -> str:
    if not column.is_text:
        return "r"
    return r"p{0.6\linewidth}" if any(len(cell) > _LONGEST_UNWRAPPED for cell in column.cells) else "l"


class CsvPrinter(DocumentPrinter):
    """A heading or a note is a row of one cell."""

    width = sys.maxsize

    def _escaped(self, text: str) -> str:
        return csv_cell(text).decode()

    def _cell(self, text: str, column: Column) -> str:
        is_count = not column.is_text and _GROUPED_DIGITS.fullmatch(text)
        return text.replace(",", "") if is_count else self._escaped(text)

    def _table(self, columns: Sequence[Column], titles: Row | None, rows: Sequence[Row]) -> str:
        return "\n".join(",".join(row) for row in ([titles, *rows] if titles else rows))


class HtmlPrinter(DocumentPrinter):
    """For a notebook."""

    def _escaped(self, text: str) -> str:
        # A notebook would typeset what lies between two dollar signs, unless they are in elements of their own.
        return html.escape(text).replace("$", "<span>$</span>")

    def _paragraph(self, text: str) -> str:
        return f"<p>{text}</p>"

    def _heading(self, text: str) -> str:
        return f"<p><strong>{text}</strong></p>"

    def _table(self, columns: Sequence[Column], titles: Row | None, rows: Sequence[Row]) -> str:
        styles = [f'style="text-align: {"left" if column.is_text else "right"}"' for column in columns]

        def line(row: Row, tag: str) -> str:
            cells = (f"<{tag} {style}>{cell}</{tag}>" for cell, style in zip(row, styles, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        top = [f"<thead>{line(titles, 'th')}</thead>"] if titles else []
        return "\n".join(["<table>", *top, "<tbody>", *(line(row, "td") for row in rows), "</tbody>", "</table>"])


PRINTERS: dict[str, type[Printer]] = {"markdown": MarkdownPrinter, "latex": LatexPrinter, "csv": CsvPrinter}
