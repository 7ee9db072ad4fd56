"""A lasso chosen by five folds, as a user of scikit-learn would write it: lasso_cv.py FILE."""

import json
import sys

from fit import plane, table
from sklearn.linear_model import LassoCV

fit = LassoCV(cv=5).fit(*table(sys.argv[1]))
print(json.dumps(plane(fit.coef_, fit.intercept_)))
