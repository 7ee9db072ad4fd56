"""The jobs of the benchmark: an input, normfit's arguments, and the peers that do the same work."""

from dataclasses import dataclass, field

import datasets
import lasso_data
import logistic_data
import panels


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    make: object
    shape: tuple
    arguments: str
    peers: dict  # from a title to the arguments of peers/fit.py, to a program, or to more options for normfit
    kind: str | None = None  # how answers are scored
    penalty: float = 1.0
    options: dict = field(default_factory=dict)


R, LIBLINEAR = "lm.R", "liblinear-train"
LEAST_SQUARES = {"scikit-learn": "linear_regression", "R fread + lm": R}
HINGE = {"LinearSVC": "linear_svc 1", "ReHLine": "rehline 1"}
SPARSE_HINGE = {"LinearSVC": "linear_svc 1", "LIBLINEAR": LIBLINEAR}
GRADIENT = {"--method gradient": "--method gradient"}
LOGISTIC = {"glum": "logistic.py glum", "scikit-learn": "logistic.py scikit_learn", "statsmodels": "logistic.py logit"}
PANEL, ABSORB = (160_000, 8_000, 10), "regress -y y -x f0,f1,f2 --cluster firm --absorb"
GRID = "0.01,0.1,1,10,100"
regression, classes = datasets.regression, datasets.two_classes

# fmt: off
JOBS = [
    Job("small-regress", "regress, 100 x 1", regression, (100, 1), "regress", LEAST_SQUARES, "regress"),
    Job("tall", "regress, 2,000,000 x 20", regression, (2_000_000, 20), "regress", LEAST_SQUARES, "regress"),
    Job("wide", "regress, 20,000 x 1,000", regression, (20_000, 1_000), "regress", LEAST_SQUARES, "regress"),
    Job("levels", "regress, 1,000,000 x 10, 200 levels, gaps", regression, (1_000_000, 10, 200), "regress",
        LEAST_SQUARES, "regress"),
    Job("robust", "the same, --robust", regression, (1_000_000, 10, 200), "regress --robust",
        {"statsmodels": "statsmodels_hc3"}, "regress"),
    Job("folds", "regress --cv 5, 1,000,000 x 20", regression, (1_000_000, 20), "regress --cv 5",
        {"scikit-learn": "regression_folds"}, "regress"),
    Job("groups", "regress --by, 1,200,000 x 3 in 12,000 groups", datasets.instruments, (1_200_000, 3, 12_000),
        "regress --by instrument", {"pandas groupby + lstsq": "lstsq_by_group"}),
    Job("lasso", "regress --lasso auto, 180,000 x 160", lasso_data.few_effects, (180_000, 160), "regress --lasso auto",
        {"LassoCV": "lasso_cv.py", "R fread + cv.glmnet": "glmnet.R"}),
    Job("predict", "predict, 1,000,000 x 20", regression, (1_000_000, 20), "predict", {"scikit-learn": "predict"}),
    Job("logistic", "regress --family binomial, 900,000 x 22", logistic_data.yes_or_no, (900_000, 22),
        "regress --family binomial", LOGISTIC, "logistic"),
    Job("absorb-sticky", "regress --absorb, 1,600,000 rows, workers who seldom move", panels.workers, PANEL,
        f"{ABSORB} worker,firm,year", {"fixest": "fixest.R worker+firm+year"}, options={"moves": 0.02, "reach": 5}),
    Job("absorb-mixed", "the same, well mixed", panels.workers, PANEL,
        f"{ABSORB} worker,firm,year", {"fixest": "fixest.R worker+firm+year"}),
    Job("absorb-three", "the same, with three large effects", panels.workers, PANEL,
        f"{ABSORB} worker,firm,job", {"fixest": "fixest.R worker+firm+job"}, options={"jobs": 5_000}),
    Job("small-svm", "svm, 100 x 2", classes, (100, 2), "svm", {"LinearSVC": "linear_svc 1"}, "svm"),
    Job("many-rows", "svm, 300,000 x 30", classes, (300_000, 30), "svm", HINGE, "svm"),
    Job("raw", "svm, 50,000 x 30, raw scales", classes, (50_000, 30), "svm", HINGE, "svm", 1, {"raw_scales": True}),
    Job("many-columns", "svm --C 10, 3,000 x 2,000", classes, (3_000, 2_000), "svm --C 10",
        {"LinearSVC": "linear_svc 10", "ReHLine": "rehline 10", "intelex SVC": "intelex 10 linear"}, "svm", 10),
    Job("search", "svm --cv 5, 5 values of C, 50,000 x 30", classes, (50_000, 30), f"svm --cv 5 --C {GRID}",
        {"GridSearchCV": f"svc_search {GRID}"}),
    Job("rbf", "svm --kernel rbf, 30,000 x 20", classes, (30_000, 20), "svm --kernel rbf",
        {"SVC": "svc 1 rbf", "intelex SVC": "intelex 1 rbf"}, "rbf", 1, {"curved": True}),
    Job("large-C", "svm --kernel rbf --C 1000, 5,000 x 2", classes, (5_000, 2), "svm --kernel rbf --C 1000",
        {"SVC": "svc 1000 rbf"}, "rbf", 1000, {"curved": True}),
    Job("classes", "svm --kernel rbf, 20,000 x 16, 26 classes", datasets.many_classes, (20_000, 16, 26),
        "svm --kernel rbf", {"SVC": "svc 1 rbf", "intelex SVC": "intelex 1 rbf"}),
    Job("one-hot", "svm, LIBSVM text, 32,000 x 126", datasets.one_hot, (32_000, 14, 9), "svm", SPARSE_HINGE, "svm"),
    Job("sparse", "svm, LIBSVM text, 100,000 x 50,000", datasets.sparse, (100_000, 50_000, 50), "svm",
        SPARSE_HINGE, "svm"),
    Job("gradient-tall", "regress, 1,000,000 x 20", regression, (1_000_000, 20), "regress", GRADIENT),
    Job("gradient-wide", "regress, 5,000 x 3,000", regression, (5_000, 3_000), "regress", GRADIENT),
    Job("gradient-levels", "regress, 300,000 x 5, 5,000 levels", regression, (300_000, 5, 5_000),
        "regress --categorical group", GRADIENT),
]
# fmt: on
