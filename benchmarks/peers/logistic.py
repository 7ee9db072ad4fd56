"""Logistic regression without a penalty, as a user would write it with each peer: logistic.py PEER FILE."""

import json
import sys

from fit import plane, table


def glum(path):
    from glum import GeneralizedLinearRegressor

    fit = GeneralizedLinearRegressor(family="binomial", alpha=0).fit(*table(path))
    return plane(fit.coef_, fit.intercept_)


def scikit_learn(path):
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression(C=float("inf")).fit(*table(path))
    return plane(fit.coef_, fit.intercept_[0])


def logit(path):
    from statsmodels.api import Logit, add_constant

    features, target = table(path)
    fit = Logit(target, add_constant(features)).fit(disp=False)
    return plane(fit.params.to_numpy()[1:], fit.params.iloc[0]) | {"errors": fit.bse.tolist()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
