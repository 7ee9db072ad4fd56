"""What holds for any table, tried on random ones whose cells look like units, totals, comments and booleans."""

import csv
import io
import random
import re

import pytest
from oracles import exact_least_squares

pytestmark = pytest.mark.usefixtures("many_blocks")

LOOKALIKES = [
    ["F", "N", "M", "kg", "m"],
    ["Total", "Average", "East Total", "SD", "All", "Max", "Poor"],
    ["#2", "# note", "#", "Type: A", "Source: us"],
    ["TRUE", "FALSE"],
    ["01", "02", "1.10", "1.1", "A1"],
    ["(m)", "%", "None", "a, b", 'say "so"', "two\nlines"],
]
HEADER = ["g", "x", "h", "y"]
FIT = "regress -x x,g --categorical g -y y --json"


def random_rows(generator):
    """Numbers have six digits, so that no row is a summary of others by chance."""
    first, second = generator.choice(LOOKALIKES), generator.choice(LOOKALIKES)
    rows = []
    for _ in range(generator.choice([12, 30, 90])):
        x, y = (f"{generator.uniform(100, 900):.3f}" for _ in range(2))
        if generator.random() < 0.1:
            x = generator.choice(["", "NA"])
        rows.append([generator.choice(first), x, generator.choice(second), y])
    return rows


def as_lines(rows, separator=","):
    def line(row):
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator="\n").writerow(row)
        return text.getvalue()

    return [line(row) for row in rows]


def as_text(rows, separator=","):
    return "".join(as_lines([HEADER, *rows], separator))


def complete(rows):
    return [row for row in rows if row[1] not in ("", "NA")]


def decorated(generator, rows):
    """The text of a report, and the numbers of the lines in it that are neither header nor row."""
    lines = [(line, False) for line in as_lines(rows)]
    for extra in generator.sample(["# checked\n", "g,x,h,y\n", "\n", "see,note\n"], generator.randrange(4)):
        lines.insert(generator.randrange(2, len(lines)), (extra, extra != "\n"))
    if generator.random() < 0.5:
        x, y = sum(float(row[1]) for row in complete(rows)), sum(float(row[3]) for row in rows)
        lines.insert(generator.choice([0, len(lines)]), (f"Grand total,{x:.3f},,{y:.3f}\n", True))
    top = [("Results\n", True), ("\n", False)] if generator.random() < 0.5 else []
    units = [(",(cm),,(kg)\n", True)] if generator.random() < 0.5 else []
    foot = [("\n", False), ("Printed on Monday\n", True)] if generator.random() < 0.5 else []
    text, skipped = "", []
    for line, is_skipped in [*top, ("g,x,h,y\n", False), *units, *lines, *foot]:
        if is_skipped:
            skipped.append(text.count("\n") + 1)
        text += line
    return text, skipped


@pytest.mark.parametrize("seed", range(24))
def test_every_line_is_the_header_a_row_or_skipped(seed, run, write):
    generator = random.Random(seed)
    rows = random_rows(generator)
    text, skipped = decorated(generator, rows)
    fit = run(f"regress {write(text)} -x x -y y --save model.json --json").json
    used = complete(rows)
    assert fit["rows"] == {"used": len(used), "dropped": len(rows) - len(used)}
    assert [entry["line"] for entry in fit["input"]["skipped"]] == skipped
    assert fit["input"]["skipped_count"] == len(skipped)
    line, *_ = exact_least_squares([[1, float(row[1])] for row in used], [float(row[3]) for row in used])
    assert [fit["intercept"], fit["weights"]["x"]] == pytest.approx([float(weight) for weight in line], rel=1e-9)

    predicted = run("predict model.json in.csv --json").json
    assert predicted["input"]["skipped_count"] == len(skipped)
    assert [entry["prediction"] for entry in predicted["predictions"]] == [
        pytest.approx(float(line[0] + line[1] * float(row[1]))) if row in used else None for row in rows
    ]


def outcome(done):
    """An error's place depends on the order; its cause must not."""
    if done.status == 1:
        return re.search(r"column .*?\. ", done.err)[0]
    return {"intercept": done.json["intercept"], **done.json["weights"], **done.json["rows"]}


@pytest.mark.parametrize("seed", range(24))
def test_order_files_and_pipes_change_nothing(seed, run, write):
    generator = random.Random(seed)
    rows = random_rows(generator)
    separator = generator.choice(",;\t")
    if separator == ";":  # a single number shows which mark is decimal
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
        rows[-1][1] = "0,5"
    if generator.random() < 0.25:
        rows[generator.randrange(len(rows))][3] = "<0.1"
    wanted = outcome(run(f"{FIT} {write(as_text(rows, separator))}"))
    assert isinstance(wanted, str) == any(row[3] == "<0.1" for row in rows)
    if isinstance(wanted, dict):
        wanted = pytest.approx(wanted, rel=1e-8)
    assert outcome(run(f"{FIT} -", as_text(rows, separator))) == wanted
    generator.shuffle(rows)
    assert outcome(run(f"{FIT} {write(as_text(rows, separator))}")) == wanted
    cut = generator.randrange(1, len(rows))
    files = [write(as_text(part, separator), name) for part, name in [(rows[:cut], "a.csv"), (rows[cut:], "b.csv")]]
    assert outcome(run(f"{FIT} {' '.join(files)}")) == wanted


@pytest.mark.parametrize("seed", range(24))
def test_kept_cells_come_back_as_typed(seed, run, write):
    generator = random.Random(seed)
    rows = random_rows(generator)
    write("x,y\n1,1\n2,3\n3,2\n")
    assert run("regress in.csv --save model.json").status == 0
    write(as_text(rows, generator.choice(",\t")))
    done = run("predict model.json in.csv --keep all")
    assert [row[1:-1] for row in csv.reader(io.StringIO(done.out))] == [HEADER, *rows]
