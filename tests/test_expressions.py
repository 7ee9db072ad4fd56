"""Expressions in terms, the target, --offset, --where and --hypothesis."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from normfit import fit_regression
from normfit.design.expressions import parse
from normfit.design.hypotheses import parse_hypothesis
from normfit.errors import NormfitError


@pytest.fixture
def frame():
    random = np.random.default_rng(5)
    rows = pd.DataFrame(random.uniform(1, 9, (90, 4)).round(3), columns=["a", "b", "c", "y"])
    rows.insert(0, "g", random.choice(["north", "south", "west"], 90))
    rows.insert(0, "n", random.integers(0, 4, 90))
    rows.insert(0, "day", pd.date_range("2024-01-01", periods=90).strftime("%Y-%m-%d"))
    rows.to_csv("in.csv", index=False)
    return rows


def weights(result):
    return [row["weight"] for row in result["inference"]]


def least_squares(columns, target):
    design = np.column_stack([np.ones(len(target)), *columns]).astype(float)
    solution = np.linalg.lstsq(design, target, rcond=None)[0]
    return solution, design @ solution


def predictions(run, arguments):
    done = run(f"predict {arguments} --json").json
    return [row["prediction"] for row in done["predictions"]], done


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("a - (b - c)", "a-(b-c)"),
        ("-a ** 2.0", "-a^2"),
        ("(-a)^-b^c", "(-a)^(-b^c)"),
        ("a = 1 | !b <> 2 & c<=.5", "a == 1 or not b != 2 and c <= 0.5"),
        ("`or` NOT IN ('it''s', \"b\")", 'not `or` in ("it\'s", "b")'),
        ("LOG(sepal length/`a``b`)", "log(`sepal length`/`a``b`)"),
    ],
)
def test_canonical_text_parses_to_the_same_tree(typed, canonical):
    assert str(parse(typed, "")) == canonical
    assert parse(canonical, "") == parse(typed, "")


def test_terms_and_target_fit_and_predict_on_their_own_scale(run, frame, any_blocks):
    terms = """sqrt(a),(a/b)^2,(g in ("north", "west")):c,(day >= "2024-02-01"),exp(-abs(c-5))"""
    fit = run(f"regress in.csv -y 'log10(y+n)' -x '{terms}' --save m.json --plot p.png --json").json
    columns = [frame.a**0.5, (frame.a / frame.b) ** 2, (frame.g != "south") * frame.c, frame.day >= "2024-02-01"]
    target = np.log10(frame.y + frame.n)
    expected, fitted = least_squares([*columns, np.exp(-abs(frame.c - 5))], target)
    assert weights(fit) == pytest.approx(expected)
    assert list(fit["weights"])[:2] == ["sqrt(a)", "(a/b)^2"]
    predicted, done = predictions(run, "m.json in.csv")
    assert predicted == pytest.approx(fitted)
    assert done["metrics"]["rmse"] == pytest.approx(np.sqrt(np.mean((target - fitted) ** 2)))
    assert [warning["code"] for warning in done["warnings"]] == ["transformed_target"]
    frame.drop(columns="y").to_csv("new.csv", index=False)
    assert predictions(run, "m.json new.csv")[0] == pytest.approx(fitted)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("-x a*b*c", "a b c a:b a:c b:c a:b:c"),
        ("-x 'a*a:b'", "a a:b"),
        ("-x 'log(a),.' --ignore g,day", "log(a) n b c"),
        ("-x '.,a*b' --ignore g,day --offset c", "n a b a:b"),
        ("-y y/c --ignore g,day", "n a b"),
        ("-x '(a),log(`b`),`6`^2'", "a log(b) c^2"),
        ("-x 'sqrt(a),(n>1)' --degree 2", "sqrt(a) sqrt(a)^2 (n > 1)"),
    ],
)
def test_expansion(options, names, run, frame):
    assert " ".join(run(f"regress in.csv {options} --json").json["weights"]) == names


def test_unusual_names_keep_their_meaning(frame):
    frame = frame.rename(columns={"a": "size (m2, net", "b": "p*q", "c": "n-1", "g": "t:u"})
    fit = fit_regression(frame, features="size (m2, net,log(p*q):n-1,sqrt(n-1),t:u")
    assert list(fit.weights) == ["size (m2, net", "log(p*q):n-1", "sqrt(`n-1`)", "t:u=south", "t:u=west"]


@pytest.mark.parametrize("options", ["", "--method gradient", "--robust", "--cv 3"])
def test_an_offset_has_weight_one(options, run, frame, any_blocks):
    fit = run(f"regress in.csv -y 'log(y)' -x a,b --offset 'log(c)+a/2' --save m.json {options} --json").json
    offset = np.log(frame.c) + frame.a / 2
    expected, fitted = least_squares([frame.a, frame.b], np.log(frame.y) - offset)
    assert weights(fit) == pytest.approx(expected)
    assert predictions(run, "m.json in.csv")[0] == pytest.approx(np.exp(fitted + offset))


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ('g != "NORTH" and 2 < a <= 8', 'g != "north" and 2 < a <= 8'),
        ('day - "2024-01-01" > 59 or n = 1', 'day > "2024-02-29" or n == 1'),
        ('day >= "2024-03-01"', 'day >= "2024-03-01"'),
        ("n > 0 and log(n) < 1", "n in (1, 2)"),
        ("not n in (0, 3)", "n in (1, 2)"),
    ],
)
@pytest.mark.parametrize("command", ["regress -x a*g,b,b^2 --cv 2 --cluster n", "svm -y n -x a,g --C 1 --positive 1"])
def test_where_equals_a_filtered_file(command, condition, query, run, frame, any_blocks):
    kept = frame.query(query)
    kept.to_csv("kept.csv", index=False)
    ours, theirs = run(f"{command} in.csv --where '{condition}' --json").json, run(f"{command} kept.csv --json").json
    assert ours["rows"] == {"used": len(kept), "dropped": 0, "filtered": 90 - len(kept)}
    assert ours["weights"] == pytest.approx(theirs["weights"], rel=1e-6, abs=1e-8)
    assert ours.get("baselines") == theirs.get("baselines")
    assert ours.get("classes") == theirs.get("classes")
    if ours["cross_validation"]:
        assert ours["cross_validation"]["rmse"] == pytest.approx(theirs["cross_validation"]["rmse"])


def test_three_valued_logic_and_rows_that_are_left_out(run, write):
    write("p,q,w,x,y\n1,,1,1,1\n,1,1,2,3\n1,1,1,3,2\n0,,1,4,5\n,,1,4,5\n0,0,-1,0,\n0,0,1,0,1\n1,0,1,,1\n")
    command = "regress in.csv -x 'log(x)' --weights w --json --where"
    assert run(f"{command} 'p == 1 or q == 1'").json["rows"] == {"used": 3, "dropped": 3, "filtered": 2}
    assert run(f"{command} 'p == 1 and q == 1'").json["rows"] == {"used": 1, "dropped": 3, "filtered": 4}


def test_a_blank_level_of_an_svm_cannot_be_judged(run, write):
    write("g,x,y\nu,1,a\nu,2,b\nv,3,b\n,4,a\nNA,4,a\nw,5,a\n")
    assert run("""svm in.csv --where 'g != "w"' --json""").json["rows"] == {"used": 3, "dropped": 2, "filtered": 1}


@pytest.mark.parametrize(("last", "used"), [("ok", 100), ("maybe", 200)])
def test_case_matters_only_among_short_codes(last, used, run, write, any_blocks):
    write("g,x,y\n" + "".join(f"{'no' if at % 2 else 'NO'},{at},{at % 7}\n" for at in range(200)) + f"{last},1,1\n")
    assert run("""regress in.csv -x x --where 'g == "no"' --json""").json["rows"]["used"] == used


def test_a_condition_can_be_the_class(run, frame):
    ours = run("svm in.csv -y 'y > 5' -x '(a/b),c' --save m.json --json").json
    frame.assign(y=(frame.y > 5).astype(int), r=frame.a / frame.b).to_csv("made.csv", index=False)
    theirs = run("svm made.csv -y y -x r,c --save made.json --json").json
    assert list(ours["weights"].values()) == pytest.approx(list(theirs["weights"].values()), abs=1e-6)
    assert predictions(run, "m.json in.csv")[1]["metrics"] == predictions(run, "made.json made.csv")[1]["metrics"]


def test_libsvm_text(run, write):
    write("3 1:2 2:1\n8 1:4 2:2\n13 1:6 2:3\n9 1:1\n", "in.svm")
    fit = run("regress in.svm -x x2 --offset x1 --where 'x1 > 1' --json").json
    assert weights(fit) == pytest.approx([-2, 3])
    assert "is its label" in run("regress in.svm -y 'sqrt(x1)'").err
    assert run("regress in.svm -y 'sqrt(y)' -x x1 --json").json["target"] == "sqrt(y)"
    assert "Name each feature" in " ".join(run("regress in.svm --offset x1").err.split())


def test_without_a_header(run, write):
    write("1,3\n2,8\n3,15\n")
    for target in ("sqrt(x2+1)", "sqrt(y+1)"):
        assert weights(run(f"regress in.csv -y '{target}' --save m.json --json").json) == pytest.approx([1, 1])
        assert predictions(run, f"m.json {write('4', 'new.csv')}")[0] == pytest.approx([5])


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--where 'open(\"f\")'", 2, "--where: unknown function 'open' at character 1"),
        ("--where 'a > '", 2, "at the end"),
        ("--where 'g == \"x'", 2, "never closed at character 6"),
        (f"--where '{'(' * 31}a{')' * 31} > 1'", 2, "limit of 30"),
        (f"--where '{'a+' * 5000}a > 1'", 2, "limit is 10,000"),
        ("--where 'g == north'", 1, 'in quotes: "north"'),
        ("--where 'g == \"nrth\"'", 1, "g is never 'nrth'. Its levels are north, south, west"),
        ("--where 'a > 99'", 1, "leaves out every row"),
        ("--where 'day > 2024-01-05'", 1, "compares dates with numbers"),
        ("--where 'day > \"01/02/2024\"'", 1, "Write a date as"),
        ("--where 'g > \"a\"'", 1, "no order"),
        ("--where 'a and b > 1'", 1, "a is not a condition"),
        ("--where '1/(n-n) > 1'", 1, "line 2: 1/(n-n) divides by 0"),
        ("-x 'sqrt(-a)'", 1, "line 2: sqrt(-a) needs a number of 0 or more"),
        ("-x 'exp(a*1000)'", 1, "too large"),
        ("-x '(a*1e150)'", 1, "too large to be squared"),
        ("-x 'sqrt(g)'", 1, "holds text"),
        ("-x a+b", 1, "inside brackets"),
        ("-x 'sqrt(a)+b'", 2, "inside brackets"),
        ("-x 'sqrt(a,b'", 2, "expected ')'"),
        ("-x 'a*'", 2, "needs a term"),
        ("-y 'sqrt(y)' -x y", 1, "is the target"),
        ("-y y --offset 'log(y)'", 1, "is the target"),
    ],
)
def test_errors(options, status, words, run, frame):
    done = run(f"regress in.csv {options}")
    assert done.status == status
    assert words in " ".join(done.err.split())


def test_the_longest_and_deepest_expressions_work(frame):
    fit = fit_regression(frame, features=[f"({'a+' * 4000}a)", f"{'abs(1+2*' * 30}b{')' * 30}"])
    assert pickle.loads(pickle.dumps(fit.model.encoding)).derived == fit.model.encoding.derived


@pytest.mark.parametrize("text", ["sqrt(", "sqrt(q)", "sqrt(`sqrt(a)`)", "sqrt(b)"])
def test_a_damaged_expression(text, run, frame):
    run("regress in.csv -x 'sqrt(a)' --save m.json")
    model = json.loads(Path("m.json").read_text())
    model["encoding"]["derived"] = [text]
    Path("m.json").write_text(json.dumps(model))
    assert "damaged model" in run("predict m.json in.csv").err


NAMES = ["(intercept)", "x", "x^2", "log(x)", "a:b", "g=1", "g=1.5"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("x^2", [[0, 0, 1, 0, 0, 0, 0, 0]]),
        ("(intercept) + 1 = 2*(`x` - log( x ))/4", [[1, -0.5, 0, 0.5, 0, 0, 0, -1]]),
        ("g=1=g=1.5=3", [[0, 0, 0, 0, 0, 1, -1, 0], [0, 0, 0, 0, 0, 0, 1, 3]]),
        ("a:b = 2^3, -x", [[0, 0, 0, 0, 1, 0, 0, 8], [0, -1, 0, 0, 0, 0, 0, 0]]),
    ],
)
def test_hypotheses(text, rows):
    assert np.column_stack(parse_hypothesis(text, NAMES)).tolist() == rows


@pytest.mark.parametrize(
    ("text", "words"),
    [("x*a:b", "not linear"), ("1/x", "not linear"), ("z", "no weight 'z'"), ("x=x", "nothing"), ("x>0", "equations")],
)
def test_unsound_hypotheses(text, words):
    with pytest.raises(NormfitError, match=words):
        parse_hypothesis(text, NAMES)
