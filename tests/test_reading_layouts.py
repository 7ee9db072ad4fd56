"""Reports as people lay them out give the fit of their plain rows, and name each line that they skip."""

import random
from statistics import mean, median, stdev

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("any_blocks")

HEADER = "region,units,price,sales"
FIT = "regress in.csv -x region,units,price -y sales --json"
_random = random.Random(1)
GROUPS = {
    region: [
        [region, _random.randint(1, 60), _random.randint(100, 900) / 100, _random.randint(100, 900)] for _ in range(40)
    ]
    for region in ("East", "North", "West")
}
ALL = [row for rows in GROUPS.values() for row in rows]


class Skipped(str):
    """A line that is neither the header nor a row."""


def lines(rows):
    return [",".join(map(str, row)) for row in rows]


def summary(label, rows, statistic=sum):
    return Skipped(",".join([label, *(f"{statistic(column):.2f}" for column in list(zip(*rows, strict=True))[1:])]))


def by_group(layout):
    return [line for region, rows in GROUPS.items() for line in layout(region, rows)]


ROWS = lines(ALL)
UNITS, _, SALES = summary("", ALL).split(",")[1:]
DESCRIBED = {
    "Mean": mean,
    "Std. Dev.": stdev,
    "SEM": lambda column: stdev(column) / len(column) ** 0.5,
    "CV (%)": lambda column: 100 * stdev(column) / mean(column),
    "Median": median,
    "Min": min,
    "Max": max,
    "Range": lambda column: max(column) - min(column),
    "N": len,
}
BELOW_THE_HEADER = {
    "subtotals": [*by_group(lambda name, rows: [*lines(rows), summary(f"{name} Total", rows)]), summary("Total", ALL)],
    "totals on top": [summary("Total", ALL), *by_group(lambda name, rows: [summary("Subtotal", rows), *lines(rows)])],
    "all on top": [summary("All regions", ALL), *ROWS],
    "all at the end": [*ROWS, summary("All regions", ALL)],
    "total with a rate": [*ROWS, Skipped(f"Total,{UNITS},5.1,{SALES}")],
    "total with a ratio": [*ROWS, Skipped(f"Total,{UNITS},17.3,{SALES}")],
    "total or average": [*ROWS, Skipped(f"Total / Average,{UNITS},5.1,{SALES}")],
    "total of one column": [*ROWS, Skipped(f",,Total:,{SALES}")],
    "sums without a word": [*ROWS, summary("", ALL)],
    "statistics": [*ROWS, "", *(summary(label, ALL, statistic) for label, statistic in DESCRIBED.items())],
    "statistics by group": by_group(
        lambda _, rows: [*lines(rows), summary("Mean", rows, mean), summary("SD", rows, stdev)]
    ),
    "units": [Skipped("[-],[m3],[1/s],[m2]"), *ROWS],
    "questions": [Skipped("Where?,Units in 2020?,Rate 1-5,What did you sell?"), *ROWS],
    "joined files": [*ROWS[:70], Skipped(HEADER), *ROWS[70:]],
    "joined files with marks": [*ROWS[:70], Skipped('\ufeff"region","units","price","sales"'), *ROWS[70:]],
    "late comment": [*ROWS[:-3], Skipped("# paused, then resumed"), *ROWS[-3:]],
    "notes": [*ROWS, "", Skipped("Notes:"), Skipped("1. Prices in 2020 dollars, rounded")],
    "settings at the foot": [*ROWS, "", Skipped("Elapsed,12.5"), Skipped("Status,OK")],
    "row count": [*ROWS, Skipped("120 rows selected.")],
    "cells that end in NUL": [
        line.replace("East,", "East\0,") if at % 9 == 8 else line for at, line in enumerate(ROWS)
    ],
}


@pytest.fixture
def plain(run, write):
    write("\n".join([HEADER, *ROWS]))
    return run(f"{FIT} --save model.json").json


def assert_same_fit(fit, plain):
    assert fit["rows"] == plain["rows"]
    assert fit["weights"] == pytest.approx(plain["weights"], rel=1e-10)


@pytest.mark.parametrize("body", BELOW_THE_HEADER.values(), ids=BELOW_THE_HEADER)
def test_lines_that_are_no_rows(body, plain, run, write):
    write("\n".join([HEADER, *body]) + "\n")
    skipped = [number for number, line in enumerate(body, 2) if isinstance(line, Skipped)]
    fit, predicted = run(FIT).json, run("predict model.json in.csv --json").json
    assert_same_fit(fit, plain)
    assert len(predicted["predictions"]) == len(ALL)
    for result in (fit, predicted):
        assert [entry["line"] for entry in result["input"]["skipped"]] == skipped


@pytest.mark.parametrize(
    ("cell", "is_suspect"),
    [("Total SA", True), ("Average", False), ("All day", False), ('"', False), ('"a, b\n\n# c"', False)],
    ids=["company", "rating", "all", "ditto marks", "line breaks"],
)
def test_rows_that_only_look_like_other_lines(cell, is_suspect, plain, run, write):
    notes = ["ok"] * 100 + ["ok", cell] * 10
    write("\n".join([f"note,{HEADER}", *(f"{note},{line}" for note, line in zip(notes, ROWS, strict=True))]))
    fit = run(FIT).json
    assert_same_fit(fit, plain)
    assert ("suspect_value" in [warning["code"] for warning in fit["warnings"]]) == is_suspect


def test_a_company_called_total_whose_rank_is_a_sum(run, write):
    write("rank,company,x,y\n1,BP,1,1\n2,Shell,5,4\n3,Total,3,2\n4,Eni,2,3\n5,Exxon,4,5\n")
    fit = run("regress in.csv -x x --json").json
    assert fit["weights"] == pytest.approx({"x": 0.8})
    assert fit["rows"]["used"] == 5


def test_a_comment_among_faulty_first_rows_does_not_hide_the_header(run, write):
    write("code,x,y\nA1,1,1\n# checked\nA2,2,3\n7,3,2\n8,4,5\n9,5,4\n")
    assert run("regress in.csv -x x --json").json["weights"] == pytest.approx({"x": 0.8})


def test_a_frame_as_pandas_prints_it(plain, run, write):
    write(pd.DataFrame(ALL, columns=HEADER.split(",")).to_string(show_dimensions=True))
    assert_same_fit(run(FIT).json, plain)


def test_a_note_under_a_table_with_a_margin(run, write):
    write(",x,y\n,1,1\n,2,3\n,3,2\n,4,5\n,5,4\n,Source: our survey,\n")
    fit = run("regress in.csv --json").json
    assert fit["weights"] == pytest.approx({"x": 0.8})
    assert [entry["line"] for entry in fit["input"]["skipped"]] == [7]


@pytest.mark.parametrize(
    "second",
    [["", "Last year", HEADER], ["", "name,age,height,weight"], ["region,sales,price,units"]],
    ids=["titled", "other names", "other order"],
)
def test_a_second_table_is_refused_with_lines_that_read_the_first(second, plain, run, write):
    write("\n".join([HEADER, *ROWS, *second, *ROWS[:3]]))
    refused = run(FIT)
    assert refused.status == 1
    assert f"--lines 1-121 or --lines {121 + len(second)}-" in refused.err
    assert_same_fit(run(f"{FIT} --lines 1-121").json, plain)
    assert_same_fit(run(f"{FIT} --lines -121").json, plain)


def test_literal_skips_only_blank_lines(run, write):
    write("\n".join([HEADER, *ROWS, "", summary("Total", ALL)]))
    fit = run(f"{FIT} --literal").json
    assert (fit["rows"]["used"], fit["input"]["skipped_count"]) == (121, 0)


def test_the_list_of_skipped_lines_is_cut_but_not_their_count(run, write):
    write("\n".join([HEADER, *(f"{line}\n# checked" for line in ROWS)]))
    reading = run(FIT).json["input"]
    assert [entry["line"] for entry in reading["skipped"]] == list(range(3, 203, 2))
    assert reading["skipped_count"] == 120
    assert "lines 3, 5" in run(FIT.removesuffix("--json")).out
