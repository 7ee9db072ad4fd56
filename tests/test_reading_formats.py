"""Formats other than plain delimited text. Each file holds the five points whose line is 0.6 + 0.8 x."""

import bz2
import lzma
from datetime import timedelta

import openpyxl
import pandas as pd
import pytest

POINTS = [[1, 1], [2, 3], [3, 2], [4, 5], [5, 4]]
FRAME = pd.DataFrame(POINTS, columns=["x", "y"])
TEXT = FRAME.to_csv(index=False).encode()


def assert_the_line(done, dropped=0):
    assert {"intercept": done.json["intercept"], **done.json["weights"]} == pytest.approx({"intercept": 0.6, "x": 0.8})
    assert done.json["rows"] == {"used": 5, "dropped": dropped}


def assert_refused(done, words):
    assert done.status == 1
    assert words in done.err


def save_sheet(rows, merged=(), formatted=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell in formatted:
        book.active[cell].number_format = "0.00"
    book.save("in.xlsx")


@pytest.mark.parametrize("packer", [lzma, bz2], ids=["xz", "bzip2"])
def test_every_stream_of_an_archive_is_read_or_refused(packer, run, write):
    first, second = packer.compress(TEXT[:16]), packer.compress(TEXT[16:])
    for rest in (second, bytes(8) + second, second + bytes(4)):
        assert_the_line(run(f"regress {write(first + rest)} --json"))
    for rest in (second[:-9], b"junk" + second, b"x" + second[1:], second[:20] + b"xx" + second[22:]):
        assert_refused(run(f"regress {write(first + rest)}"), "damaged")


@pytest.mark.parametrize(("start", "line"), [(12, 4), (14, 4), (len(TEXT), 7)], ids=["rows", "cell", "end"])
def test_a_run_of_nul_bytes_is_damage(start, line, run, write):
    write(TEXT[:start] + bytes(4) + TEXT[start + 4 :])
    assert_refused(run("regress in.csv"), f"line {line}: there are NUL bytes")


def test_json_lines_with_keys_in_any_order_and_left_out(run, write):
    write('{"y":7}\n{"x":1,"y":1}\n{"y":3,"x":2}\n\n{"x":"3","y":2}\n{"x":null,"y":9}\n{"x":4,"y":5}\n{"x":5,"y":4}')
    assert_the_line(run("regress in.csv --json"), dropped=2)


def test_json_that_is_not_an_object_a_line(run, write):
    write('{"x":1,"y":1}\n{"x":2,\n"y":3}\n')
    assert_refused(run("regress in.csv"), "line 2")


def test_arff_with_quotes_comments_and_sparse_rows(run, write):
    write(
        "% soils\n@RELATION r\n@attribute 'the soil' {'clay, wet',sand}\n@attribute y numeric\n@DATA\n"
        "'clay, wet',1\n{1 3}\n% more\nsand,4 % late\n{0 sand,1 6}\n?,50\n"
    )
    fit = run("regress in.csv --json").json
    assert (fit["intercept"], fit["weights"]) == (pytest.approx(2), pytest.approx({"the soil=sand": 3}))
    assert fit["rows"] == {"used": 4, "dropped": 1}
    assert [entry["line"] for entry in fit["input"]["skipped"]] == [1, 8]


def test_keel_names_its_target(run, write):
    head = "@relation r\n@attribute y real [1.0, 5.0]\n@attribute x integer[1,5]\n@inputs x\n@outputs y\n@data\n"
    write(head + "".join(f"{y}, {x}\n" for x, y in POINTS) + "3, <null>\n")
    assert_the_line(run("regress in.csv --json"), dropped=1)


def test_stata_labels_make_a_category_only_if_every_value_has_one(run):
    FRAME.to_stata("in.dta", write_index=False, value_labels={"x": {5: "five or more"}})
    assert_the_line(run("regress in.dta --json"))
    frame = pd.DataFrame({"g": [1, 1, 2, 2], "y": [1, 3, 4, 6]})
    frame.to_stata("in.dta", write_index=False, value_labels={"g": {1: "clay", 2: "sand"}})
    assert run("regress in.dta --json").json["weights"] == pytest.approx({"g=sand": 3})


def test_a_parquet_folder_has_its_partition_columns(run):
    FRAME.to_parquet("numbered", partition_cols=["x"])
    assert_the_line(run("regress numbered --json"))
    pd.DataFrame({"g": ["a b", "a b", "c/d", "c/d"], "y": [1, 3, 4, 6]}).to_parquet("named", partition_cols=["g"])
    assert run("regress named --json").json["weights"] == pytest.approx({"g=c/d": 3})


def test_a_parquet_index_is_no_feature(run):
    FRAME.set_axis([7, 3, 9, 4, 20]).to_parquet("in.parquet")
    assert_the_line(run("regress in.parquet --json"))


def test_a_missing_code_matches_in_single_precision(run):
    pd.DataFrame([*POINTS, [-999.9, 7]], columns=["x", "y"], dtype="float32").to_parquet("in.parquet")
    assert_the_line(run("regress in.parquet --missing=-999.9 --json"), dropped=1)


def test_a_far_cell_with_only_a_format_is_no_part_of_the_sheet(run):
    save_sheet([["x", "y"], *POINTS], formatted=["XFD1048576"])
    assert_the_line(run("regress in.xlsx --json"))


def test_durations_count_in_days(run):
    save_sheet([["x", "y"], *([timedelta(hours=24 * x), y] for x, y in POINTS)])
    assert_the_line(run("regress in.xlsx --json"))


def test_a_formula_needs_its_result(run):
    save_sheet([["x", "y"], *POINTS, [6, "=A7*2"]])
    assert_refused(run("regress in.xlsx"), "line 7, column y: a formula has no stored result")


def test_a_merged_cell_fills_its_range(run):
    save_sheet([["g", "y"], ["north", 1], [None, 3], ["south", 4], [None, 6]], merged=["A2:A3", "A4:A5"])
    assert run("regress in.xlsx --json").json["weights"] == pytest.approx({"g=south": 3})


def test_merged_titles_and_headings_are_no_values(run):
    rows = [["Trial 7"], [], ["site", "x", "y"], ["Spring"], *(["a", *point] for point in POINTS), ["Total", 15, 15]]
    save_sheet(rows, merged=["A1:C1", "A4:C4"])
    assert_the_line(run("regress in.xlsx -x x --json"), dropped=1)
