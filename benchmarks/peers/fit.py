"""What a user would write for each job with each peer: fit.py PEER FILE [C or MODEL].

Each imports only what it needs, and prints its answer as JSON.
"""

import json
import sys


def table(path):
    import pandas as pd

    frame = pd.read_csv(path)
    if "group" in frame:
        frame = pd.get_dummies(frame.dropna(), drop_first=True, dtype=float)
    return frame.drop(columns="y"), frame["y"]


def arrays(path):
    if path.endswith(".csv"):
        return tuple(part.to_numpy() for part in table(path))
    from sklearn.datasets import load_svmlight_file

    rows, labels = load_svmlight_file(path)
    rows.indices, rows.indptr = rows.indices.astype("int32"), rows.indptr.astype("int32")
    return rows, labels


def plane(weights, intercept):
    return {"weights": weights.ravel().tolist(), "intercept": float(intercept)}


def linear_regression(path):
    from sklearn.linear_model import LinearRegression

    fit = LinearRegression().fit(*table(path))
    return plane(fit.coef_, fit.intercept_)


def statsmodels_hc3(path):
    from statsmodels.api import OLS, add_constant

    features, target = table(path)
    fit = OLS(target, add_constant(features)).fit(cov_type="HC3")
    return plane(fit.params.to_numpy()[1:], fit.params.iloc[0]) | {"errors": fit.bse.tolist()}


def lstsq_by_group(path):
    import numpy as np
    import pandas as pd

    def weights(rows):
        design = np.column_stack([np.ones(len(rows)), rows.drop(columns="y")])
        return np.linalg.lstsq(design, rows["y"], rcond=None)[0].tolist()

    return pd.read_csv(path).groupby("instrument").apply(weights).to_dict()


def regression_folds(path):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_predict

    features, target = table(path)
    errors = cross_val_predict(LinearRegression(), features, target, cv=5) - target
    fit = LinearRegression().fit(features, target)
    return plane(fit.coef_, fit.intercept_) | {"rmse": float((errors**2).mean() ** 0.5)}


def save_regression(path, model):
    import joblib
    from sklearn.linear_model import LinearRegression

    joblib.dump(LinearRegression().fit(*table(path)), model)


def predict(path, model):
    import joblib
    import pandas as pd

    predictions = joblib.load(model).predict(table(path)[0])
    pd.DataFrame({"prediction": predictions}).to_csv(sys.stdout, index_label="row")


def linear_svc(path, penalty):
    from sklearn.svm import LinearSVC

    fit = LinearSVC(C=float(penalty), loss="hinge").fit(*arrays(path))
    return plane(fit.coef_, fit.intercept_[0])


def svc_search(path, penalties):
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import LinearSVC

    grid = {"C": [float(value) for value in penalties.split(",")]}
    return GridSearchCV(LinearSVC(loss="hinge"), grid, cv=5, n_jobs=-1).fit(*arrays(path)).best_params_


def rehline(path, penalty):
    import numpy as np
    from rehline import ReHLine

    rows, labels = arrays(path)
    shares = float(penalty) * np.ones((1, len(rows)))
    fit = ReHLine(U=-shares * labels, V=shares).fit(np.column_stack([rows, np.ones(len(rows))]))
    return plane(fit.coef_[:-1], fit.coef_[-1])


def _svc(kind, path, penalty, kernel):
    fit = kind(C=float(penalty), kernel=kernel).fit(*arrays(path))
    if kernel == "linear":
        return plane(fit.coef_, fit.intercept_[0])
    return {"support": fit.support_.tolist(), **plane(fit.dual_coef_, fit.intercept_[0])}


def svc(path, penalty, kernel):
    from sklearn.svm import SVC

    return _svc(SVC, path, penalty, kernel)


def intelex(path, penalty, kernel):
    from sklearnex.svm import SVC

    return _svc(SVC, path, penalty, kernel)


if __name__ == "__main__":
    if (answer := globals()[sys.argv[1]](*sys.argv[2:])) is not None:
        print(json.dumps(answer))
