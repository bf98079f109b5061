"""Runs a comparison from its list of policies to its files."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from lifelong.agent.runtime import make_runtime
from lifelong.simulator.comparison.exports import EXPORTS
from lifelong.simulator.comparison.table import Comparison
from lifelong.simulator.comparison.workers import finished_jobs
from lifelong.simulator.report.page import write_comparison_report
from lifelong.simulator.run_folder import as_json, claim_folder, write_atomically
from lifelong.simulator.runner import Job, contender_of, open_stream
from lifelong.simulator.watcher import Watcher
from lifelong.simulator.wording import percent
from lifelong.streams.errors import InputError

REFERENCE = "independent"


def compare_policies(
    template: Job,
    policies: Sequence[object] | Mapping[str, object],
    seeds: list[int],
    processes: int,
    scheduler: str | None,
    forward_transfer: bool,
    watcher: Watcher,
) -> Comparison:
    if not seeds or len(set(seeds)) < len(seeds) or processes < 1 or (scheduler and processes > 1):
        raise InputError("give at least one seed, none twice, and either --jobs from 1 up or --scheduler")
    named = _named(template, policies)
    shown = list(named)
    reference = next((name for name, policy in named.items() if policy == REFERENCE), None)
    if forward_transfer and reference is None:
        named[reference := f"{REFERENCE} (reference)"] = REFERENCE
    if not scheduler:  # Bad input should be one message, not a failure of every run.
        make_runtime(template.device)
        for note in open_stream(template.scenario, template.benchmark, seeds[0]).notes:
            watcher.note(note)
    folder = claim_folder(template.out, template.scenario.name, "compare")
    jobs = [
        replace(
            template,
            policy=_portable(policy),
            name=name,
            seed=seed,
            regret=template.regret and name in shown,
            out=folder.absolute()
            / f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', name)[:60].strip('-')}-seed-{seed}",
        )
        for seed in seeds
        for number, (name, policy) in enumerate(named.items(), 1)
    ]
    runs: dict[int, dict[str, Any]] = {}
    failures: dict[int, dict[str, Any]] = {}
    try:
        watcher.task_started("runs", 0, len(jobs))
        ended = finished_jobs(jobs, min(processes, len(jobs)), scheduler, watcher)
        for done, (index, future) in enumerate(ended, 1):
            job = jobs[index]
            error = (
                ConnectionError("the scheduler gave the run up") if future.cancelled() else future.exception()
            )
            if error:
                problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
                failures[index] = {"policy": job.name, "seed": job.seed, "error": problem}
            else:
                runs[index] = future.result()
            accuracy = None if error else runs[index]["average_accuracy"]
            outcome = f"failed: {problem}" if error else "done" if accuracy is None else percent(accuracy)
            watcher.note(f"[{done}/{len(jobs)}] {job.name}, seed {job.seed}: {outcome}")
            watcher.task_started("runs", done, len(jobs))
    finally:
        finished, failed = ([found[index] for index in sorted(found)] for found in (runs, failures))
        comparison = Comparison.of(
            str(folder), template.scenario.name, shown, seeds, finished, reference, failed
        )
        if runs or failures:
            _publish(comparison)
    return comparison


def _named(template: Job, policies: Sequence[object] | Mapping[str, object]) -> dict[str, object]:
    given = (
        [policies]
        if isinstance(policies, str)
        else list(policies.values() if isinstance(policies, Mapping) else policies)
    )
    own = [contender_of(replace(template, policy=policy)).name for policy in given]
    names = list(map(str, policies)) if isinstance(policies, Mapping) else own
    if not names:
        raise InputError("give at least one policy")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{count} policies are named {name!r}; in Python, a dictionary can name them apart"
            )
    return dict(zip(names, given, strict=True))


def _portable(policy: object) -> object:
    """A worker has its own working folder, and a policy with state starts each run as it was given."""
    return str(Path(policy).absolute()) if isinstance(policy, str) and ".py:" in policy else deepcopy(policy)


def _publish(comparison: Comparison) -> None:
    folder = write_comparison_report(comparison).parent
    for name, export in EXPORTS.items():
        write_atomically(folder / name, export(comparison))
    write_atomically(folder / "comparison.json", as_json(comparison.summary()))
