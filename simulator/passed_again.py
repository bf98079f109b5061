"""A run folder never causes an import: whatever in it names code, the user must pass again."""

import json
import shlex
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from lifelong.agent.settings import AgentSettings
from lifelong.simulator.result import Manifest
from lifelong.simulator.scenario import Overrides, Scenario, build_scenario
from lifelong.streams.errors import InputError

Key = tuple[str, ...]
# torch-fidelity unpickles the file of weights.
ALWAYS_CODE = {("agent", "model"), ("scoring", "inception_weights")}
# Experts, exemplars and summaries are all in the backbone's features, or all in pixels.
NEVER_FREE = {("agent", "backbone"), ("agent", "backbone_side")}


def stored_scenario(manifest: Manifest, overrides: Overrides | None, free: Collection[str] = ()) -> Scenario:
    """The run's scenario. `overrides` pass its code again, point to moved data, or change `free` keys."""
    stored = dict(_leaves(build_scenario(manifest.scenario, None, "run.json").model_dump(mode="json")))
    passed = [tuple(path.split(".")) for path in overrides or {}]
    for key, value in stored.items():
        if _names_code(key, value) and not any(key[: len(path)] == path for path in passed):
            raise _must_be_passed(".".join(key), value)
    scenario = build_scenario(manifest.scenario, overrides, "--set")
    given = dict(_leaves(scenario.model_dump(mode="json")))
    for key in stored | given:
        is_free = key not in NEVER_FREE and (key[0] in free or ".".join(key) in free)
        is_movable = is_free or "data" in key[1:3] or _names_code(key, stored.get(key))
        if stored.get(key) != given.get(key) and not is_movable:
            raise InputError(
                f"--set {'.'.join(key)}: the run has {json.dumps(stored.get(key))} here, which cannot change"
            )
    return scenario


def passed_settings(overrides: Overrides | None) -> AgentSettings:
    """For commands that only use a run's experts."""
    return build_scenario({"name": "passed"}, overrides, "--set").agent


def vetted(architecture: Mapping[str, Any], passed: AgentSettings) -> dict[str, Any]:
    """A stored architecture that builds nothing but what the user has passed, or what is installed."""
    model, timm = architecture.get("model"), architecture.get("timm")
    if model and not passed.model:
        raise _must_be_passed("agent.model", model)
    # timm reads prefixes such as `hf-hub:` and `local-dir:` as places to fetch a model's definition from.
    if timm and ":" in timm and timm not in (passed.backbone, passed.extractor):
        raise _must_be_passed("agent.backbone", timm, " (or agent.extractor, if it served as that)")
    return {**architecture, "model": passed.model if model else None}


def _must_be_passed(key: str, value: object, hint: str = "") -> InputError:
    return InputError(
        f"the run used {str(value)!r}, and a run folder never loads code by itself. "
        f"If you trust it, pass it again with --set {shlex.quote(f'{key}={value}')}{hint}"
    )


def _names_code(key: Key, value: object) -> bool:
    if not isinstance(value, str):
        return False
    is_address = ":" in value and value.rpartition(":")[2].isidentifier()
    return key in ALWAYS_CODE or (key[0] == "agent" and ":" in value) or (key[0] == "policies" and is_address)


def _leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*key, str(part)))
    else:
        yield key, value
