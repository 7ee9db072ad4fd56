"""A result shown as its report: text for `print` and `repr`, and HTML for a notebook."""

from io import StringIO
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from normfit.fit.results import Result
    from normfit.report.text import Printer


class Display:
    """Comes before Result among a class's bases, to replace its one-line `repr`."""

    def __repr__(self) -> str:
        from normfit.report.text import Printer

        stream = StringIO()
        self._print_report(Printer(stream, plain=True))
        return stream.getvalue().rstrip("\n")

    def _repr_html_(self) -> str:
        from normfit.report.formats import HtmlPrinter

        stream = StringIO()
        self._print_report(HtmlPrinter(stream))
        return f"<div>\n{stream.getvalue()}</div>"

    def _print_report(self, out: "Printer") -> None:
        """With the warnings, which a command would write to standard error."""
        from normfit.report.results import print_result

        result = cast("Result", self)
        print_result(out, result)
        for notice in result.warnings:
            out.line()
            out.line(f"Warning: {notice.message} [{notice.code}]")
