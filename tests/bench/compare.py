"""Races x86 bundles against other runtimes, and prints the tables of docs/performance.md.

Use an otherwise idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.chart import draw
from bench.models import FLOAT_MODELS, INT8_MODELS, OTHER_MODELS, TRAINED_MODEL, export, inputs_of
from bench.peers import PEERS
from bench.race import OURS, Entry, Outcome, race
from oracle.common import ONNCC, load_tensor, session

MAX_ERROR = 1e-4
BATCH = 8
RUNTIME = PEERS[0]
Column = tuple[str, Callable[[Outcome], str]]


def peak_gflops() -> float:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(__file__).with_name("peak.c")
        subprocess.run(["cc", "-O3", "-march=native", source, "-o", f"{scratch}/peak"], check=True)
        return float(subprocess.check_output([f"{scratch}/peak"]))


def exported(names: list[str], folder: Path, batch: int = 1) -> Iterator[Entry]:
    for name in names:
        yield Entry(name, export(name, folder, batch), inputs_of(name, batch))


def public_models() -> Iterator[Entry]:
    corpus = os.environ.get("ONNCC_CORPUS")
    if not corpus:
        print("skipped: ONNCC_CORPUS is not set")
    for model in sorted(Path(corpus).glob("models/public/*/model.onnx")) if corpus else []:
        ports = session(model, optimise=False).get_inputs()
        data = model.parent / "test_data_set_0"
        inputs = {port.name: load_tensor(data / f"input_{i}.pb") for i, port in enumerate(ports)}
        yield Entry(model.parent.name, model, inputs)


def figure(name: str, threads: int, field: str, form: str) -> Callable[[Outcome], str]:
    def cell(outcome: Outcome) -> str:
        figures = outcome.by_threads[threads].get(name)
        return format(getattr(figures, field), form) if figures else "fails"

    return cell


def print_table(title: str, outcomes: list[Outcome], columns: list[Column]) -> None:
    print(f"\n{title}\n\n| Model | {' | '.join(heading for heading, _ in columns)} |")
    print("|---|" + "--:|" * len(columns))
    for outcome in outcomes:
        print(f"| {outcome.name} | {' | '.join(cell(outcome) for _, cell in columns)} |")


def print_speeds(outcomes: list[Outcome], peers: list[str], threads: int) -> None:
    rivals = {RUNTIME: [RUNTIME]} | ({"the fastest": peers} if len(peers) > 1 else {})
    columns = [(name, figure(name, threads, "latency_ms", ".3f")) for name in [OURS, *peers]]

    def speed(among: list[str]) -> Callable[[Outcome], str]:
        return lambda outcome: f"{outcome.speed(threads, among):.2f}"

    columns += [(f"Over {label}", speed(among)) for label, among in rivals.items()]
    print_table(f"Milliseconds on {threads} thread(s):", outcomes, columns)
    for label, among in rivals.items():
        mean = statistics.geometric_mean(outcome.speed(threads, among) for outcome in outcomes)
        print(f"\nGeometric mean over {label}: {mean:.2f}")


def print_costs(outcomes: list[Outcome], peers: list[str], threads: int, peak: float) -> None:
    def share_of_peak(outcome: Outcome) -> str:
        gflops = 2 * outcome.macs / outcome.by_threads[threads][OURS].latency_ms / 1e6
        return f"{gflops / peak / threads:.0%}"

    def side_by_side(field: str) -> Callable[[Outcome], str]:
        cells = [figure(name, threads, field, ".0f") for name in [OURS, *peers]]
        return lambda outcome: " / ".join(cell(outcome) for cell in cells)

    columns: list[Column] = [
        ("Of peak", share_of_peak),
        ("Error", lambda outcome: f"{outcome.error:.0e}" if outcome.error else "0"),
        ("First result, ms", side_by_side("start_up_ms")),
        ("Peak memory, MiB", side_by_side("memory_mib")),
        ("To a program, s", lambda outcome: f"{outcome.build_seconds:.1f}"),
    ]
    everyone = " / ".join([OURS, *peers])
    print_table(f"With a peak of {peak:.0f} GFLOP/s a core; {everyone}:", outcomes, columns)


def parse_arguments(suites: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=suites, help=f"{', '.join(suites)}, or models")
    parser.add_argument("--peers", nargs="+", choices=PEERS[1:], help="beside onnxruntime")
    parser.add_argument("--threads", nargs="+", type=int)
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--chart", type=Path, help="where to draw the float suite, as SVG")
    parser.add_argument("--folder", type=Path, default=Path(ONNCC).parent / "bench-models")
    return parser.parse_args()


def main() -> int:
    suites: dict[str, Callable[[Path], Iterator[Entry]]] = {
        "float": lambda folder: exported(FLOAT_MODELS, folder),
        "int8": lambda folder: exported(INT8_MODELS, folder),
        "other": lambda folder: exported([*OTHER_MODELS, TRAINED_MODEL], folder),
        "public": lambda _: public_models(),
        "batch": lambda folder: exported(["resnet18", "mobilenet_v2", "minilm"], folder, BATCH),
    }
    arguments = parse_arguments(list(suites))
    agree = True
    for name in arguments.names:
        print(f"\n## {name}", flush=True)
        folder = arguments.folder
        entries = suites[name](folder) if name in suites else exported([name], folder)
        peers = [RUNTIME, *(arguments.peers or (PEERS[1:] if name == "float" else []))]
        threads = arguments.threads or ([1] if name in ("other", "public") else [1, 2])
        outcomes = [race(entry, peers, threads, arguments.turns) for entry in entries]
        if not outcomes:
            continue
        for count in threads:
            print_speeds(outcomes, peers, count)
        print_costs(outcomes, peers, threads[0], peak_gflops())
        # The public models are judged by their own tolerances, in tests/e2e/models.sh.
        agree &= name == "public" or all(outcome.error <= MAX_ERROR for outcome in outcomes)
        if name == "float" and arguments.chart:
            draw(outcomes, peers, arguments.chart)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
