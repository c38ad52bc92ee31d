"""`refold optimize` beside other optimizers and beside a plain copy, each as a whole process."""

import sys
from dataclasses import dataclass
from pathlib import Path

import onnx
from harness import Bench, megabytes, print_figure, print_heading, print_mean, print_row
from peer import PEERS
from process import Command, Usage, best_of

SIMPLIFIERS = ("onnxsim", "onnxslim")
COPY_REPEATS = 5


@dataclass(frozen=True)
class Outcome:
    usage: Usage
    nodes: int | None  # None without a result

    @property
    def is_timed(self) -> bool:
        return self.usage.stopped or not self.usage.status

    def time_cell(self) -> str:
        return f"{'>' * self.usage.stopped}{self.usage.seconds:.3f}" if self.is_timed else "failed"


def count_graph_nodes(graph: onnx.GraphProto | onnx.FunctionProto) -> int:
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count_graph_nodes, bodies))


def count_nodes(path: Path) -> int:
    model = onnx.load(path, load_external_data=False)
    return count_graph_nodes(model.graph) + sum(map(count_graph_nodes, model.functions))


def copy_command(model: Path, result: Path) -> Command:
    return ["sh", "-c", 'cp "$0" "$1" && sync "$1"', model, result]


def run_tools(bench: Bench, model: Path) -> dict[str, Outcome]:
    result = bench.scratch / "result.onnx"

    def run(command: Command, cap_seconds: int) -> Outcome:
        usage = best_of(3, command, cap_seconds, patience_seconds=1)
        nodes = None if usage.status else count_nodes(result)
        result.unlink(missing_ok=True)
        return Outcome(usage, nodes)

    optimize: Command = [bench.program, "optimize", model, result]
    outcomes = {
        "copy": run(copy_command(model, result), 600),
        "refold": run([*optimize, "--no-verify"], 600),
        "verified": run([*optimize, "--device", "cpu"], 600),
    }
    for outcome in outcomes.values():
        outcome.usage.check()
    script = Path(__file__).with_name("peer.py")
    return outcomes | {peer: run([sys.executable, script, peer, model, result], bench.peer_seconds) for peer in PEERS}


def speedups(results: dict[str, dict[str, Outcome]], ours: str, peers: tuple[str, ...]) -> list[float]:
    """Over the fastest of `peers`, for each model on which one of them did not fail."""
    ratios = []
    for outcomes in results.values():
        if seconds := [outcomes[peer].usage.seconds for peer in peers if outcomes[peer].is_timed]:
            ratios.append(min(seconds) / outcomes[ours].usage.seconds)
    return ratios


def print_node_counts(bench: Bench, results: dict[str, dict[str, Outcome]]) -> None:
    print_heading("Nodes, without Constants", "model", "original", "refold", "best peer", *PEERS)
    totals = [0, 0, 0]
    for name, outcomes in results.items():
        original, peers = count_nodes(bench.models[name]), [outcomes[peer].nodes for peer in PEERS]
        counts = [original, outcomes["refold"].nodes or 0, min((n for n in peers if n is not None), default=original)]
        totals = [total + count for total, count in zip(totals, counts, strict=True)]
        print_row(name, *counts, *("-" if count is None else count for count in peers))
    print_row("all", *totals, *[""] * len(PEERS))


def compare_with_peers(bench: Bench) -> None:
    print_heading("Seconds to optimize", "model", "cp and sync", "--no-verify", "--device cpu", *PEERS)
    run_tools(bench, min(bench.models.values(), key=lambda path: path.stat().st_size))  # Python compiles its imports
    results = {}
    for name, model in bench.models.items():
        results[name] = run_tools(bench, model)
        print_row(name, *(outcome.time_cell() for outcome in results[name].values()))
    print()
    print_mean("Speed-up of --no-verify over the fastest peer", speedups(results, "refold", tuple(PEERS)), at_least=8)
    print_mean("Speed-up of cp and sync alone over the fastest peer", speedups(results, "copy", tuple(PEERS)))
    print_mean(
        "Speed-up of --device cpu over the faster of onnxsim and onnxslim",
        speedups(results, "verified", SIMPLIFIERS),
        at_least=3,
    )
    print_node_counts(bench, results)


def compare_with_copy(bench: Bench) -> None:
    """The two take turns, because a disk's speed drifts."""
    name = max(bench.models, key=lambda name: bench.models[name].stat().st_size)
    model, result = bench.models[name], bench.scratch / "result.onnx"
    commands: dict[str, Command] = {
        "cp and sync": copy_command(model, result),
        "--no-verify": [bench.program, "optimize", model, result, "--no-verify"],
    }
    runs: dict[str, list[Usage]] = {tool: [] for tool in commands}
    for _ in range(COPY_REPEATS):
        for tool, command in commands.items():
            runs[tool].append(best_of(1, command).check())
            result.unlink()
    size = model.stat().st_size
    print_heading(f"Saving {name}, {megabytes(size)} MB", "command", "seconds", "peak MB")
    copy, ours = (min(usages, key=lambda usage: usage.seconds) for usages in runs.values())
    for tool, usage in zip(commands, (copy, ours), strict=True):
        print_row(tool, f"{usage.seconds:.3f}", megabytes(usage.peak_bytes))
    print()
    if size < 100e6:
        print("The targets for these two are stated for files of hundreds of megabytes.")
        return
    print_figure("Time over that of cp and sync", ours.seconds / copy.seconds, at_most=1.5)
    print_figure("Peak resident memory over the file's size", ours.peak_bytes / size, at_most=0.25)
