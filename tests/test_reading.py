"""A file as people save it gives the clean file's fit, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import random
import re
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from oracles import exact_least_squares

from normfit import InputError, ReadOptions, fit_regression, fit_svm, limits

CLEAN = "x,y\n1,1\n2,3\n3,2\n4,5\n5,4\n"


def line_of(fit):
    return [fit.intercept, *fit.weights.values()]


def zipped(*contents):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for place, content in enumerate(contents):
            archive.writestr(f"part{place}.csv", content)
    return stream.getvalue()


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def long_file(rows=200):
    return ["x,g,y", *(f"{row},{'ab'[row % 2]},{row * row % 17}" for row in range(rows))]


SAME_AS_CLEAN = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.split()),
    "blank rows": CLEAN.replace("\n", "\n\n,\n"),
    "title": "Trial 7, second run\n\n" + CLEAN,
    "padded title": "Results,\n,\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("3,2\n", "# checked\n3,2\n"),
    "units": CLEAN.replace("x,y\n", "x,y\n(m),(kg)\n"),
    "source line": CLEAN + "\nSource: survey of 2020\n",
    "total": CLEAN + "Total,15\n",
    "statistics": CLEAN + "Mean,3\nSD,1.58\n",
    "total and more": "id,x,y\n" + "".join(f"a,{row}\n" for row in CLEAN.split()[1:]) + "Total (5),15,15\nMax,5,5\n",
    "psql": " x | y\n---+---\n" + CLEAN[4:].replace(",", " | ") + "(5 rows)\n",
    "mysql": "+---+---+\n| x | y |\n+---+---+\n"
    + "".join(f"| {r[0]} | {r[2]} |\n" for r in CLEAN.split()[1:])
    + "+---+---+\n",
    "printed by pandas": pd.read_csv(io.StringIO(CLEAN)).to_string(),
    "aligned with a blank": CLEAN.replace(",", "   ").replace("3   2\n", "    7\n3   2\n"),
    "header again": CLEAN.replace("3,2\n", "x,y\n3,2\n"),
    "currency and percent": "x,y\n$1,1%\n$2,3%\n$3,2%\n$4,5%\n$5,4%\n",
    "unit in each cell": "x,y\n1 kg,1\n2 kg,3\n3 kg,2\n4kg,5\n5 kg,4\n",
    "full-width digits": CLEAN.replace("3", "３"),
    "text-forcing apostrophe": CLEAN.replace("4,5", "'4,5"),
    "every kind of gap": CLEAN + "NA,1\n2,#N/A\n?,3\n***,4\n6,\n7\n",
    "row names from R": '"x","y"\n"1",1,1\n"2",2,3\n"3",3,2\n"4",4,5\n"5",5,4\n',
    "dates": "day,x,y\n" + "".join(f"2020-01-0{row[0]},{row}\n" for row in CLEAN.split()[1:]),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "workbook with notes first": workbook(
        notes=[["Read me"], ["Made in", 2020]],
        data=[["Trial"], [], ["x", "y"], [1, 1], [2, 3], ["3", 2], [4, 5], [5, 4]],
    ),
    "parquet": pd.read_csv(io.StringIO(CLEAN)).set_axis(list("abcde")).to_parquet(),
}


@pytest.mark.parametrize("source", ["in.csv", "-"])
@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_forms_of_one_table(content, source, run, write):
    fit = run(f"regress {source} --json", Path(write(content)).read_bytes()).json
    assert (fit["target"], fit["rows"]["used"]) == ("y", 5)
    assert (fit["intercept"], fit["weights"]) == (pytest.approx(0.6), {"x": pytest.approx(0.8)})


def random_table(generator):
    kinds = [generator.choice(["whole", "fraction", "large"]) for _ in range(generator.randint(1, 3))] + ["fraction"]
    places = {"whole": (0, 50), "fraction": (2, 50), "large": (2, 90_000)}
    return [
        [round(generator.uniform(-places[kind][1], places[kind][1]), places[kind][0]) for kind in kinds]
        for _ in range(generator.randint(12, 70))
    ]


def in_random_dialect(generator, names, rows):
    separator = generator.choice(",;\t|")
    decimal, grouping = generator.choice(".,"), generator.choice(["", "", ","])
    marks = str.maketrans({".": decimal, ",": generator.choice([" ", "." if decimal == "," else ","])})

    def spelt(cell):
        return cell if isinstance(cell, str) else f"{cell:{grouping}.{2 * (cell % 1 != 0)}f}".translate(marks)

    lines = [names, *([spelt(cell) for cell in row] for row in rows)]
    if generator.random() < 0.3:
        lines.insert(generator.randrange(2, len(lines)), generator.choice([[], [""] * len(names)]))
    if generator.random() < 0.3:
        lines = [["Yearly report"], [], *lines]
    if generator.random() < 0.3:
        lines += [[], ["Source: our own survey"]]
    stream, trailing = io.StringIO(), [""] * generator.choice([0, 0, 1, 3])
    quoting, end = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), generator.choice(["\n", "\r\n", "\r"])
    csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=end).writerows(x + trailing for x in lines)
    content = stream.getvalue().encode(generator.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if generator.random() < 0.2 else content


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("seed", range(60))
def test_a_random_table_in_a_random_dialect(seed, write):
    generator = random.Random(seed)
    rows = random_table(generator)
    names = [*["Höhe", "net, total", "mass [kg]"][: len(rows[0]) - 1], "yield"]
    design = [[1, *row[:-1], place % 2] for place, row in enumerate(rows)]
    weights, _, _ = exact_least_squares(design, [row[-1] for row in rows])
    with_text = [[*row[:-1], ["left; top", 'the "right"'][place % 2], row[-1]] for place, row in enumerate(rows)]
    fit = fit_regression(write(in_random_dialect(generator, [*names[:-1], "side", names[-1]], with_text)))
    assert list(fit.weights) == [*names[:-1], 'side=the "right"']
    assert line_of(fit) == pytest.approx(weights, rel=1e-10)


MUTATED = {
    "text": "\n".join(long_file(40)).encode(),
    "semicolons": b'Title\n\n"a";"b";c\n' + b"".join(b'%d,5;"x y";%d\r\n' % (n, n % 3) for n in range(20)),
    "libsvm": b"".join(b"%d 1:%d 4:0.5 7:%d\n" % (n % 2, n, n % 5) for n in range(20)),
    **{name: SAME_AS_CLEAN[name] for name in ("gzip", "zip", "workbook with notes first", "parquet")},
}
INSERTS = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"#", b" ", b":", b"-", b"e99", b"inf", b"9" * 30]


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("kind", MUTATED)
def test_mutated_bytes_give_a_result_or_a_clean_error(kind, run, write):
    generator = random.Random(kind)
    for attempt in range(40):
        content = bytearray(MUTATED[kind])
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(len(content))
            content[at : at + generator.choice([0, 1, 1, 9])] = generator.choice([*INSERTS, generator.randbytes(1)])
        done = run(f"{['regress', 'svm'][attempt % 2]} {write(bytes(content))} --json")
        if done.status == 1:
            assert (done.out, done.err[:7]) == ("", "Error: ")
        else:
            assert done.json["rows"]["used"] > 0


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("line", [4, 90, 201])
@pytest.mark.parametrize(
    ("row", "words"),
    [("1O,a,3", "column x: '1O' is not a number"), ("inf,a,3", "inf"), ("1,a,3,9", "extra field"), ('1,"a,3', "quote")],
)
def test_a_fault_has_its_true_line_wherever_it_is(row, words, line, write):
    lines = ["# a note", *long_file()]
    lines[line - 1] = row
    with pytest.raises(InputError, match=f"line {line}\\b.*{words}"):
        fit_regression(write("\n".join(lines)))


@pytest.mark.usefixtures("many_blocks")
def test_line_breaks_in_cells_survive_block_ends(write):
    lines = [line.replace(",a,", ',"a\nb, c",') for line in long_file()]
    assert line_of(fit_regression(write("\n".join(lines)))) == pytest.approx(
        line_of(fit_regression(write("\n".join(long_file()))))
    )


@pytest.mark.parametrize(
    ("content", "words", "options", "slope"),
    [
        ('x,y\n"1,000",1\n"2,000",2\n"3,000",3\n', "--thousands", {"thousands": ","}, 0.001),
        ('x,y\n"1,000",1\n"2,000",2\n"3,000",3\n', "--decimal", {"decimal": ","}, 1),
        ("x,y\n01/02/2020,1\n02/02/2020,2\n03/02/2020,3\n", "--dayfirst", {"dayfirst": True}, 1),
        ("0,1\n0.5,1.5\n1.5,3.5\n2.5,5.5\n", "--header", {"header": True}, 2),
    ],
)
def test_what_is_ambiguous_needs_an_option(content, words, options, slope, write):
    features = "x" if content.startswith("x") else None
    with pytest.raises(InputError, match=words):
        fit_regression(write(content), features=features)
    assert line_of(fit_regression("in.csv", features=features, read=ReadOptions(**options)))[1] == pytest.approx(slope)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"x,y\n", "no rows"),
        (bytes(range(256)) * 9, "binary"),
        (gzip.compress(CLEAN.encode() * 50)[:-12], "truncated"),
        (zipped(CLEAN, CLEAN), "2 files"),
        (SAME_AS_CLEAN["parquet"][:-20], "damaged Parquet"),
        (b"label,x,y\n1,2,3\n0,1,5\n", "--target"),
        (b"x,y\n1,NA\n2,NA\n", "no column"),
        (b"x,y\n1e200,1\n2,2\n3,5\n", "too large"),
        (b"1 1:2\n0 1:3\n1 2:x\n", "line 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_cannot_be_fitted(content, words, write):
    with pytest.raises(InputError, match=words):
        fit_regression(write(content))


@pytest.mark.parametrize(("path", "words"), [(".", "folder"), ("no.csv", "no such"), ("file:///no.csv", "local files")])
def test_paths_that_are_not_files(path, words):
    with pytest.raises(InputError, match=words):
        fit_regression(path)


def test_parquet_without_pyarrow_gives_the_install_command(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        fit_regression(write(SAME_AS_CLEAN["parquet"]))


@pytest.mark.parametrize(
    ("limit", "value", "options", "words"),
    [
        ("LINE_BYTES", 3, {}, "a line may hold"),
        ("COLUMNS", 2, {}, "3 columns"),
        ("LEVELS", 50, {"categorical": "x"}, "over 50 levels"),
        ("DESIGN_COLUMNS", 300, {"categorical": "x", "features": "x:g"}, "expand to"),
    ],
)
@pytest.mark.usefixtures("many_blocks")
@pytest.mark.parametrize("fit", [fit_regression, fit_svm])
def test_input_past_a_limit_is_refused(fit, limit, value, options, words, write, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=words):
        fit(write("\n".join(long_file())), **options)


def test_several_files_are_one_table_whatever_their_layout(write):
    paths = [write("x,y\n1,1\n2,3\n", "a.csv"), write("Y;X\n2;3\n5;4\n4;5\n", "b.csv")]
    assert line_of(fit_regression(paths)) == pytest.approx([0.6, 0.8])
    with pytest.raises(InputError, match="same columns"):
        fit_regression([*paths, write("x,z\n1,2\n", "c.csv")])


def test_sheets_by_name_and_position(write):
    write(workbook(one=[["x", "y"], [1, 2], [2, 4]], two=[["x", "y"], [1.234, 3], [2.234, 6]]), "in.xlsx")
    slopes = [fit_regression("in.xlsx", read=ReadOptions(sheet=sheet)).weights["x"] for sheet in (None, "TWO", 3)]
    assert slopes == pytest.approx([2, 3, 3])
    with pytest.raises(InputError, match="one, two"):
        fit_regression("in.xlsx", read=ReadOptions(sheet="three"))


@pytest.mark.usefixtures("any_blocks")
def test_a_code_for_no_value_is_suspected_and_can_be_dropped(write):
    write("\n".join([*long_file(), "-999,a,1", "-999.0,b,2"]))
    assert [notice.code for notice in fit_regression("in.csv").warnings] == ["suspect_value"]
    assert fit_regression("in.csv", read=ReadOptions(missing="-999")).rows == {"used": 200, "dropped": 2}


@pytest.mark.parametrize("cell", ["about 1.5", "<0.1", "~2", "1.5.", "inf"])
def test_a_faulty_first_row_is_not_taken_for_a_header(cell, write):
    with pytest.raises(InputError, match="ambiguous"):
        fit_regression(write(f"{cell},7\n2,3\n3,2\n4,5\n"))


@pytest.mark.parametrize("spelling", ["New\u00a0York", "Ｎｅｗ York", " New York"])
def test_a_level_is_the_same_at_any_width(spelling, write):
    fit = fit_regression(write(f"town,y\nBern,1\nBern,3\nNew York,5\n{spelling},7\n"))
    assert fit.weights == pytest.approx({"town=New York": 4})


@pytest.mark.parametrize("first", ["country,2019,2020", "country,2010,2020", ",0,1"])
def test_numbers_that_could_be_names_are_ambiguous(first, write):
    labels = "0123" if first[0] == "," else "ABCD"
    with pytest.raises(InputError, match="--header"):
        fit_regression(write("\n".join([first, *(f"{label},{n}.5,{n * n}.5" for n, label in enumerate(labels))])))


@pytest.mark.parametrize(
    "content",
    [
        "town       x    y    z\nBern       1    1    7\nNew York   2    3    7\nBern       9         9\n"
        "Bern       3    2    7\nOslo       4    5\nOslo       5    4    7\n",
        "x y z\n1 1 7\n2 3 7\n9  9\n3 2 7\n4 5 7\n5 4 7\n",
    ],
)
def test_a_blank_among_spaces_stays_in_its_column(content, write):
    assert line_of(fit_regression(write(content), target="y", features="x")) == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("style", ["{s}${n:,.2f}", "{s}{n:.3e} kg", "{n:,.2f}{s}", "{s}{n:.12f} m2", "{s}{n:,.1f} €"])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_a_long_column_of_dressed_numbers_keeps_each_value(style, marks, write):
    generator = random.Random(0)
    cells = [style.format(s=generator.choice(["", "-"]), n=10 ** generator.uniform(-1, 7)) for _ in range(300)]
    values = [float(re.search(r"[\d.]+(e.\d+)?", cell.replace(",", ""))[0]) for cell in cells]
    signed = [-value if "-" in cell[0] + cell[-1] else value for cell, value in zip(cells, values, strict=True)]
    lines = [f"{cell.translate(str.maketrans(',.', marks))}\t{row}" for row, cell in enumerate(cells)]
    identity = fit_regression(pd.DataFrame({"x": [1, 2], "y": [1, 2]}), intercept=False)
    assert identity.predict(write("\n".join(["x\ty", *lines])))["prediction"].tolist() == signed


@pytest.mark.parametrize("content", ["1850,2000\n1500,1200\n3000,2900\n", "x,y\n1.250,1\n2.500,3\n100,4\n"])
def test_everyday_numbers_are_not_ambiguous(content, write):
    assert fit_regression(write(content)).rows["used"] == 3


def test_a_name_that_is_also_a_statistic_is_data(write):
    assert fit_regression(write("who,x,y\nAnn,1,1\nBob,2,3\nMax,3,2\n"), features="x").rows["used"] == 3


def test_a_point_beside_bare_hundreds_may_mark_thousands(write):
    with pytest.raises(InputError, match="--thousands"):
        fit_regression(write("x\ty\n1.200\t3\n2.300\t5\n400\t7\n950\t9\n"))


def test_codes_keep_their_leading_zeros(write):
    fit = fit_regression(
        write("zip,y\n01001,1\n01001,3\n02134,5\n02134,7\n"), categorical="zip", baseline={"zip": "02134"}
    )
    assert fit.weights == pytest.approx({"zip=01001": -4})


def test_a_workbook_is_read_as_it_is_seen(write):
    rows = [["g", "y"], ["a", 1], [None, 3], ["b", 5], [None, 7]]
    book = openpyxl.load_workbook(write(workbook(lookup=[["p", "q"], [1, 2], [2, 5]], data=rows), "in.xlsx"))
    book["lookup"].sheet_state = "hidden"
    for cells in ("A2:A3", "A4:A5"):
        book["data"].merge_cells(cells)
    book.save("in.xlsx")
    assert fit_regression("in.xlsx").weights == pytest.approx({"g=b": 4})


def test_an_unknown_name_lists_the_nearest(write):
    with pytest.raises(InputError, match="Nearest: price"):
        fit_regression(write("area,price\n1,2\n2,5\n"), target="prize")


def test_a_dataframe_with_every_kind_of_column():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, 2, None, 4, 7, 3, 9, 5], "Int64"),
            "flag": [True, False] * 4,
            "kind": pd.Categorical(list("aabbabba")),
            "day": pd.to_datetime("1970-01-01") + pd.to_timedelta([3, 1, 4, 1, 5, 9, 2, 6], "D"),
        }
    )
    frame["y"] = (
        1 + 2 * frame["count"].fillna(0) + 3 * frame.flag + 4 * (frame.kind == "b") + 5 * (frame.day.dt.day - 1)
    )
    fit = fit_regression(frame, features="count,flag,kind,day")
    assert fit.weights == pytest.approx({"count": 2, "flag=True": 3, "kind=b": 4, "day": 5})
    assert fit.rows == {"used": 7, "dropped": 1}


SUMMARIES = {
    "subtotals by maximum": (
        "g,x,y\nEast,1,1\nEast,2,3\nEast,3,2\nEast Max,3,3\nWest,4,5\nWest,5,4\nWest Max,5,5\nGrand Max,5,5\n"
    ),
    "quartiles": "g,x,y\n" + "".join(f"a,{row}\n" for row in CLEAN.split()[1:]) + "mean,3.0,3.0\n25%,2,2\n75%,4,4\n",
    "numbered columns": CLEAN.replace("x,y\n", "x,y\n(1),(2)\n"),
    "a counter beside the means": (
        "run,g,x,y\n" + "".join(f"{row[0]},a,{row}\n" for row in CLEAN.split()[1:]) + "6,Average,3.00,3.00\n"
    ),
}


@pytest.mark.parametrize("content", SUMMARIES.values(), ids=SUMMARIES)
def test_less_usual_summaries_are_not_fitted(content, write):
    fit = fit_regression(write(content), features="x")
    assert (fit.rows, line_of(fit)) == ({"used": 5, "dropped": 0}, pytest.approx([0.6, 0.8]))


def test_a_product_called_max_is_no_subtotal(write):
    content = "g,x,y\nPro,1,1\nPro,3,3\nPro Max,3,3\nAir,4,5\nAir,5,4\nAir Max,5,5\nTotal,21,21\n"
    assert fit_regression(write(content), features="x").rows["used"] == 6


def test_empty_cells_can_be_kept_as_a_level(write):
    fit = fit_regression(write("g,y\nash,1\nash,3\n,4\n,6\n"), read=ReadOptions(not_missing="g="))
    assert fit.weights == pytest.approx({"g=ash": -3})


def test_dates_in_both_orders_blame_no_cell(write):
    with pytest.raises(InputError, match="day first, and some the month"):
        fit_regression(write("d,y\n12/25/2020,1\n12/26/2020,2\n27/12/2020,4\n"), features="d")


@pytest.mark.usefixtures("many_blocks")
def test_predict_stops_if_a_row_that_is_out_proves_to_be_a_summary(write):
    rows = "".join(f"r{row},{row},{row % 7}\n" for row in range(1, 301))
    model = fit_regression(write(CLEAN))
    sums = f"{sum(range(301))},{sum(row % 7 for row in range(301))}"
    with pytest.raises(InputError, match="--literal"):
        model.predict(write(f"g,x,y\nCount,300,300\nSD,86.75,2.0\n{rows}Total,{sums}\n"))
