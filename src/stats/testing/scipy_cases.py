"""Prints SciPy's answers for scipy.test.ts: python scipy_cases.py > scipy-cases.jsonl"""

import json

import numpy as np
import scipy
from scipy import stats

rng = np.random.default_rng(0)


def emit(**case):
    print(json.dumps(case, separators=(",", ":")))


def emit_test(paired, reference, candidate):
    reference, candidate = reference.round(7), candidate.round(7)
    if paired:
        result = stats.ttest_rel(candidate, reference)
    else:
        result = stats.ttest_ind(candidate, reference, equal_var=False)
    emit(
        kind="test",
        paired=paired,
        reference=reference.tolist(),
        candidate=candidate.tolist(),
        gap=candidate.mean() - reference.mean(),
        p=result.pvalue,
        ci90=list(result.confidence_interval(0.9)),
        ci95=list(result.confidence_interval(0.95)),
        seedNoise=reference.std(ddof=1),
    )


def power(spread, seeds):
    """The chance that a paired 90% interval lies below 1, when the true gap is zero."""
    return stats.nct.sf(stats.t.ppf(0.95, seeds - 1), seeds - 1, np.sqrt(seeds) / spread)


def seeds_needed(spread):
    return next(seeds for seeds in range(2, 10_000) if power(spread, seeds) >= 0.8)


emit(kind="version", scipy=scipy.__version__)
for gap in (0, 0.004, -0.03, 2):  # the last reaches far into the tail
    for seeds in (2, 3, 5, 10, 30):
        reference = rng.normal(3.3, 0.03, seeds)
        emit_test(True, reference, reference + rng.normal(gap, 0.009, seeds))
    for sizes in ((2, 2), (2, 9), (3, 5), (10, 4), (25, 12)):
        for ratio in (0.02, 1, 7):
            emit_test(False, rng.normal(3.3, 0.01, sizes[0]), rng.normal(3.3 + gap, 0.01 * ratio, sizes[1]))
for spread in (0.05, 0.2, 0.5, 0.9, 1.5, 3):
    emit(kind="power", spread=spread, seeds=seeds_needed(spread))
