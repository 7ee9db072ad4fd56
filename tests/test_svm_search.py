import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from normfit import fit_svm
from normfit.fit.folds import Split
from normfit.fit.svm_folds import Validator
from normfit.fit.svm_search import Scales, search
from normfit.numerics.matrix import Matrix
from normfit.options import SvmOptions
from normfit.svm.multiclass import Hyperparameters, TrainingSet
from normfit.svm.solution import SolverSettings

RBF = Hyperparameters(C=1.0, gamma=0.5, tolerance=1e-8, kernel="rbf")


def rings(count, classes=2):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 4))
    radii = np.linalg.norm(rows, axis=1) + 0.2 * random.normal(size=count)
    return rows, np.digitize(radii, np.quantile(radii, np.arange(1, classes) / classes))


def searched(merit, **options):
    candidates, merits = search(
        RBF,
        SvmOptions(kernel="rbf", **options),
        lambda: Scales(gamma=1.0, row_square=1.0),
        lambda batch: [merit(math.log10(one.C), math.log10(one.gamma)) for one in batch],
        float,
    )
    assert len({(one.C, one.gamma) for one in candidates}) == len(candidates)
    best = candidates[np.argmax(merits)]
    return best.C, best.gamma, len(candidates)


@pytest.mark.parametrize(("C", "gamma"), [(3e3, 1e-3), (1e-2, 300.0), (10.0, 1.0)])
def test_auto_widens_to_a_peak_outside_its_first_grid(C, gamma):
    def merit(log_C, log_gamma):
        return -((log_C - math.log10(C)) ** 2) - (log_gamma - math.log10(gamma)) ** 2

    *best, tried = searched(merit, C="auto", gamma="auto")
    assert best == [C, gamma]
    assert tried < 35


def test_auto_ends_on_a_score_that_always_rises_or_never_does():
    assert searched(lambda log_C, _: log_C, C="auto", gamma=2)[:2] == (1e5, 2)
    assert searched(lambda *_: 0.0, C="auto", gamma="auto")[2] < 20


def test_ties_go_to_the_simpler_model_and_a_list_keeps_its_order():
    rows = np.repeat([[-1.0], [1.0]], 10, axis=0)
    fit = fit_svm((rows, rows[:, 0]), kernel="rbf", C=[100, 10], gamma=[2, 1], cv=2)
    tried = [(one["C"], one["gamma"], one["score"]) for one in fit.cross_validation["candidates"]]
    assert tried == [(100, 2, 1), (10, 2, 1), (100, 1, 1), (10, 1, 1)]
    assert (fit.C, fit.kernel["gamma"]) == (10, 1)


def test_auto_follows_the_units_of_the_columns():
    rows, labels = rings(60)
    plain, scaled = (fit_svm((rows * unit, labels), kernel="rbf", C="auto", gamma="auto") for unit in (1, 1000))
    assert plain.cross_validation["folds"] == 5
    assert scaled.C == plain.C
    assert scaled.kernel["gamma"] == pytest.approx(plain.kernel["gamma"] / 1e6)
    labels = (rows[:, 0] + 0.3 * rows[:, 1] ** 2 > 0.3).astype(int)
    plain, scaled = (fit_svm((rows * unit, labels), C="auto") for unit in (1, 1000))
    assert pytest.approx(plain.C / 1e6) == scaled.C


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_held_kernel_matrix_gives_libsvms_scores(kernel):
    rows, labels = rings(240, classes=3)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(rows))
    recipes = [Hyperparameters(C, 0.5, 1e-8, kernel, degree=2, coef0=1.0) for C in (0.1, 10, 1)]
    training = TrainingSet.prepare(Matrix.of(rows.copy()), labels, 3, recipes[0], weights)
    gram, machines = training.gram(recipes[0]), None
    for recipe in recipes:
        classifier, machines = training.fit(recipe, SolverSettings(warm_start=False), machines, gram)
        peer = SVC(C=recipe.C, kernel=kernel, gamma=0.5, degree=2, coef0=1, tol=1e-9, decision_function_shape="ovo")
        expected = -peer.fit(rows, labels, weights).decision_function(rows)
        assert all(machine.solution.certificate.converged for machine in machines)
        assert classifier.scores(Matrix.of(rows)) == pytest.approx(expected, abs=2e-3)


def test_folds_learn_from_their_training_rows_alone():
    rows, labels = rings(500)
    splits = [Split(np.arange(end), np.arange(end, end + 80)) for end in (320, 400)]
    recipes = [Hyperparameters(C, 0.5, 1e-8, "rbf", standardize=True) for C in (10, 1)]
    arguments = Matrix.of(rows), labels, 2
    used = Validator(*arguments, splits[::-1], SolverSettings(), None)
    used.score(("a", "b"), recipes[:1])
    validator = replace(used, splits=splits)  # must not start from the alphas of other rows
    for recipe, outcome in zip(recipes, validator.score(("a", "b"), recipes), strict=True):
        accuracies = []
        for ((split, scores),) in replace(validator).fit_folds([recipe], lambda fit: (fit.split, fit.scores)):
            peer = make_pipeline(StandardScaler(), SVC(C=recipe.C, gamma=0.5, tol=1e-9))
            peer.fit(rows[split.training], labels[split.training])
            assert scores[:, 0] == pytest.approx(peer.decision_function(rows[split.held_out]), abs=1e-3)
            accuracies.append(peer.score(rows[split.held_out], labels[split.held_out]))
        assert [fold["accuracy"] for fold in outcome.fold_metrics] == pytest.approx(accuracies)
        assert outcome.metrics["accuracy"] == pytest.approx(np.mean(accuracies))


def test_the_report_says_when_the_best_is_at_an_edge():
    rows, labels = rings(80)
    report = str(fit_svm((rows, labels), kernel="rbf", C=[1, 3], gamma=[1e-4, 0.3, 1e3], cv=4))
    assert "The best C is the" in report
    assert "The best gamma" not in report
