import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lab_support import vector_scenario
from support import ROOT, THREE_TASKS, all_tensors, same_tensors, write_scenario

import lifelong
from lifelong import Fresh, Regularize, Reuse, Transfer
from lifelong.agent import fingerprint
from lifelong.agent.cache import Cache
from lifelong.agent.cache_folder import CacheFolder
from lifelong.agent.meter import Meter
from lifelong.simulator.run_folder import load_memory


def run(scenario, policy="independent", seed=0, **options):
    return lifelong.run(scenario, policy, seed, progress=False, **options)


def hits(result):
    return [task.cached for task in result.tasks]


def every_route(seen):
    nearest = seen.closest(seen.task.measure)
    if seen.task.kind == "classification":
        seen.closest("fisher-source")
    if not nearest:
        return Fresh()
    return {"b": Regularize, "c": Reuse}.get(seen.task.name, Transfer)(nearest.expert)


def test_a_cached_run_equals_an_uncached_one_and_reports_the_first_cost():
    study = {"kind": "causal", "data": "heat", "parameters": {"rows": 60}}
    images = [
        task | {"train_size": 40, "test_size": 40} for task in (*THREE_TASKS, THREE_TASKS[0] | {"name": "d"})
    ]
    tasks = [*images, study | {"name": "e"}, study | {"name": "f"}]
    scenario = write_scenario(tasks=tasks, widths=[8, 8, 8], epochs=2)
    first, again = run(scenario, every_route), run(scenario, every_route)
    plain = run(scenario, every_route, cache=False)
    assert (hits(first), hits(again), hits(plain)) == ([False] * 6, [True] * 6, [False] * 6)
    for result in (first, again):
        assert same_tensors(all_tensors(load_memory(result)), all_tensors(load_memory(plain)))
        for ours, theirs in zip(result.journal, plain.journal, strict=True):
            varying = {"cached": True, "cost": {"seconds"}}
            assert ours.model_dump(exclude=varying) == theirs.model_dump(exclude=varying)


def test_a_hit_charges_what_the_computation_cost():
    cache, first, second = Cache("context"), Meter(), Meter()

    def compute():
        first.replay({"training": 500.0}, {"training": 7})
        return {"weights": torch.arange(3), "facts": (1.5, None, [b"raw", "text"])}

    with first.phase("training"), second.phase("training"):
        cache.recall("key", compute, first)
        found = cache.recall("key", pytest.fail, second)
    assert found["weights"].tolist() == [0, 1, 2] and found["facts"] == (1.5, None, [b"raw", "text"])
    assert second.flops["training"] == 7 and second.seconds["training"] >= 500


def test_policies_share_the_decisions_that_they_have_in_common():
    scenario = vector_scenario()
    run(scenario)
    result = run(scenario, lambda seen: Transfer("expert:1") if seen.task.name == "b" else Fresh())
    assert hits(result) == [True, False, True]


def test_other_data_settings_or_seeds_miss():
    scenario = vector_scenario(tasks=THREE_TASKS[:1])
    assert hits(run(scenario)) + hits(run(scenario)) == [False, True]
    assert hits(run(scenario, seed=1)) == [False]
    assert hits(run(scenario, overrides={"agent.learning_rate_scale": 0.5})) == [False]
    assert hits(run(scenario, overrides={"objective.parameter_price": 1.0})) == [True]
    assert hits(run(vector_scenario(tasks=THREE_TASKS[:1], scale=2))) == [False]


def test_an_edit_to_the_product_misses(monkeypatch):
    for package in ("streams", "agent", "simulator"):
        shutil.copytree(ROOT / package, f"lifelong.{package}", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(fingerprint, "files", Path)
    monkeypatch.setattr("lifelong.agent.cache.code_fingerprint", fingerprint.code_fingerprint.__wrapped__)
    assert [Cache("").recall("key", value.upper, Meter()) for value in "ab"] == ["A", "A"]
    with Path("lifelong.agent/training/engine.py").open("a") as source:
        source.write("EDITED = True\n")
    assert Cache("").recall("key", lambda: "C", Meter()) == "C"


def test_a_users_network_is_never_cached():
    Path("net.py").write_text("from torch import nn\n\ndef make():\n    return nn.Linear(64, 8)\n")
    scenario = vector_scenario(tasks=THREE_TASKS[:1], model="net.py:make")
    assert hits(run(scenario)) + hits(run(scenario)) == [False, False]


@pytest.mark.parametrize("damage", [lambda old: old[:-9], lambda old: old[:-1] + b"?", lambda old: b""])
def test_a_damaged_entry_is_computed_again(damage):
    scenario = vector_scenario(tasks=THREE_TASKS[:1])
    first = run(scenario)
    for *_, file in CacheFolder().entries():
        file.write_bytes(damage(file.read_bytes()))
    repaired = run(scenario)
    assert hits(repaired) + hits(run(scenario)) == [False, True]
    assert repaired.average_accuracy == first.average_accuracy


def test_it_stays_within_its_size_and_drops_the_least_recently_used(monkeypatch):
    monkeypatch.setenv("LIFELONG_CACHE_GB", "1e-5")
    folder = CacheFolder()
    for number in range(30):
        folder.write(str(number), bytes(1000))
        os.utime(folder.path / f"{number}.outcome", (number, number))
        assert folder.read("0") and sum(file.stat().st_size for file in folder.path.iterdir()) <= 10_000
    folder.write("too large", bytes(20_000))
    assert {file.stem for file in folder.path.iterdir()} == {"0", *map(str, range(22, 30))}
    monkeypatch.setenv("LIFELONG_CACHE_GB", "lots")
    with pytest.raises(lifelong.InputError, match="LIFELONG_CACHE_GB"):
        CacheFolder()


WRITER = """
import sys
from lifelong.agent.cache_folder import CacheFolder
folder, own = CacheFolder(), int(sys.argv[1])
print(flush=True), input()
for turn in range(300):
    folder.write(str(turn % 3), bytes([own]) * 50_000)
    found = folder.read(str(turn % 3))
    assert found and len(found) == 50_000 and len(set(found)) == 1
"""


def test_concurrent_writers_never_leave_a_torn_entry():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(own)], **pipes) for own in range(3)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert len(list(CacheFolder().path.iterdir())) == 3


def test_clearing_it_harms_no_run_and_an_unwritable_one_only_warns(cli, monkeypatch, caplog):
    scenario = vector_scenario()
    run(scenario)
    result = run(scenario)
    weights = all_tensors(load_memory(result))
    assert " 0 entries" in cli("cache", "--clear")[1]
    assert same_tensors(weights, all_tensors(load_memory(lifelong.load(result.run))))
    monkeypatch.setenv("LIFELONG_CACHE", scenario)
    assert run(scenario).average_accuracy == result.average_accuracy
    assert caplog.text.count("not caching") == 1
