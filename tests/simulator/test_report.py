import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from lifelong.simulator.journal import Cost, Entry
from lifelong.simulator.metrics import Scoreboard
from lifelong.simulator.report.answers import answers, losses
from lifelong.simulator.report.drawing import ROUTES
from lifelong.simulator.report.heat_map import block_means
from lifelong.simulator.report.page import write_report
from lifelong.simulator.result import Manifest, Result

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
in_a_browser = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


def made_up_journal(count, names=()):
    """A run that trains nothing. Shared experts lose a little, and every fifth task rests on a backbone."""
    rng, board, tasks_of, journal = np.random.default_rng(0), Scoreboard(), {}, []
    names = [*names, *(f"task {number + 1}" for number in range(len(names), count))]
    now = {}
    parts = {
        "cell:dense3(0)": {"type": "cell", "cell": "dense3(0)"},
        "extractor:1": {"type": "extractor", "parameters": 11_000_000, "architecture": {"timm": "resnet18"}},
    }
    for position, name in enumerate(names):
        route = ("fresh", "regularize", "transfer", "reuse", "fresh", "reuse", "reuse")[position % 7]
        source = journal[rng.integers(position)] if route != "fresh" else None
        is_new = route in ("fresh", "transfer")
        expert = f"expert:{len(tasks_of) + 1}" if is_new else source.expert
        own = tasks_of.setdefault(expert, [])
        scores = {old: now[old] * rng.uniform(0.9, 0.99) for old in own if route == "regularize"}
        board.add(position, "accuracy", scores := scores | {position: rng.uniform(0.7, 1)})
        now |= scores
        own.append(position)
        nodes, links = {f"task:{name}": {"type": "task"}}, [(f"task:{name}", "solves")]
        if is_new:
            part = list(parts)[position % 5 == 4]
            nodes |= {expert: {"type": "expert"}, part: parts[part]}
            links += [(part, "built from"), *([(source.expert, "derived from")] if source else [])]
        edges = [{"source": expert, "target": target, "relation": relation} for target, relation in links]
        for old in sorted(set(rng.integers(position, size=8))) if position else ():
            ends = {"source": f"task:{names[old]}", "target": f"task:{name}"}
            edges.append(
                ends | {"relation": "affinity", "measure": "probe", "distance": rng.random(), "flag": None}
            )
        cost = Cost(
            seconds={"affinity": 0.25, "training": 2.0 * is_new},
            flops={"affinity": 10**8, "training": 10**9 * is_new},
            parameters=1000 * len(tasks_of),
            memory_bytes=640 * (position + 1),
            experts=len(tasks_of),
        )
        journal.append(
            Entry(
                **{
                    "name": name,
                    "kind": "classification",
                    "metric": "accuracy",
                    "route": route,
                    "method": None,
                },
                **{
                    "reason": f"reason {position + 1}.",
                    "source_task": source and source.name,
                    "expert": expert,
                },
                **{"train_size": 100, "data_sha256": "", "scores": scores, "metrics": board.metrics()},
                **{"cost": cost, "nodes": nodes, "edges": edges},
            )
        )
    return journal


def result_of(journal, folder="."):
    machine = {"device": "cpu", "precision": "fp32", "threads": 1, "versions": {}}
    facts = {"policy": "made up", "seed": 0, "setting": "task", "data_sets": {}, "notes": []}
    manifest = Manifest(scenario={"name": "made up"}, task_count=len(journal), environment=machine, **facts)
    return Result.of(Path(folder), manifest, journal, 0)


def rescored(*rows):
    """A journal with these changed scores."""
    board, journal = Scoreboard(), []
    for entry, scores in zip(made_up_journal(len(rows)), rows, strict=True):
        board.add(len(journal), "accuracy", scores)
        journal.append(entry.model_copy(update={"scores": scores, "metrics": board.metrics()}))
    return journal


def page_of(result):
    page = write_report(result).read_text("utf-8")
    for picture in re.findall(r"<svg.*?</svg>", page, re.DOTALL):
        ElementTree.fromstring(picture)
    assert not re.search(r"\b(nan|inf|None)\b", page)
    return page


def test_the_answers_name_the_weakest_task_and_the_one_most_forgotten():
    result = result_of(rescored({0: 0.9}, {0: 0.8, 1: 0.6}, {0: 0.5, 1: 0.55, 2: 0.7}, {0: 0.52, 3: 0.4}))
    assert losses(result) == [("task 1", "90.0%", "52.0%", "task 3"), ("task 2", "60.0%", "55.0%", "task 3")]
    found = answers(result, losses(result))
    assert [one.figure for one in found.values()] == ["54.2%", "14.3 points", "5 s", "2 experts"]
    assert found["scores"].sentences == ["The weakest task is task 4, at 40.0%."]
    headings = re.findall(r"<h2.*?>(.*?)</h2>", page_of(result))
    assert headings == [one.question for one in found.values()]


def test_the_hardest_hit_lost_the_most_points():
    assert losses(result_of(rescored({0: 0.03}, {1: 0.9}, {0: 0.0, 1: 0.5, 2: 0.7})))[0].task == "task 2"


def test_an_error_is_forgotten_when_it_rises():
    journal = rescored({0: 2.0}, {0: 3.0, 1: 5.0}, {1: 4.0, 2: 1.0})
    blank = Scoreboard().metrics()
    result = result_of([one.model_copy(update={"metric": "root_pehe", "metrics": blank}) for one in journal])
    assert losses(result) == [("task 1", "√PEHE 2", "√PEHE 3", "task 2")]
    assert "accuracy" not in page_of(result)


def test_a_single_task_has_no_charts_of_time():
    page = page_of(result_of(made_up_journal(1)))
    assert "No task was scored twice" in page and "after task" not in page and "reason 1." in page


def test_missing_scores_leave_gaps():
    result = result_of(rescored({0: None}, {0: 0.8, 1: None}, {0: None, 1: 0.5, 2: 0.7}))
    page = page_of(result)
    assert "The weakest task is task 2, at 50.0%" in page and 'data-name="final">not measured' in page
    assert "No task was scored twice" in page_of(result_of(rescored({0: None}, {1: None})))


def test_a_thousand_tasks_make_a_page_of_modest_size():
    page = page_of(result_of(made_up_journal(1000)))
    assert len(page) < 2_500_000 and "reason 1000." in page and "tasks 991 to 1000" in page
    assert "resnet18, 11 M parameters" in page


def test_blocks_average_what_was_measured():
    values = np.array([[1, np.nan, np.nan], [2, 6, np.nan], [4, 5, 7]])
    assert np.array_equal(block_means(values, 2), [[3, np.nan], [4.5, 7]], equal_nan=True)


def test_routes_differ_in_shape_as_well_as_colour():
    assert len({one.shape for one in ROUTES.values()}) == len({one.colour for one in ROUTES.values()}) == 5


VISIT = """
const frame = document.querySelector("iframe"), page = frame.contentDocument, seen = {};
const all = query => [...page.querySelectorAll(query)];
function hover(element, across = 0.5, down = 0.5) {
  element.scrollIntoView({block: "center"});
  const box = element.getBoundingClientRect();
  const at = {clientX: box.left + across * box.width, clientY: box.top + down * box.height, bubbles: true};
  page.elementFromPoint(at.clientX, at.clientY).dispatchEvent(new PointerEvent("pointermove", at));
  return page.getElementById("tip").innerText;
}
const marks = all("#memory [data-tip*=solved]");
const visible = () => marks.filter(one => one.getClientRects().length).length;
seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
seen.requests = frame.contentWindow.performance.getEntriesByType("resource").length;
seen.injected = all("img, marquee").length;
seen.cell = hover(all("[data-cells]")[0], 0.5 / 9, 1.5 / 9);
seen.reading = hover(all(".reading")[0], 0.5, 0.02);
seen.at_end = visible();
const slider = page.querySelector("#stepper input");
slider.value = 3;
slider.dispatchEvent(new Event("input"));
seen.at_three = visible();
all("#stepper button")[0].click();
seen.at_two = visible();
seen.decision = page.querySelector("#stepper dl").innerText;
document.body.textContent = JSON.stringify(seen);
"""


@in_a_browser
def test_in_a_phone_sized_browser_it_fits_shows_values_and_steps_through_time():
    names = ['<img src="x"> & <marquee>', "</script>" + "long" * 30]
    result = result_of(made_up_journal(9, names))
    page = html.escape(page_of(result))
    Path("phone.html").write_text(
        f'<meta charset="utf-8"><iframe width="360" height="700" srcdoc="{page}"></iframe>'
        f"<script>onload = () => {{{VISIT}}}</script>",
        "utf-8",
    )
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [
        CHROMIUM,
        *options,
        f"--user-data-dir={Path('profile').resolve()}",
        Path("phone.html").resolve().as_uri(),
    ]
    printed = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", printed, re.DOTALL)[1]))
    assert (seen["overflow"], seen["requests"], seen["injected"]) == (0, 0, 0)
    assert (
        seen["cell"]
        == f"after {names[1]}\nscored on {names[0]}\naccuracy (%): {100 * result.scores[1, 0]:.1f}"
    )
    assert seen["reading"] == f"After task 9\naverage: {result.scores[-1].mean():.1%}"
    assert (seen["at_end"], seen["at_three"], seen["at_two"]) == (9, 3, 2)
    assert "reason 2." in seen["decision"] and f"regularize from {names[0]}" in seen["decision"]
