"""The command line. Each command imports what it needs, so that the light ones start at once."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lifelong.simulator.scoring_plan import CHECKPOINTS
from lifelong.streams.errors import InputError

if TYPE_CHECKING:
    from lifelong.simulator.result import Result

app = typer.Typer(
    help="Simulate lifelong-learning agents on task streams.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
ScenarioArgument = Annotated[
    str,
    typer.Argument(help="A built-in name (see `lifelong list`), a TOML file, or a TASK/CLASS/image folder."),
]
SeedOption = Annotated[int, typer.Option(help="Seeds the splits and all learning.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a scenario key by its dotted path."),
]
OutOption = Annotated[
    Path | None, typer.Option(help="A new or empty folder for the results. Default: under runs/.")
]
DeviceOption = Annotated[
    str, typer.Option(help="cpu, cuda, cuda:1, …; auto takes a CUDA GPU if there is one.")
]
NoCacheOption = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the outcome cache.")]
RegretOption = Annotated[
    bool, typer.Option("--regret", help="Try the oracle's routes at each decision, off the ledger.")
]
CheckpointsOption = Annotated[
    int, typer.Option(help="How often a long stream is scored in full, where each task moves many scores.")
]
TensorBoardOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Log scores for TensorBoard.")]
RunArgument = Annotated[Path, typer.Argument(help="A run folder.")]
PolicyAgainOption = Annotated[
    str | None, typer.Option(help="Your own policy again, as file.py:name. Default: the run's built-in one.")
]
SetAgainOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Pass your own code again, such as agent.model=file.py:factory."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


@app.command()
def run(
    scenario: ScenarioArgument,
    policy: Annotated[str, typer.Option(help="A built-in name, file.py:name or module:name.")] = "adaptive",
    seed: SeedOption = 0,
    settings: SetOption = None,
    out: OutOption = None,
    device: DeviceOption = "auto",
    no_cache: NoCacheOption = False,
    regret: RegretOption = False,
    checkpoints: CheckpointsOption = CHECKPOINTS,
    tensorboard: TensorBoardOption = None,
    json: JsonOption = False,
) -> None:
    """Learn a stream of tasks and write its run folder and report."""
    from lifelong import api

    with redirect_stdout(sys.stderr):  # A policy's own prints must not spoil the JSON.
        result = api.run(
            scenario,
            policy,
            seed,
            overrides=_overrides(settings),
            out=out,
            device=device,
            cache=not no_cache,
            regret=regret,
            checkpoints=checkpoints,
            tensorboard=tensorboard,
        )
    _show(result, json)


@app.command()
def resume(
    run: RunArgument,
    policy: PolicyAgainOption = None,
    settings: SetAgainOption = None,
    device: Annotated[str | None, typer.Option(help="Default: the one that the run began on.")] = None,
    no_cache: NoCacheOption = False,
    tensorboard: TensorBoardOption = None,
    json: JsonOption = False,
) -> None:
    """Go on with a run that stopped, from its last finished task."""
    from lifelong import api

    with redirect_stdout(sys.stderr):
        result = api.resume(
            run,
            policy,
            overrides=_overrides(settings),
            device=device,
            cache=not no_cache,
            tensorboard=tensorboard,
        )
    _show(result, json)


@app.command()
def learn(
    run: RunArgument,
    data: Annotated[str, typer.Argument(help="A CLASS/image folder, an .npz file, a table or a named set.")],
    name: Annotated[str, typer.Option(help="The new task's name.")],
    label: Annotated[str | None, typer.Option(help="For a table: its column of classes.")] = None,
    policy: PolicyAgainOption = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A key of the new task, such as task.kind=causal, or an agent key.",
        ),
    ] = None,
    device: DeviceOption = "auto",
    no_cache: NoCacheOption = False,
    tensorboard: TensorBoardOption = None,
    json: JsonOption = False,
) -> None:
    """Add a task to a finished run."""
    from lifelong import api
    from lifelong.simulator.scenario import build_scenario

    overrides = _overrides(settings)
    own = {f"tasks.0{key[4:]}": overrides.pop(key) for key in list(overrides) if key.startswith("task.")}
    given = {"name": "task", "tasks": [{"name": name, "data": data, "label": label}]}
    task = build_scenario(given, own, "the new task").tasks[0].model_dump(exclude_unset=True)
    with redirect_stdout(sys.stderr):
        result = api.learn(
            run,
            policy=policy,
            overrides=overrides,
            device=device,
            cache=not no_cache,
            tensorboard=tensorboard,
            **task,
        )
    _show(result, json)


@app.command()
def predict(
    run: RunArgument,
    files: Annotated[list[Path], typer.Argument(help="Images, folders of images, tables or .npy arrays.")],
    task: Annotated[str | None, typer.Option(help="Default: answer among all classes learned.")] = None,
    settings: SetAgainOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Label images or a table's rows, or estimate each row's effect."""
    from lifelong import api, console

    with redirect_stdout(sys.stderr):
        answers = api.predict(run, files, task, overrides=_overrides(settings), device=device)
    if json:
        console.print_json(answers)
    else:
        console.print_answers(answers)


@app.command()
def export(
    run: RunArgument,
    out: Annotated[Path, typer.Option(help="A new .onnx file for a task, or .graphml for the memory graph.")],
    task: Annotated[str | None, typer.Option(help="The task whose model to write.")] = None,
    settings: SetAgainOption = None,
) -> None:
    """Write a task's model as ONNX, with its preprocessing and class names; or the graph as GraphML."""
    from lifelong import api

    print(api.export(run, task, out=out, overrides=_overrides(settings)))


def _show(result: "Result", json: bool) -> None:
    from lifelong import console

    if json:
        console.print_json(result.summary())
    else:
        console.print_result(result)


@app.command()
def compare(
    scenario: ScenarioArgument,
    policy: Annotated[
        list[str],
        typer.Option(
            help="Repeat for each: a policy, joint or avalanche:STRATEGY. Others are paired with the first."
        ),
    ],
    seeds: Annotated[int, typer.Option(help="How many seeds, counting up from 0.")] = 3,
    jobs: Annotated[int, typer.Option(help="Runs at once, sharing this machine's cores.")] = 1,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    settings: SetOption = None,
    out: OutOption = None,
    device: DeviceOption = "auto",
    no_cache: NoCacheOption = False,
    regret: RegretOption = False,
    forward_transfer: Annotated[bool, typer.Option(help="Also run independent, as the reference.")] = True,
    checkpoints: CheckpointsOption = CHECKPOINTS,
    json: JsonOption = False,
) -> None:
    """Run several policies over several seeds, and write their table and report."""
    from lifelong import api, console

    with redirect_stdout(sys.stderr):
        comparison = api.compare(
            scenario,
            policy,
            seeds,
            overrides=_overrides(settings),
            out=out,
            jobs=jobs,
            scheduler=scheduler,
            device=device,
            cache=not no_cache,
            regret=regret,
            forward_transfer=forward_transfer,
            checkpoints=checkpoints,
        )
    if json:
        console.print_json(comparison.summary())
    else:
        console.print_comparison(comparison)
    if comparison.failures:
        raise typer.Exit(1)


@app.command()
def affinity(
    scenario: ScenarioArgument,
    measure: Annotated[
        str | None,
        typer.Option(
            help="A built-in name or file.py:name. Default: fisher, or the first task's own kind of measure."
        ),
    ] = None,
    seed: SeedOption = 0,
    seeds: Annotated[int, typer.Option(help="How many seeds to average, counting up from --seed.")] = 1,
    settings: SetOption = None,
    out: OutOption = None,
    device: DeviceOption = "auto",
    no_cache: NoCacheOption = False,
    json: JsonOption = False,
) -> None:
    """Measure the distance from every task to every other, and draw a heat map and the task atlas."""
    from lifelong import api, console

    with redirect_stdout(sys.stderr):
        table = api.affinity(
            scenario,
            measure,
            seed,
            seeds=seeds,
            overrides=_overrides(settings),
            out=out,
            device=device,
            cache=not no_cache,
        )
    if json:
        console.print_json(table.summary())
    else:
        console.print_affinity(table)


def _overrides(settings: list[str] | None) -> dict[str, object]:
    from lifelong.simulator.scenario import parse_override

    return dict(map(parse_override, settings or ()))


@app.command()
def metrics(
    scores: Annotated[
        Path, typer.Argument(help="A run folder, or a CSV matrix with a row for each task learned.")
    ],
    alone: Annotated[
        Path | None, typer.Option(help="Each task's score learned alone: a run or a CSV row.")
    ] = None,
    untrained: Annotated[
        Path | None, typer.Option(help="Each task's score before any learning: a CSV row.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Compute continual-learning metrics from a run or from anyone's score matrix."""
    from lifelong import api, console

    found = api.metrics(scores, alone=alone, untrained=untrained)
    if json:
        console.print_json(found)
    else:
        console.print_metrics(found)


@app.command()
def report(run: RunArgument) -> None:
    """Write a run's report.html again, also for a run that stopped early."""
    from lifelong.simulator.report.page import write_report
    from lifelong.simulator.run_folder import load

    print(write_report(load(run)))


@app.command()
def sample(
    run: RunArgument,
    task: Annotated[str, typer.Option(help="One of its generation tasks.")],
    out: Annotated[Path, typer.Option(help="A new PNG file.")],
    count: Annotated[int, typer.Option(help="Images for each mode.")] = 10,
    seed: Annotated[int, typer.Option(help="Seeds the noise.")] = 0,
) -> None:
    """Draw new images from a generation task, a row for each mode."""
    from lifelong import api

    api.sample(run, task, count, seed, out=out)
    print(out)


@app.command("list")
def list_names(json: JsonOption = False) -> None:
    """List the built-in scenarios and the installed plug-ins."""
    from lifelong import console
    from lifelong.agent.affinity import MEASURES
    from lifelong.agent.policies import POLICIES
    from lifelong.agent.regularizers import REGULARIZERS
    from lifelong.agent.search import SEARCHES
    from lifelong.simulator.scenario import built_in_scenarios, load_scenario

    sections = {
        "scenarios": {name: load_scenario(name).description for name in built_in_scenarios()},
        "policies": POLICIES.summaries(),
        "measures": MEASURES.summaries(),
        "searches": SEARCHES.summaries(),
        "regularizers": REGULARIZERS.summaries(),
    }
    if json:
        console.print_json(sections)
    else:
        for title, names in sections.items():
            console.print_facts(names, title.capitalize())


@app.command()
def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete every entry. No run folder is touched.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Show the outcome cache's place and size, or clear it."""
    from lifelong import console
    from lifelong.agent.cache_folder import CacheFolder
    from lifelong.simulator.wording import scaled

    folder = CacheFolder()
    if clear:
        folder.trim(0)
    sizes = [size for _, size, _ in folder.entries()]
    if json:
        console.print_json(
            {"folder": str(folder.path), "entries": len(sizes), "bytes": sum(sizes), "limit": folder.limit}
        )
    else:
        print(
            f"{folder.path}: {len(sizes)} entries, {scaled(sum(sizes), 'B')} of {scaled(folder.limit, 'B')}"
        )


def main() -> None:
    # torch's idle threads spin for milliseconds by default: ruinous when other work shares the cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    try:
        app(prog_name="lifelong")
    except InputError as error:
        print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(2)
