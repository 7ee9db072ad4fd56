"""The file of --residuals."""

from normfit.output import FilePath, atomic_file
from normfit.report.predictions import Tabular, csv_chunks


def write_residuals(path: FilePath, table: Tabular) -> None:
    with atomic_file(path) as stream:
        stream.writelines(csv_chunks(table, for_terminal=stream.isatty()))
