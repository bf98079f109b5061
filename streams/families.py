"""Families of causal studies. RKHS, Heat and Movement are reconstructions, with constants of our own."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeFloat, PositiveFloat

from lifelong.streams.limits import MOST_ROWS
from lifelong.streams.named_sets import locate_table
from lifelong.streams.schema import Seed, Share
from lifelong.streams.table import read_table

Columns = dict[str, np.ndarray]
Rows = Annotated[int, Field(ge=1, le=MOST_ROWS, strict=True)]
Repeats = Annotated[int, Field(ge=1, le=1000, strict=True)]
POTENTIAL_OUTCOMES = ("mu0", "mu1")
GRAVITY = 9.81


def _observed(covariates: Columns, treated: np.ndarray, mu: np.ndarray, noise: np.ndarray | float) -> Columns:
    outcome = np.where(treated, mu[1], mu[0]) + noise
    return covariates | {"treatment": treated, "outcome": outcome, "mu0": mu[0], "mu1": mu[1]}


def _assigned(rng: Generator, log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(rng.logistic(size=len(log_odds)) < log_odds)


def _read(name: str, *wanted: str) -> Columns:
    table = read_table(locate_table(name), wanted)
    for title in wanted:
        table.find(title)
    return {column: table.values(column) for column in table.titles}


def ihdp(rng: Generator, draw: Seed = 0, drift: Share = 0, repeats: Repeats = 1) -> Columns:
    """Hill's response surface B on the real covariates. `drift` moves β towards that of another draw."""
    names = [f"x{number}" for number in range(1, 26)]
    table = _read("ihdp_01", "treatment", *names)
    x, treated = np.stack([table[name] for name in names], 1), table["treatment"] == 1
    x[:, 13] -= x[:, 13].min()  # The published files code this binary column as 1 and 2.
    own, other = np.random.default_rng(draw).choice(5, (2, 25), p=[0.6, 0.1, 0.1, 0.1, 0.1]) / 10
    beta = own + drift * (other - own)
    mu = np.stack([np.exp((x + 0.5) @ beta), x @ beta])
    mu[1] -= (mu[1] - mu[0])[treated].mean() - 4
    covariates = dict(zip(names, np.tile(x.T, repeats), strict=True))
    noise = rng.normal(size=repeats * len(x))
    return _observed(covariates, np.tile(treated, repeats), np.tile(mu, repeats), noise)


def jobs(rng: Generator, survey: bool = False) -> Columns:
    """LaLonde's experiment. With `survey`, people from the Current Population Survey replace its controls."""
    table = _read("lalonde_nsw", "treat", "re78")
    if survey:
        controls, treated = _read("lalonde_cps", *table), table["treat"] == 1
        table = {name: np.concatenate([column[treated], controls[name]]) for name, column in table.items()}
    roles = {"treat": "treatment", "re78": "outcome"}
    return {roles.get(name, name): column for name, column in table.items()}


def twins(rng: Generator, draw: Seed = 0) -> Columns:
    """Both twins' outcomes are real. Which of them is seen depends on the covariates, by `draw`."""
    table = _read("twins", "y0", "y1")
    mu, x = np.stack([table.pop("y0"), table.pop("y1")]), np.stack(list(table.values()), 1)
    own = np.random.default_rng(draw)
    log_odds = (x - x.mean(0)) / (x.std(0) + 1e-9) @ own.uniform(-0.3, 0.3, x.shape[1])
    return _observed(table, _assigned(own, log_odds), mu, 0)


def rkhs(
    rng: Generator, rows: Rows = 2000, draw: Seed = 0, drift: Share = 0, noise: NonNegativeFloat = 0.5
) -> Columns:
    """Each outcome sums 20 Gaussian kernels. `drift` turns their weights towards those of another draw."""
    own = np.random.default_rng(draw)
    centres, (first, other) = own.normal(size=(20, 4)), own.normal(size=(2, 2, 20))
    weights = np.cos(drift * np.pi / 2) * first + np.sin(drift * np.pi / 2) * other
    x = rng.normal(size=(rows, 4))
    mu = 2 * weights @ np.exp(-np.square(x - centres[:, None]).sum(2) / 4)
    covariates = {f"x{number + 1}": column for number, column in enumerate(x.T)}
    return _observed(covariates, _assigned(rng, x.sum(1) / 2), mu, rng.normal(0, noise, rows))


def heat(rng: Generator, rows: Rows = 2000, rate: PositiveFloat = 1, noise: NonNegativeFloat = 2) -> Columns:
    """Newton's cooling in a room at 25 °C. The treatment opens a window onto colder air, and a draught."""
    hours, start, outside = rng.uniform([0, 50, -5], [3, 100, 20], (rows, 3)).T
    mu = np.stack(
        [air + (start - air) * np.exp(-rate * draught * hours) for air, draught in ((25, 1), (outside, 1.5))]
    )
    covariates = {"hours": hours, "start": start, "outside": outside}
    return _observed(covariates, _assigned(rng, (start - 75) / 20), mu, rng.normal(0, noise, rows))


def movement(
    rng: Generator,
    rows: Rows = 2000,
    mass: PositiveFloat = 5,
    drag: PositiveFloat = 1,
    noise: NonNegativeFloat = 1,
) -> Columns:
    """The speed of a falling body under linear drag. The treatment is a parachute, which quadruples it."""
    seconds, thrown = rng.uniform([0, 0], [10, 30], (rows, 2)).T
    rates = np.array([[1], [4]]) * drag / mass
    mu = GRAVITY / rates + (thrown - GRAVITY / rates) * np.exp(-rates * seconds)
    covariates = {"seconds": seconds, "thrown": thrown}
    return _observed(covariates, _assigned(rng, (thrown - 15) / 10), mu, rng.normal(0, noise, rows))


FAMILIES: dict[str, Callable[..., Columns]] = {
    family.__name__: family for family in (ihdp, jobs, twins, rkhs, heat, movement)
}
