"""What a column's cells mean: missing values, numbers, dates, levels and identifiers."""

import re
import shlex

import pytest

TARGETS = [1, 3, 2, 5, 4]  # against 1 to 5, their slope is 0.8


def table(cells, targets=TARGETS, name="x"):
    return f"{name},y\n" + "".join(f"{cell},{target}\n" for cell, target in zip(cells, targets, strict=True))


def predictions(done):
    return [row["prediction"] for row in done.json["predictions"]]


@pytest.mark.parametrize("header", ["x1,y\n", ""], ids=["header", "no header"])
def test_a_missing_code_of_one_column_holds_in_predict(header, run, write):
    write(header + "7,0\n1,0.0\n9,6\n1,1\n2,3\n3,2\n4,5\n5,4\n")
    fit = run("regress in.csv --missing y=0 --missing x1=9 --save model.json --json").json
    assert fit["weights"] == pytest.approx({"x1": 0.8})
    for new in ("x1\n0\n9\n", "0\n9\n"):
        assert predictions(run(f"predict model.json {write(new)} --json")) == [pytest.approx(0.6), None]
    write("x1\n0\n9\n1\n")
    assert predictions(run("predict model.json in.csv --missing x1=0 --json")) == [None, None, pytest.approx(1.4)]


@pytest.mark.parametrize(
    ("other", "option"), [("EU", ""), ("APAC", "--not-missing x=NA"), ("APAC", "--not-missing NA")]
)
def test_na_as_a_level_holds_in_predict(other, option, run, write):
    write(table([other, other, "NA", "NA"], [1, 3, 4, 6]))
    assert run(f"regress in.csv {option} --save model.json --json").json["weights"] == pytest.approx({"x=NA": 3})
    write("x\nNA\n")
    assert predictions(run("predict model.json in.csv --json")) == pytest.approx([5])


@pytest.mark.parametrize("word", ["", "NA", "N/A", "NaN", "null", "?", "#DIV/0!"])
def test_a_missing_level_drops_its_row_except_in_an_svm(word, run, write):
    write(table(["clay", "clay", word, "sand", "sand"], [1, 1, 2, 2, 2]))
    assert run("regress in.csv --json").json["rows"] == {"used": 4, "dropped": 1}
    assert len(run("svm in.csv --C 1 --json").json["weights"]) == 3


def test_none_and_signs_are_levels_and_the_baseline_is_named(run, write):
    write(table(["+", "+", "-", "-", "None", "None"], [1, 3, 4, 6, 7, 9]))
    assert run("regress in.csv --json").json["weights"] == pytest.approx({"x=-": 3, "x=None": 6})
    assert re.search(r"(?i)baseline.*\+", run("regress in.csv").out)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["0", "1", "1.0", "01"], {"1", "01"}),
        (["any", "yes", "Yes", "yes."], {"yes"}),
        (["A", "m", "M", "m"], {"m", "M"}),
        (["AAAA", "AaBb", "aabb", "AABB"], {"AaBb", "aabb", "AABB"}),
    ],
    ids=["whole numbers", "words", "short codes", "mixed cases"],
)
def test_which_spellings_are_one_level(cells, names, run, write):
    write(table(cells * 2, [1, 3, 2, 5, 4, 9, 7, 8]))
    assert set(run("regress in.csv --categorical x --json").json["weights"]) == {f"x={name}" for name in names}


@pytest.mark.parametrize("name", ["id", "No.", "index", "PassengerId", "user_id"])
def test_an_identifier_is_left_out_unless_it_is_named_or_repeats(name, run, write):
    rows = [f"{number},{x},{y}" for x, (number, y) in enumerate(zip([7, 9, 8, 20, 11], TARGETS, strict=True), 1)]
    write("\n".join([f"{name},x,y", *rows]))
    assert run("regress in.csv --json").json["weights"] == pytest.approx({"x": 0.8})
    assert list(run(f"regress in.csv -x {name} --json").json["weights"]) == [name]
    write("\n".join([f"{name},x,y", *rows, "7,6,6"]))
    assert list(run("regress in.csv --json").json["weights"]) == [name, "x"]


def test_a_model_remembers_that_letters_scale_a_column(run, write):
    write(table(["800K", "900K", "1M", "1.1M", "1.2M"]))
    assert run("regress in.csv --save model.json").status == 0
    for cell in ("1M", "1000K", "1000000"):
        write(f"x\n{cell}\n")
        assert predictions(run("predict model.json in.csv --json")) == pytest.approx([3])


def test_b_beside_k_needs_a_currency(run, write):
    cells = ["500000K", "1B", "1.5B", "2B", "2500M"]
    assert "line 2" in run(f"regress {write(table(cells))}").err
    write(table([f"${cell}" for cell in cells]))
    assert run("regress in.csv --json").json["weights"] == pytest.approx({"x": 1.6e-9})


@pytest.mark.parametrize("spelling", ["1/15/{}", "15.01.{}", "15-Jan-{}", '"Jan 15, {}"'])
def test_two_digit_years_in_every_spelling(spelling, run, write):
    write(table([spelling.format(year) for year in (50, 54, 58, 62, 66)]))
    days_in_four_years = 1461
    fit = run("regress in.csv -x x --json").json
    assert fit["weights"] == pytest.approx({"x": 0.8 / days_in_four_years})
    assert fit["intercept"] == pytest.approx(0.6 + 0.8 * (6 - 14 / days_in_four_years))
    write(table([spelling.format(year) for year in (48, 49, 50, 51, 52)]))
    assert "four digits" in run("regress in.csv -x x").err


@pytest.mark.usefixtures("many_blocks")
def test_late_rows_decide_for_the_early_ones(run, write):
    write("x;y\n" + "".join(f"{x};{2 * x}\n" for x in range(200)) + "1.000;2000,0\n")
    assert run("regress in.csv --json").json["weights"] == pytest.approx({"x": 2})
    days = [1] * 100 + [2] * 100 + [13]
    write(table([f"{day:02}/01/2020" for day in days], days))
    assert run("regress in.csv -x x --json").json["weights"] == pytest.approx({"x": 1})
    write("a,b,y\n" + "".join(f"{row % 9},{row % 7},{row if row >= 100 else ''}\n" for row in range(200)))
    assert run("regress in.csv -x a --json").json["target"] == "y"


def test_any_other_cell_among_numbers_is_an_error(run, write):
    write(table([row if row % 5 else f"<0.{row}" for row in range(1, 301)], range(300)))
    assert "line 6, column x: '<0.5'" in run("regress in.csv").err


@pytest.mark.parametrize(("cell", "feature"), [("0", "log(x)"), ("not done", "x")])
def test_following_an_errors_advice_drops_only_the_faulty_row(cell, feature, run, write):
    write(f"x,z,y\n1,0,1\n2,1,0\n{cell},1,2\n4,0,5\n5,1,4\n6,0,4\n")
    command = f"regress in.csv -x '{feature},z'"
    advice = re.search(r"--missing ('[^']*'|[^\s.]+)", run(command).err)
    assert shlex.split(advice[0]) == ["--missing", f"x={cell}"]
    assert run(f"{command} {advice[0]} --json").json["rows"] == {"used": 5, "dropped": 1}


def test_free_text_is_not_advised_to_become_a_category(run, write):
    write(table([f"win prize {row} now" for row in range(200)], ["spam", "ham"] * 100))
    refused = run("svm in.csv")
    assert refused.status == 1
    assert "free text" in refused.err
    assert "--categorical" not in refused.err


@pytest.mark.parametrize("options", ["-y x -y y", "--target x -y y", "--lines 1-4 --lines 2-5"])
def test_an_option_given_twice(options, run, write):
    refused = run(f"regress {write(table(range(5)))} {options}")
    assert refused.status == 2
    assert options.split()[0].replace("-y", "--target") in refused.err
