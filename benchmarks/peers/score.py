"""The objective of each answer, computed from the data in one way for all: score.py KIND FILE C ANSWERS.json."""

import json
import sys

import numpy as np
from fit import arrays


def kernel_scores(rows, support, coefficients):
    from sklearn.metrics.pairwise import rbf_kernel

    gamma = 1 / (rows.shape[1] * rows.var())
    return np.concatenate([rbf_kernel(part, rows[support], gamma) @ coefficients for part in np.array_split(rows, 30)])


def objective(kind, rows, target, penalty, answer):
    weights = np.array(answer["weights"])
    if kind == "rbf":
        scores = kernel_scores(rows, answer["support"], weights)
        norm = weights @ scores[answer["support"]]
    else:
        scores, norm = rows @ weights, weights @ weights
    scores = scores + answer["intercept"]
    if kind == "logistic":
        return float(np.logaddexp(0, (1 - 2 * target) * scores).sum())
    if kind == "regress":
        return float(np.square(target - scores).sum())
    return float(norm / 2 + penalty * np.maximum(1 - target * scores, 0).sum())


if __name__ == "__main__":
    kind, path, penalty, answers = sys.argv[1:]
    data = arrays(path)
    with open(answers) as stream:
        print(json.dumps([answer and objective(kind, *data, float(penalty), answer) for answer in json.load(stream)]))
