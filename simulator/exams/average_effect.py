"""The doubly robust average effect, and whether the arms overlap enough to support it."""

from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from lifelong.simulator.intervals import mean_interval

SMALLEST_PROPENSITY = 0.01
POOR_PROPENSITY, POOR_SHARE = 0.02, 0.1
STRENGTHS, FOLDS = np.logspace(-4, 2, 7), 3
MOST_FITTED_ROWS, MOST_CURVED_COLUMNS = 20_000, 40


def propensities(x: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Rows × arms: an additive logistic model. Cross-validation shrinks a trial's to a constant."""
    x = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()).fit_transform(
        x.astype(float)
    )
    curved = [column for column in range(x.shape[1]) if len(np.unique(x[:, column])) > 10]
    if 0 < len(curved) <= MOST_CURVED_COLUMNS:
        x = np.hstack([x, 3 * SplineTransformer(4, degree=2).fit_transform(x[:, curved])])
    rng = np.random.default_rng(0)
    firsts = np.concatenate([np.flatnonzero(arms == arm)[:FOLDS] for arm in np.unique(arms)])
    fitted = np.union1d(rng.permutation(len(x))[:MOST_FITTED_ROWS], firsts)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    model = GridSearchCV(
        LogisticRegression(solver="newton-cholesky"), {"C": STRENGTHS}, cv=folds, scoring="neg_log_loss"
    )
    return np.asarray(model.fit(x[fitted], arms[fitted]).predict_proba(x))


def average_effect(
    predicted: np.ndarray, propensity: np.ndarray, arms: np.ndarray, outcome: np.ndarray, arm: int
) -> dict[str, Any]:
    """Of `arm` against the control, over all rows and over those in `arm`. `predicted` must be held out."""
    residual, ours, control = outcome - predicted[np.arange(len(arms)), arms], arms == arm, arms == 0

    def normalised(weights: np.ndarray) -> np.ndarray:
        return np.asarray(weights / weights.mean())

    inverse, gap = 1 / propensity.clip(SMALLEST_PROPENSITY), predicted[:, arm] - predicted[:, 0]
    effect, half = mean_interval(
        gap + residual * (normalised(ours * inverse[:, arm]) - normalised(control * inverse[:, 0]))
    )
    as_treated = normalised(control * propensity[:, arm] * inverse[:, 0])
    terms = normalised(ours) * (outcome - predicted[:, 0]) - as_treated * residual
    on_treated, treated_half = terms.mean(), mean_interval(terms - normalised(ours) * terms.mean())[1]
    assert half is not None and treated_half is not None
    return {
        "average_effect": effect,
        "interval": [effect - half, effect + half],
        "effect_on_treated": float(on_treated),
        "interval_on_treated": [float(on_treated - treated_half), float(on_treated + treated_half)],
    }


def overlap_warning(propensity: np.ndarray, names: tuple[str, ...]) -> str | None:
    # A small arm is unlikely everywhere; that alone is no lack of overlap.
    is_poor = propensity < np.minimum(POOR_PROPENSITY, propensity.mean(0) / 5)
    shares = is_poor.mean(0)
    if shares.max() < POOR_SHARE:
        return None
    return (
        f"The arms overlap poorly: {shares.max():.0%} of the rows have almost no counterpart in arm "
        f"{names[shares.argmax()]!r}. Their effects, and the average over all rows, are extrapolations that "
        "the interval does not allow for."
    )
