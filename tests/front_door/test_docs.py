import re
from pathlib import Path

import pytest
from support import ROOT

import lifelong

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"```(python|toml)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    )
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(language, code, capsys):
    if language == "python":
        exec(code, {"__name__": "example"})
        assert capsys.readouterr().out
    else:
        Path("example.toml").write_text(code, "utf-8")
        assert lifelong.run("example.toml", overrides={"agent.epochs": 1}, progress=False).finished


def test_the_example_files_run_together():
    policy, model = f"{ROOT}/examples/policies.py:cautious", f"{ROOT}/examples/models.py:residual"
    result = lifelong.run(
        "digits", policy, overrides={"agent.model": model, "agent.preset": "fast"}, progress=False
    )
    assert result.average_accuracy > 0.85 and {task.route for task in result.tasks} == {"fresh", "transfer"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
