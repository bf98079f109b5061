"""Treatment effects: against EconML on IHDP, transfer in four families, the affinity, and the intervals."""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import numpy as np
from common import examine, open_scenario, print_header, print_machine, print_row, print_target, spread
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from lifelong.agent.agent import Agent
from lifelong.agent.causal.tarnet import Tarnet
from lifelong.agent.policies.adaptive import Adaptive
from lifelong.agent.routes import Fresh, Transfer
from lifelong.agent.runtime import make_runtime
from lifelong.agent.settings import AgentSettings
from lifelong.simulator.exams.exam import Hall, Score
from lifelong.simulator.scenario import Scoring
from lifelong.streams.task import Trial

FAMILIES = ("ihdp", "rkhs", "heat", "movement")
SHARES = (0.05, 0.2, 1.0)
GRADED = {
    "ihdp": [{"drift": drift} for drift in np.linspace(0, 1, 10)],
    "rkhs": [{"drift": drift} for drift in np.linspace(0, 1, 10)],
    "heat": [{"rate": rate} for rate in np.geomspace(1, 2, 10)],
    "movement": [{"mass": mass} for mass in np.geomspace(5, 10, 10)],
}


def study(seed: int, **keys: object) -> Trial:
    return next(iter(open_scenario([{"kind": "causal", **keys}], seed)[1]))


def new_agent(seed: int) -> Agent:
    return Agent(AgentSettings(), make_runtime("cpu"), seed)


def learned(agent: Agent, trial: Trial, alone: bool = False) -> Score:
    encounter = agent.observe(trial.task)
    agent.learn(encounter, Fresh() if alone else Adaptive().route(encounter.observation))
    return examine(agent, trial, Hall(agent.runtime, agent.seed, Scoring()))


def true_effects(trial: Trial) -> np.ndarray:
    return np.diff(trial.study.potential_outcomes.numpy(), axis=1)[:, 0]


def econml_errors(trial: Trial, seed: int) -> dict[str, float]:
    from econml.dml import CausalForestDML
    from econml.metalearners import SLearner, TLearner, XLearner
    from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
    from sklearn.linear_model import RidgeCV

    models = {
        "forest": lambda: RandomForestRegressor(min_samples_leaf=3, random_state=seed),
        "boosting": lambda: GradientBoostingRegressor(random_state=seed),
        "ridge": lambda: RidgeCV(np.logspace(-2, 3, 11)),
    }
    peers = {"CausalForestDML": CausalForestDML(discrete_treatment=True, random_state=seed, n_jobs=1)}
    for name, model in models.items():
        peers |= {
            f"TLearner, {name}": TLearner(models=model()),
            f"XLearner, {name}": XLearner(models=model()),
        }
        peers[f"SLearner, {name}"] = SLearner(overall_model=model())
    rows, truth, errors = trial.task.train, true_effects(trial)[trial.study.test], {}
    for name, peer in peers.items():
        with warnings.catch_warnings(action="ignore"):
            peer.fit(rows.outcome.numpy(), rows.y.numpy(), X=rows.x.numpy())
            errors[name] = float(np.sqrt(np.mean((peer.effect(trial.test.x.numpy()) - truth) ** 2)))
    return errors


def against_econml(draws: int) -> None:
    roles = {"outcome": "y_factual", "potential_outcomes": ["mu0", "mu1"], "ignore": ["y_cfactual"]}
    groups = {
        "generated draws": [{"data": "ihdp", "parameters": {"draw": draw}} for draw in range(draws)],
        "published draws": [{"data": f"ihdp_0{number}", **roles} for number in range(1, 8)],
    }
    for title, specs in groups.items():
        errors, covered = defaultdict(list), []
        for seed, spec in enumerate(specs):
            trial = study(seed, test_size=75, **spec)
            score = learned(new_agent(seed), trial)
            low, high = score.details["effects"][0]["interval"]
            covered.append(low <= true_effects(trial).mean() <= high)
            for name, error in {"lifelong": score.value, **econml_errors(trial, seed)}.items():
                errors[name].append(error)
        print_header(f"{len(specs)} {title}", "Mean √PEHE", "Median", "Draws where ours is lower")
        for name, values in errors.items():
            wins = int((np.array(errors["lifelong"]) < values).sum())
            print_row(name, spread(values, digits=2), f"{median(values):.2f}", wins)
        ours, forest = errors.pop("lifelong"), errors.pop("CausalForestDML")
        print_target("mean over CausalForestDML's", fmean(ours) / fmean(forest), at_most=0.5)
        for centre in (fmean, median):
            print_target(
                f"{centre.__name__} over the best meta-learner's",
                centre(ours) / min(map(centre, errors.values())),
                at_most=1,
            )
        print(f"The 95% interval covered the average effect in {sum(covered)} of {len(covered)}.")


def transfer(seeds: int, plot: Path | None) -> None:
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    print_header(
        "√PEHE",
        *(f"{how}, {share:.0%}" for how in ("Alone", "Transfer") for share in SHARES),
        "Far source, 20%",
    )
    as_good = dict.fromkeys(SHARES[:2], 0)
    for family, axes in zip(FAMILIES, figure.subplots(1, 4), strict=True):
        errors = defaultdict(list)
        for seed in range(seeds):
            scenario, stream = open_scenario(family, seed)
            agent, (*sources, _) = new_agent(seed), stream
            for source in sources:
                learned(agent, source)
            rows = len(study(seed, data=family).task.train)
            for share in SHARES:
                target = study(seed, name="target", data=family, train_size=round(share * rows))
                errors["alone", share].append(learned(new_agent(seed), target).value)
                errors["transfer", share].append(learned(agent.fork(), target).value)
                if share == 0.2:
                    misled = agent.fork()
                    misled.learn(
                        misled.observe(target.task),
                        Transfer(misled.memory.expert_node_of(scenario.tasks[0].name)),
                    )
                    errors["far", share].append(
                        examine(misled, target, Hall(agent.runtime, seed, Scoring())).value
                    )
        keys = [(how, share) for how in ("alone", "transfer") for share in SHARES]
        print_row(family, *(spread(errors[key], digits=2) for key in (*keys, ("far", 0.2))))
        for share in as_good:
            as_good[share] += fmean(errors["transfer", share]) <= fmean(errors["alone", 1.0])
        sizes = [round(share * rows) for share in SHARES]
        for how, colour in (("alone", "#D55E00"), ("transfer", "#0072B2")):
            values = np.array([errors[how, share] for share in SHARES])
            axes.plot(sizes, values.mean(1), "o-", color=colour, label=how)
            axes.fill_between(sizes, values.min(1), values.max(1), color=colour, alpha=0.15, linewidth=0)
        axes.set(title=family, xscale="log", xlabel="target's training rows", ylim=(0, None))
        axes.set_xticks(sizes, sizes)
        axes.minorticks_off()
    for share, count in as_good.items():
        print_target(f"families where transfer on {share:.0%} matches alone on all", count, at_least=3)
    if plot:
        figure.axes[0].set_ylabel("√PEHE")
        figure.axes[0].legend(frameon=False)
        figure.savefig(plot, dpi=100)


def affinity(seeds: int) -> None:
    print_header("Family", "Spearman's ρ of the distance with the source model's counterfactual loss")
    for family, members in GRADED.items():
        correlations = []
        for seed in range(seeds):
            agent, source = new_agent(seed), study(seed, name="source", data=family)
            learned(agent, source)
            model, distances, losses = Tarnet.of(*agent.memory.solver_of("source")), [], []
            for number, parameters in enumerate(members):
                trial = study(seed, name=f"target {number}", data=family, parameters=parameters)
                distances.append(agent.observe(trial.task).observation.closest("causal").distance)
                rows, truth = trial.study.rows, trial.study.potential_outcomes
                errors = (model.predict(rows.x, agent.runtime) - truth).gather(1, 1 - rows.y[:, None])
                losses.append(float(errors.square().mean()))
            correlations.append(spearmanr(distances, losses).statistic)
        print_row(family, spread(correlations, digits=2))
        print_target(family, fmean(correlations), at_least=0.7)
    shares = (0, 0.25, 0.5, 0.75, 1)
    print_header("Distance from the original", *(f"{share:.0%} flipped" for share in shares))
    for data in ("jobs", "twins"):
        rows = []
        for seed in range(seeds):
            agent, trials = new_agent(seed), list(open_scenario(data, seed)[1])
            learned(agent, trials[0])
            rows.append(
                [agent.observe(trial.task).observation.closest("causal").distance for trial in trials]
            )
        print_row(data, *(spread(column, digits=3) for column in zip(*rows, strict=True)))


def intervals(studies: int) -> None:
    for survey in (False, True):
        details = learned(new_agent(0), study(0, data="jobs", parameters={"survey": survey})).details
        print(f"\nJobs, survey = {survey}:", details["effects"][0], details["overlap_warning"] or "")
    print_header(
        "Simulated studies of 500 rows",
        "95% intervals that cover the average effect",
        "And the effect on the treated",
    )
    for family in ("rkhs", "heat", "movement"):
        population, covered = (
            study(0, data=family, parameters={"rows": 200_000}, train_size=10, test_size=10),
            [],
        )
        truths = (
            true_effects(population).mean(),
            true_effects(population)[population.study.rows.y == 1].mean(),
        )
        for seed in range(1, studies + 1):
            (found,) = learned(new_agent(seed), study(seed, data=family, parameters={"rows": 500})).details[
                "effects"
            ]
            bounds = found["interval"], found["interval_on_treated"]
            covered.append([low <= truth <= high for (low, high), truth in zip(bounds, truths, strict=True)])
        print_row(family, *(f"{count} of {studies}" for count in np.sum(covered, 0)))


def main() -> None:
    parts = ("econml", "transfer", "affinity", "intervals")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--draws", type=int, default=50, help="IHDP draws")
    parser.add_argument("--studies", type=int, default=30, help="simulated studies of each family")
    parser.add_argument("--plot", type=Path, help="a file for the plot of error against rows")
    options = parser.parse_args()
    print_machine()
    calls = {
        "econml": lambda: against_econml(options.draws),
        "transfer": lambda: transfer(options.seeds, options.plot),
        "affinity": lambda: affinity(options.seeds),
        "intervals": lambda: intervals(options.studies),
    }
    for part in options.parts:
        calls[part]()


if __name__ == "__main__":
    main()
