"""skglm's solutions of small problems. It takes long to compile, so the tests read them stored.

To store them again: python -m tests.association.reference
"""

import json
from pathlib import Path

import numpy as np

from tests.association.problems import lasso_path, linked_calls, make_model, standardised

STORED = Path(__file__).with_name("skglm_effects.json")
# Samples, and the share of cases.
PROBLEMS = {
    "linear": (300, None),
    "wide": (120, None),
    "logistic": (400, 0.5),
    "unbalanced": (900, 0.1),
}


def problem(name):
    n, prevalence = PROBLEMS[name]
    rng = np.random.default_rng(n)
    sizes = rng.integers(1, 9, 40)
    calls = linked_calls(rng, sizes, n, missing=0.02)
    return (
        calls,
        sizes,
        make_model(rng, calls, [2, 3, 30, 61, 62, 100], bool(prevalence), prevalence),
    )


def stored_effects(name):
    stored = json.loads(STORED.read_text())[name]
    return stored["penalty"], np.array(stored["effects"])


def skglm_effects(calls, sizes, model, penalty):
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    covariates = model.basis * np.sqrt(len(model.trait))
    design = np.asfortranarray(np.hstack([standardised(calls)[0].T, covariates]))
    pointers = np.cumsum([0, *sizes, covariates.shape[1]], dtype=np.int32)
    indices = np.arange(design.shape[1], dtype=np.int32)
    datafit = datafits.LogisticGroup if model.binary else datafits.QuadraticGroup
    solver = solvers.GroupProxNewton if model.binary else solvers.GroupBCD
    estimator = GeneralizedLinearEstimator(
        datafit(pointers, indices),
        penalties.WeightedGroupL2(penalty, np.append(np.sqrt(sizes), 0), pointers, indices),
        solver(tol=1e-8, max_iter=50, fit_intercept=False),
    )
    trait = 2 * model.trait - 1 if model.binary else model.trait
    return estimator.fit(design, trait).coef_.ravel()[: len(calls)]


def main():
    stored = {}
    for name in PROBLEMS:
        calls, sizes, model = problem(name)
        path = lasso_path(calls, sizes, model)
        penalty = path.steps[path.chosen].penalty
        effects = skglm_effects(calls, sizes, model, penalty)
        stored[name] = {"penalty": penalty, "effects": effects.round(9).tolist()}
        difference = np.abs(path.effects * standardised(calls)[1] - effects).max()
        print(f"{name}: {np.count_nonzero(effects)} effects, largest difference {difference:.1e}")
    STORED.write_text(json.dumps(stored) + "\n")


if __name__ == "__main__":
    main()
