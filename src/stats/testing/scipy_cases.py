"""Prints SciPy's answers for scipy.test.ts: python scipy_cases.py > scipy-cases.jsonl"""

import json

import numpy as np
import scipy
from scipy import integrate, stats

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
    """The chance that a paired 90% interval lies inside ±1, integrated over the observed mean."""
    df, error = seeds - 1, spread / np.sqrt(seeds)
    critical = stats.t.ppf(0.95, df)

    def narrow_enough(mean):
        return stats.norm.pdf(mean, scale=error) * stats.chi2.cdf(
            df * ((1 - mean) / critical / error) ** 2, df
        )

    return 2 * integrate.quad(narrow_enough, 0, 1, epsabs=1e-12)[0]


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
    seeds = seeds_needed(spread)
    ends = [seeds_needed(spread * np.sqrt(9 / stats.chi2.ppf(tail, 9))) for tail in (0.9, 0.1)]
    emit(kind="power", spread=spread, seeds=seeds, power=power(spread, seeds), rangeFromTen=ends)
