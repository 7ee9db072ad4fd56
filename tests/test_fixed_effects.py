"""--absorb against least squares on dummy columns, which is solved here by the SVD."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from normfit import fit_regression, limits, load_model
from normfit.errors import InputError, UsageError
from normfit.fit import demeaning
from normfit.fit.folds import Folds
from normfit.regression import fixed_effects, schur

FEATURES = ["x", "z"]


def panel(layout, seed=0, rows=240):
    """The rows, and the names of their effects."""
    random = np.random.default_rng(seed)
    a = random.integers(40, size=rows)
    b, c = random.integers(9, size=rows), random.integers(5, size=rows)
    effects = {
        "one": {"a": a},
        "mixed": {"b": b, "a": a},
        "chain": {"a": a, "b": (a + b // 7) // 2},
        "islands": {"a": a, "b": a // 10 * 3 + b % 3},
        "nested": {"a": a, "b": a // 4},
        "three": {"a": a, "b": b, "c": c},
        "nested in the second": {"a": a, "b": b, "c": b // 3},
        "age, period and cohort": {"a": a, "b": b, "c": b - a % 6 + 10},
        "four": {"a": a, "b": b * 2 + c % 2, "c": b * 2 + a % 2, "d": c},
    }[layout]
    shift = sum(random.normal(size=codes.max() + 1)[codes] for codes in effects.values())
    x, z = 50 + shift + random.normal(size=rows), random.normal(size=rows)
    y = 2 * x - z + 3 * shift + random.normal(size=rows) * (1 + np.abs(z))
    return pd.DataFrame({**effects, "w": random.uniform(0.2, 5, rows), "x": x, "z": z, "y": y}), list(effects)


LAYOUTS = [
    "one",
    "mixed",
    "chain",
    "islands",
    "nested",
    "three",
    "nested in the second",
    "age, period and cohort",
    "four",
]


def dummies(frame, names):
    return pd.get_dummies(frame[names].astype(str)).to_numpy(float)


@dataclass
class Reference:
    design: np.ndarray
    inverse: np.ndarray  # the pseudo-inverse of the design
    weights: np.ndarray
    residuals: np.ndarray
    rank: int

    @classmethod
    def of(cls, columns, frame, effects, precisions=1.0):
        roots = np.sqrt(np.ones(len(frame)) * precisions)
        design = np.column_stack([columns, dummies(frame, effects)]) * roots[:, None]
        inverse, target = np.linalg.pinv(design, 1e-11), frame.y.to_numpy() * roots
        weights = inverse @ target
        return cls(design, inverse, weights, target - design @ weights, np.linalg.matrix_rank(design))


def fit(frame, effects, **options):
    return fit_regression(frame, **{"target": "y", "features": FEATURES, "absorb": effects} | options)


def errors_of(result):
    return [row["std_error"] for row in result.inference]


def codes_of(warnings):
    return [warning["code"] if isinstance(warning, dict) else warning.code for warning in warnings]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_absorbing_equals_dummies(layout, weights):
    frame, effects = panel(layout, seed=len(layout))
    precisions = frame.w.to_numpy() if weights else np.ones(len(frame))
    expected = Reference.of(frame[FEATURES], frame, effects, precisions)
    rows, rss = len(frame), expected.residuals @ expected.residuals
    variance = rss / (rows - expected.rank)
    total = precisions @ (frame.y - np.average(frame.y, weights=precisions)) ** 2
    within = np.square(Reference.of(np.zeros((rows, 0)), frame, effects, precisions).residuals).sum()
    deviance = rows * (np.log(2 * np.pi * rss / rows) + 1) - np.log(precisions).sum()

    result = fit(frame, effects, weights=weights)
    assert result.intercept is None
    assert not result.warnings
    assert result.absorbed == {name: frame[name].nunique() for name in effects}
    assert list(result.weights.values()) == pytest.approx(expected.weights[:2], rel=1e-11)
    assert result.residual_df == rows - expected.rank
    assert errors_of(result) == pytest.approx(
        np.sqrt(variance * np.square(expected.inverse[:2]).sum(axis=1)), rel=1e-10
    )
    assert result.r_squared == pytest.approx(1 - rss / total, rel=1e-11)
    assert result.within_r_squared == pytest.approx(1 - rss / within, rel=1e-11)
    assert result.adjusted_r_squared == pytest.approx(1 - variance * (rows - 1) / total, rel=1e-11)
    assert result.aic == pytest.approx(deviance + 2 * (expected.rank + 1), rel=1e-11)
    residuals = (frame.y - result.predict(frame).prediction) * np.sqrt(precisions)
    assert residuals.to_numpy() == pytest.approx(expected.residuals, abs=1e-9)

    leverages = np.einsum("ij,ji->i", expected.design, expected.inverse)
    left_out = expected.residuals / np.where(leverages < 1 - 1e-9, 1 - leverages, np.inf)
    robust = fit(frame, effects, weights=weights, robust=True)
    assert errors_of(robust) == pytest.approx(np.linalg.norm(expected.inverse[:2] * left_out, axis=1), rel=1e-9)


def test_blocks_and_threads_do_not_change_the_fit(many_blocks, monkeypatch):
    monkeypatch.setattr(demeaning, "_MIN_WAITING_PAIRS", 30)
    frame, effects = panel("three")
    frame.to_csv("in.csv", index=False)
    one, two = (fit("in.csv", effects, cluster="b", threads=threads) for threads in (1, 2))
    assert one.inference == two.inference
    assert list(one.weights.values()) == pytest.approx(
        Reference.of(frame[FEATURES], frame, effects).weights[:2], rel=1e-11
    )


@pytest.mark.parametrize("has_room", [True, False])
def test_a_long_chain_of_levels_is_solved_with_or_without_a_factor(has_room, monkeypatch):
    """The noise is orthogonal to the effects, since it cancels in each pair of rows; so the weight is known."""
    factorised = []
    factorise = schur.SchurComplement._factorised
    monkeypatch.setattr(schur.SchurComplement, "_factorised", lambda self: factorised.append(1) or factorise(self))
    monkeypatch.setattr(schur, "_MEMORY_SHARE", 0.25 if has_room else 0)
    random, links = np.random.default_rng(1), np.repeat(np.arange(2_000), 2)
    a, b = links // 2, (links + 1) // 2
    x, noise = (np.outer(random.normal(size=2_000), [1, -1]).ravel() for _ in range(2))
    shift = 100 * (random.normal(size=1_000)[a] + random.normal(size=1_001)[b])
    frame = pd.DataFrame({"a": a, "b": b, "x": x + shift, "z": shift, "y": noise + x - 3 * shift})
    result = fit(frame, ["a", "b"])
    assert result.weights == {"x": pytest.approx(1 + x @ noise / (x @ x), rel=1e-11), "z": None}
    assert result.residual_df == 4_000 - 2_000 - 1
    assert bool(factorised) == has_room


def test_effects_that_do_not_converge_say_so(monkeypatch):
    monkeypatch.setattr(schur, "_MEMORY_SHARE", 0)
    monkeypatch.setattr(schur, "_MAX_STEPS", 2)
    assert not fit(*panel("chain")).converged


def test_a_rank_that_is_only_a_bound_says_so(monkeypatch):
    monkeypatch.setattr(fixed_effects, "_PROBE_COUNTS", (1,))
    assert codes_of(fit(*panel("four")).warnings) == ["rank_bound"]


@pytest.mark.parametrize(("cluster", "uncounted"), [("a", "a"), ("region", "a"), ("b", "b"), ("other", None)])
def test_an_effect_nested_in_the_cluster_is_not_counted(cluster, uncounted):
    frame, effects = panel("mixed")
    frame = frame.assign(region=frame.a // 5, other=np.arange(len(frame)) % 7)
    expected = Reference.of(frame[FEATURES], frame, effects)
    scores = (expected.inverse[:2] * expected.residuals) @ dummies(frame, [cluster])
    rows, groups = len(frame), frame[cluster].nunique()
    rank = expected.rank - (frame[uncounted].nunique() - 1 if uncounted else 0)
    factor = groups / (groups - 1) * (rows - 1) / (rows - rank)
    assert errors_of(fit(frame, effects, cluster=cluster)) == pytest.approx(np.sqrt(factor * (scores**2).sum(axis=1)))


def test_robust_errors_are_refused_where_leverages_cost_too_much(monkeypatch):
    monkeypatch.setattr(limits, "ROBUST_EFFECT_LEVELS", 5)
    with pytest.raises(UsageError, match="leverage"):
        fit(*panel("mixed"), robust=True)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_ridge_spares_the_effects(standardize):
    frame, effects = panel("mixed")
    columns = np.column_stack([frame.x, frame.x**2, frame.z, frame.z**2])
    design = np.column_stack([columns, dummies(frame, effects)])
    penalty = np.sqrt(7) * np.eye(4, design.shape[1]) * (columns.std(axis=0)[:, None] if standardize else 1)
    expected = np.linalg.lstsq(np.vstack([design, penalty]), np.append(frame.y, np.zeros(4)), rcond=1e-12)[0]
    result = fit(frame, effects, ridge=7, degree=2, standardize=standardize)
    assert list(result.weights.values()) == pytest.approx(expected[:4], rel=1e-8)
    if standardize:
        assert [row["weight_per_sd"] for row in result.inference] == pytest.approx(expected[:4] * columns.std(axis=0))


def test_categories_powers_and_slopes_by_level():
    frame, _ = panel("mixed")
    frame["kind"] = np.random.default_rng(5).choice(list("abcdefghijklmnopqrst"), len(frame))
    options = {"features": ["x", "x^2", "kind", "z", "z:b", "x:a"], "target": "log(y)"}
    absorbed = fit(frame.assign(unit=frame.a), ["unit", "b"], categorical="b", **options)
    options["features"] = ["unit", "b", "a", *options["features"]]
    listed = fit_regression(frame.assign(unit=frame.a), categorical=["unit", "b"], **options)
    assert absorbed.weights == pytest.approx({name: listed.weights[name] for name in absorbed.weights}, rel=1e-8)


@pytest.mark.parametrize("layout", ["one", "chain", "three"])
def test_a_column_that_the_effects_determine_is_singular(layout):
    frame, effects = panel(layout)
    frame["size"] = sum(np.sqrt(frame[name] + 2) for name in effects)
    frame["shifted"] = frame["size"] + 2 * frame.z
    result = fit(frame, effects, features=["size", "x", "z", "shifted"])
    assert result.weights == pytest.approx({"size": None, "shifted": None, **fit(frame, effects).weights})
    (warning,) = result.warnings
    assert "size is determined by the effects of" in warning.message
    assert "shifted = 2 * z + the effects of" in warning.message

    result.save("model.json")
    new = frame.head(3).assign(size=frame["size"].head(3) + np.array([0, 1, 0]))
    assert load_model("model.json").predict(new).prediction.isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("rows", "codes"),
    [
        ("a,1,5\na,2,5\nb,3,7\nb,5,7\nb,6,7", ["perfect_fit"]),
        ("a,1,2\na,2,4\nb,3,7\nb,5,11\nb,6,13", ["perfect_fit"]),
        ("a,1,2\na,2,5\nb,3,7", ["perfect_fit"]),
        ("a,1,2\nb,2,5\nc,3,7", ["singular_matrix", "perfect_fit"]),
        ("a,1,2\na,1,5\nb,3,7\nb,3,9", ["singular_matrix"]),
    ],
)
@pytest.mark.parametrize("more", ["", "--robust", "--cluster g"])
def test_fits_with_nothing_left(run, write, rows, codes, more):
    line = f"regress {write('g,x,y' + chr(10) + rows)} --absorb g {more}"
    assert codes_of(run(f"{line} --json").json["warnings"]) == codes
    assert run(f"{line} --save model.json").status == 0
    assert run("predict model.json in.csv").status == 0


@pytest.mark.parametrize("layout", ["one", "chain", "age, period and cohort"])
def test_cross_validation_equals_refits_with_dummies(layout):
    frame, effects = panel(layout, rows=130)
    design, folds = np.column_stack([frame[FEATURES], dummies(frame, effects)]), Folds(4, 3, "rmse").of_rows(0, 130)
    errors = []
    for fold in range(4):
        held_out, inverse = design[folds == fold], np.linalg.pinv(design[folds != fold], 1e-11)
        is_estimable = np.abs(held_out @ inverse @ design[folds != fold] - held_out).max(axis=1) < 1e-7
        errors += list((frame.y[folds == fold] - held_out @ inverse @ frame.y[folds != fold])[is_estimable])
    result = fit(frame, effects, cv=4, seed=3, ridge=[0, 1e4])
    assert result.ridge == 0
    assert result.cross_validation["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert f"left {130 - len(errors)} rows unscored" in result.warnings[0].message


def test_predictions_need_levels_that_were_seen_and_linked(run, write):
    frame, effects = panel("islands")
    fit(frame, effects).save("model.json")
    write("a,b,x,z\n0,1,50,0\n0,4,50,0\n77,1,50,0\n,1,50,0\n0.0,1,51,0\n")
    found = load_model("model.json").predict("in.csv")
    assert found.prediction.isna().tolist() == [False, True, True, True, False]
    assert codes_of(found.attrs["warnings"]) == ["rows_dropped", "unseen_category", "not_estimable"]
    assert run("predict model.json in.csv --interval").status == 2
    assert "The model needs b" in run(f"predict model.json {write('a,x,z' + chr(10) + '1,2,3')}").err


@pytest.mark.parametrize(
    "damage",
    [
        lambda effects: effects["a"]["values"].pop(),
        lambda effects: effects["a"]["relations"].clear(),
        lambda effects: effects.pop("b"),
        lambda effects: effects.clear(),
        lambda effects: effects.update(x=effects["a"]),
    ],
)
def test_damaged_effects_are_noticed(damage):
    fit(*panel("mixed")).save("model.json")
    document = json.loads(Path("model.json").read_text())
    damage(document["regression"]["effects"])
    Path("model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged model"):
        load_model("model.json")


@pytest.mark.parametrize("odd", [" 2", "2.0", "+2", "NA", "", "#N/A"])
def test_one_odd_spelling_among_plain_levels(write, odd):
    result = fit(write(f"g,x,y\n1,1,1\n1,2,3\n2,3,2\n2,4,5\n{odd},5,4\n"), ["g"], features="x")
    assert result.absorbed == {"g": 2}
    assert result.rows["used"] == (5 if "2" in odd else 4)


def test_a_plot_of_one_feature(run):
    panel("one")[0].to_csv("in.csv", index=False)
    assert run("regress in.csv -x x --absorb a --plot fit.svg").status == 0
    assert Path("fit.svg").stat().st_size


def test_a_category_too_wide_for_dummies_suggests_absorbing(run, monkeypatch):
    monkeypatch.setattr(limits, "UNNAMED_LEVELS", 20)
    monkeypatch.setattr(limits, "NORMAL_EQUATION_COLUMNS", 30)
    panel("one")[0].to_csv("in.csv", index=False)
    assert "--absorb" in run("regress in.csv --categorical a").err


def test_the_report_suggests_absorbing_a_category_of_many_levels(run, monkeypatch):
    monkeypatch.setattr("normfit.report.regression._LEVELS_TO_ABSORB", 20)
    panel("mixed")[0].to_csv("in.csv", index=False)
    assert "--absorb a" in run("regress in.csv --categorical a").out
    assert "--absorb" not in run("regress in.csv --absorb a --categorical b").out


@pytest.mark.parametrize("seed", range(12))
def test_the_rank_of_sparsely_filled_effects(seed):
    """With about as many levels as rows, most relations among the effects show in no graph."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.integers(random.integers(15, 45), size=100) for name in "abcd"})
    frame[["x", "z", "y"]] = random.normal(size=(100, 3))
    result = fit(frame, list("abcd"))
    assert result.converged
    assert result.residual_df == 100 - Reference.of(frame[FEATURES], frame, list("abcd")).rank
    assert not result.predict(frame).prediction.isna().any()
