import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from lab_support import vector_scenario
from scipy import stats

import lifelong
from lifelong.simulator.report.frontier import undominated

# The first run to reach its second task kills the process that it is in.
POLICY_FILE = """
import os
from pathlib import Path
import torch
from lifelong import Fresh

def fatal_once(seen):
    print("thinking")
    if seen.task.position == 1:
        try:
            Path(__file__).with_name("killed").touch(exist_ok=False)
        except FileExistsError:
            pass
        else:
            os.kill(os.getpid(), 9)
    return Fresh(reason=f"process {os.getpid()}, threads {torch.get_num_threads()}")
"""


def compare(policies, seeds=3, **options):
    return lifelong.compare(vector_scenario(), policies, seeds, progress=False, **options)


def of(comparison, policy, key="average_accuracy"):
    return [run[key] for run in comparison.runs if run["policy"] == policy]


def bounds(estimate):
    return estimate["mean"] - estimate["interval"], estimate["mean"] + estimate["interval"]


def test_intervals_and_pairs_agree_with_scipy():
    comparison = compare(["finetune", "random"], regret=True)
    first, second = of(comparison, "finetune"), of(comparison, "random")
    expected = stats.ttest_1samp(second, 0).confidence_interval()
    assert bounds(comparison.policies["random"]["average_accuracy"]) == pytest.approx(expected)
    expected = stats.ttest_rel(second, first).confidence_interval()
    assert bounds(comparison.paired["random"]["average_accuracy"]) == pytest.approx(expected)
    alone, ours = (
        lifelong.run("vectors.toml", policy, 2, progress=False, regret=True)
        for policy in ("independent", "finetune")
    )
    assert (first[2], of(comparison, "finetune", "regret")[2]) == (ours.average_accuracy, ours.regret)
    gain = np.mean((ours.scores - alone.scores).diagonal()[1:])
    assert gain and of(comparison, "finetune", "forward_transfer")[2] == pytest.approx(gain)
    assert list(comparison.policies) == ["finetune", "random"]


def test_exports_hold_the_figures_and_keep_names_as_text():
    name = "=a|b_c & <i>50%"
    comparison = compare({name: "independent", "shared": "finetune"}, 2, out="out")
    files = {file.name: file.read_text("utf-8") for file in Path("out").iterdir() if file.is_file()}
    row, mean = next(csv.DictReader(files["table.csv"].splitlines())), np.mean(of(comparison, name))
    assert (row["policy"], row["setting"], float(row["average_accuracy"])) == (f"'{name}", "task", mean)
    assert r"| =a\|b\_c \& \<i\>50% |" in files["table.md"] and f"{100 * mean:.1f} ± " in files["table.md"]
    assert rf"=a$|$b\_c \& $<$i$>$50\% & {100 * mean:.1f} $\pm$" in files["table.tex"]
    for cost in ("flops", "parameters", "seconds"):
        assert name in ElementTree.fromstring(files[f"frontier-{cost}.svg"]).itertext()
    assert "<i>" not in files["report.html"] and str(comparison) == files["table.md"]
    assert json.loads(files["comparison.json"])["policies"] == comparison.policies


def test_the_frontier_keeps_what_nothing_beats():
    points = [tuple(point) for point in np.random.default_rng(0).integers(8, size=(30, 2)).tolist()]
    best = {a for a in points if not any(b != a and b[0] <= a[0] and b[1] >= a[1] for b in points)}
    assert undominated(points) == sorted(best)


def test_a_failed_run_loses_no_other_and_is_left_out_of_the_pairs():
    calls = []

    def flaky(seen):
        calls.append(seen)
        return lifelong.Fresh() if len(calls) != 4 else 1 / 0

    comparison = compare(["finetune", flaky], forward_transfer=False)
    assert comparison.failures == [
        {"policy": "flaky", "seed": 1, "error": "ZeroDivisionError: division by zero"}
    ]
    gap = np.mean(np.subtract(of(comparison, "flaky"), of(comparison, "finetune")[::2]))
    assert comparison.paired["flaky"]["average_accuracy"]["mean"] == pytest.approx(gap)
    assert "flaky (2 of 3 seeds)" in str(comparison)


def test_the_command_tells_bad_input_from_a_failed_run(cli):
    Path("bad.py").write_text("def policy(seen):\n    return None\n")
    command = "compare", vector_scenario(), "--seeds", 1, "--no-forward-transfer", "--policy"
    status, output, _ = cli(*command, "bad.py:policy", "--json")
    assert status == 1 and "not a legal route" in json.loads(output)["failures"][0]["error"]
    for arguments, message in [
        (["randm"], "did you mean 'random'"),
        (["random", "--policy", "random"], "2 policies are named"),
        (["random", "--jobs", 0], "--jobs"),
    ]:
        status, _, errors = cli(*command, *arguments)
        assert status == 2 and message in errors


def test_local_jobs_share_the_threads_and_survive_a_crash():
    Path("mine.py").write_text(POLICY_FILE)
    options = [
        "--policy",
        "mine.py:fatal_once",
        "--seeds",
        "2",
        "--jobs",
        "2",
        "--no-forward-transfer",
        "--json",
    ]
    command = [sys.executable, "-m", "lifelong", "compare", vector_scenario(), *options]
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    found = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    assert Path("killed").exists()
    assert all(task["reason"].endswith("threads 1") for run in found["runs"] for task in run["tasks"])
    assert [run["average_accuracy"] for run in found["runs"]] == of(
        compare(["independent"], 2), "independent"
    )


def test_a_dask_cluster_finishes_although_a_worker_is_killed():
    distributed = pytest.importorskip("distributed")
    Path("mine.py").write_text(POLICY_FILE)
    Path("elsewhere").mkdir()
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster:
        options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options.split()]
        workers = [subprocess.Popen(command, cwd="elsewhere") for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            comparison = compare(["mine.py:fatal_once"], scheduler=cluster.scheduler_address, cache=False)
            (survivor,) = (worker for worker in workers if worker.poll() is None)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    tasks = of(comparison, "mine.py:fatal_once", "tasks")
    assert not comparison.failures and any(f"process {survivor.pid}," in run[0]["reason"] for run in tasks)
    assert sum(run["run"].endswith("-attempt-2") for run in comparison.runs) == 1
    assert of(comparison, "mine.py:fatal_once") == of(compare(["independent"]), "independent")
