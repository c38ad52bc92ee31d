"""How the time and memory of a verified `refold optimize` grow from 100,000 nodes to 1,000,000."""

from graphs import KINDS, write_graph
from harness import Bench, megabytes, print_figure, print_heading, print_row
from optimizing import count_nodes
from process import Usage, best_of

SMALL, LARGE = 100_000, 1_000_000


def optimize_graph(bench: Bench, kind: str, nodes: int) -> Usage:
    model, result = bench.scratch / "graph.onnx", bench.scratch / "result.onnx"
    write_graph(kind, nodes, model)
    usage = best_of(3, [bench.program, "optimize", model, result, "--device", "cpu"], patience_seconds=120).check()
    print_row(kind, nodes, count_nodes(result), f"{usage.seconds:.2f}", megabytes(usage.peak_bytes))
    return usage


def measure_growth(bench: Bench) -> None:
    print_heading("Growth with the size of the graph", "graph", "nodes", "left", "seconds", "peak MB")
    usages = {kind: (optimize_graph(bench, kind, SMALL), optimize_graph(bench, kind, LARGE)) for kind in KINDS}
    pairs = usages.values()
    print()
    print_figure("The worst growth in time", max(large.seconds / small.seconds for small, large in pairs), at_most=13)
    memory_growth = max(large.peak_bytes / small.peak_bytes for small, large in pairs)
    print_figure("The worst growth in memory", memory_growth, at_most=13)
    print_figure("The highest peak, in GB", max(large.peak_bytes for _, large in pairs) / 1e9, at_most=2)
