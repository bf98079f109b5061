import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT

import lifelong

LAYERS = ["streams", "agent", "simulator"]


def test_imports_go_one_way():
    for depth, layer in enumerate(LAYERS):
        for file in (ROOT / layer).rglob("*.py"):
            imported = set(
                re.findall(r"^\s*(?:from|import) lifelong\b\.?(\w*)", file.read_text(), re.MULTILINE)
            )
            assert imported <= set(LAYERS[: depth + 1]), file


def test_every_public_name_resolves():
    assert all(getattr(lifelong, name).__name__ == name for name in lifelong.__all__)


def test_a_wheel_built_from_a_git_url_runs_beside_a_users_own_agent_module(tmp_path):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, "source", ignore=ignored)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    shutil.copy(ROOT / ".gitignore", "source")
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "source"]):
        subprocess.run([*git, *arguments], check=True)
    subprocess.run([*pip, "--target", "site", f"git+{(tmp_path / 'source').as_uri()}"], check=True)
    for name in (*LAYERS, "scenarios"):
        Path(f"{name}.py").write_text("raise SystemExit('shadowed')")
    script = "import lifelong.cli, lifelong.agent as a, sys; assert 'site' in a.__file__; lifelong.cli.main()"
    command = [sys.executable, "-c", script, "run", "digits", "--json", "--set", "agent.epochs=1"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    summary = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    assert Path(summary["run"], "report.html").exists()
