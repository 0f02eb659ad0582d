"""The figures of docs/eddo.md. The published cases and ResNet-8 need ONNCC_CORPUS.

With the path of a timeloop-model as its argument, it has that score 200 of our mappings instead.
"""

import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from oracle.common import ONNCC, Result, succeeded

TOOL = Path(ONNCC).with_name("onncc-eddo")
FILES = Path(__file__).resolve().parents[1] / "eddo"
MESH = [FILES / "mesh.yaml", FILES / "problem.yaml"]
ARCHITECTURES = {
    "eyeriss": ["-X", "preset=eyeriss"],
    "simba": ["-X", "preset=simba"],
    "grid": ["-X", "preset=grid"],
    "mesh": ["-X", f"arch={MESH[0]}", "-X", f"constraints={FILES / 'sliding.yaml'}"],
}
# Cycles and fJ/MAC, from annealing with Timeloop as the judge.
BEST_KNOWN = {
    "search-eyeriss-vgg": (5505024, 2024.22),
    "search-eyeriss-conv-s2": (86016, 5101.67),
    "search-simba-conv-s2": (112896, 16740.62),
    "search-conv1d-free": (1536, 29112.77),
}
RANDOM_LAYERS = 15
SCORED_MAPPINGS = 200

Counts = dict[tuple[str, str], tuple[int, ...]]


@dataclass
class Score:
    cycles: int
    fj_per_mac: float
    counts: Counts

    def agrees_with(self, other: "Score") -> bool:
        is_close = abs(self.fj_per_mac - other.fj_per_mac) <= 0.01
        return is_close and (self.cycles, self.counts) == (other.cycles, other.counts)


@dataclass
class Clock:
    wall: float = 0
    cpu: float = 0

    def __str__(self) -> str:
        return f"{self.wall:.2f} ({self.cpu:.2f})"


@contextmanager
def timed() -> Iterator[Clock]:
    """Its CPU seconds are those of child processes."""
    clock = Clock(-time.perf_counter(), -sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    yield clock
    clock.wall += time.perf_counter()
    clock.cpu += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def output_of(*command: object, **variables: str) -> str:
    environment = {**os.environ, **variables}
    return subprocess.check_output(list(map(str, command)), text=True, env=environment)


def tool(*arguments: object) -> Result:
    return dict(json.loads(output_of(TOOL, *arguments, "--json")))


def our_score(result: Result) -> Score:
    counts: Counts = {
        (level["name"], tensor): (moved["reads"], moved["fills"], moved["updates"])
        for level in result["levels"]
        for tensor, moved in level["tensors"].items()
    }
    return Score(result["cycles"], result["fj_per_mac"], counts)


def timeloops_score(stats: Path) -> Score:
    levels, summary = stats.read_text().split("Summary Stats")
    counts: Counts = {}
    for name, text in re.findall(r"(?s)=== (\S+) ===(.*?)(?====|\nNetworks)", levels):
        for tensor, lines in re.findall(r"(?m)^    (\w+):\n((?:        .*\n)+)", text):
            found = re.findall(r"Scalar (?:reads|fills|updates) \(per-instance\) *: (\d+)", lines)
            if found:
                counts[name, tensor] = tuple(map(int, found))
    cycles, energy = re.findall(r"(?:Cycles:|Total +=) ([\d.]+)", summary)
    return Score(int(cycles), float(energy), counts)


def inputs_of(case: Path) -> list[Path]:
    is_template = "{{" in (case / "arch.yaml").read_text()
    names = ["flat-input"] if is_template else ["arch", "problem", "constraints", "mapper"]
    return [path for name in [*names, "ert"] if (path := case / f"{name}.yaml").exists()]


def problem_of(sizes: dict[str, int]) -> str:
    return re.sub(r"instance: .*", f"instance: {sizes}", MESH[1].read_text())


def check_published(cases: list[Path]) -> bool:
    agreed, worst = 0, 0.0
    for case in cases:
        ours = our_score(tool("model", *inputs_of(case), case / "mapping.yaml", "--rule", "2024"))
        published = timeloops_score(case / "stats.txt")
        agreed += ours.agrees_with(published)
        worst = max(worst, abs(ours.fj_per_mac - published.fj_per_mac))
    print(f"{agreed} of {len(cases)} published cases agree, within {worst:.4f} fJ/MAC.\n")
    return agreed == len(cases)


def search(case: Path, *flags: str) -> bool:
    with timed() as clock:
        found = tool("map", *inputs_of(case), *flags)
    cycles, energy = found["cycles"], round(found["fj_per_mac"], 2)
    known = BEST_KNOWN[case.name]
    published = timeloops_score(case / "stats.txt")
    print(
        f"| {' '.join([case.name, *flags])} | {published.cycles:,}; {published.fj_per_mac:.2f} "
        f"| {known[0]:,}; {known[1]:.2f} | {cycles:,}; {energy:.2f} | {clock} "
        f"| {found['search']['evaluated'] / clock.cpu:,.0f} |",
        flush=True,
    )
    if "edp" in (case / "mapper.yaml").read_text() and not flags:
        is_as_good = cycles * energy <= known[0] * known[1]
    else:
        is_as_good = energy <= known[1] and (cycles <= known[0] or bool(flags))
    return is_as_good and found == tool("map", *inputs_of(case), *flags)


def check_searches(folder: Path) -> bool:
    print("| Case | Published | Best known | Ours | Seconds (CPU) | Mappings a CPU second |")
    print("|---|--:|--:|--:|--:|--:|")
    passed = [search(folder / name) for name in BEST_KNOWN]
    passed.append(search(folder / "search-eyeriss-conv-s2", "--optimize", "energy"))
    return all(passed)


def check_brute_force(folder: Path) -> bool:
    """With few steps, so that the spaces are annealed."""
    Path("small.yaml").write_text(problem_of({"C": 2, "M": 2, "R": 3, "P": 4}))
    agreed = []
    for files in (inputs_of(folder / "conv1d-oc-3level"), [MESH[0], Path("small.yaml")]):
        for goal in ("delay", "energy", "edp"):
            whole, part = (
                tool("map", *files, "--optimize", goal, "--steps", n) for n in (0, 40000)
            )
            is_equal = all(whole[key] == part[key] for key in ("cycles", "fj_per_mac"))
            agreed.append(is_equal and not part["search"]["exhaustive"])
    print(f"\n{sum(agreed)} of {len(agreed)} searches equal brute force.\n")
    return all(agreed)


def check_random_programs(name: str, seed: int) -> bool:
    settings = ["-v", f"seed={seed}", "-v", f"count={RANDOM_LAYERS}"]
    Path("layers.ir").write_text(output_of("awk", *settings, "-f", FILES / "layers.awk"))
    flags = ["-t", "eddo", *ARCHITECTURES[name], "-X", "strategy=random", "-X", "tiles=1"]
    with timed() as clock:
        succeeded("submit", "layers.ir", *flags, "--no-daemon", "-o", name)
    counts = f"{name}.counts"
    output_of(
        ONNCC,
        "verify",
        "layers.ir",
        *flags,
        ONNCC_EDDO_SHUFFLE=str(seed),
        ONNCC_EDDO_PROFILE=counts,
    )
    report = Path(name) / "report.json"
    mapped = sum(layer["module"] == "eddo" for layer in json.loads(report.read_text())["layers"])
    agrees = output_of("jq", "--slurpfile", "lines", counts, "-f", FILES / "counts.jq", report)
    print(f"{name}: {mapped} random layers are exact; all generated in {clock} s.", flush=True)
    return agrees.strip() == "true"


def time_large_layer(preset: str) -> None:
    """The problem of search-eyeriss-conv-s2, whose harness runs it once."""
    weights = [i * 37 % 255 - 127 for i in range(32 * 3 * 3 * 3)]
    Path("large.ir").write_text(
        f"onncc-ir 1 graph(%x: u8[1,3,224,224]) {{ %w = const i8[32,3,3,3] {weights}\n"
        "%y = onnx.ConvInteger:17 %x, %w {strides = [2, 2], pads = [1, 1, 1, 1]}\n return %y }"
    )
    flags = ["-t", "eddo", *ARCHITECTURES[preset], "--no-daemon", "-o", "large"]
    with timed() as generating:
        report = succeeded("submit", "large.ir", *flags)
    output_of("make", "-s", "-C", "large", "BUILD=../built")
    with timed() as running:
        output_of("built/harness")
    output_of("rm", "-r", "built", "large")
    print(f"{preset}: {report['macs']:,} MACs mapped in {generating} s, emulated in {running} s.")


def verify_resnet(folder: Path, preset: str) -> None:
    flags = ["-t", "eddo", *ARCHITECTURES[preset], "--data", folder / "test_data_set_0"]
    counts = Path(f"resnet-{preset}.counts")
    output_of(
        ONNCC, "verify", folder / "model.onnx", *flags, "-o", "net", ONNCC_EDDO_PROFILE=str(counts)
    )
    report = json.loads(Path("net/report.json").read_text())
    mappings = [layer["mapping"] for layer in report["layers"] if "mapping" in layer]
    lines = counts.read_text().splitlines()[: len(mappings)]
    emulated = sum(json.loads(line)["cycles"] for line in lines)
    estimated = sum(mapping["executed"]["cycles"] for mapping in mappings)
    host = report["estimate"]["cycles"] - estimated
    print(
        f"{preset}: ResNet-8 verifies. Its {len(mappings)} layers take {emulated:,} cycles "
        f"(estimate {estimated:,}) and {report['estimate']['microjoules']:.1f} uJ; "
        f"the host {host:,} cycles.",
        flush=True,
    )


def sections(path: Path, *keys: str) -> str:
    parts = re.split(r"(?m)^(?=\w)", path.read_text())
    return "".join(part for part in parts if part.split(":")[0] in keys)


def random_problem(chance: random.Random) -> str:
    sizes = {name: chance.choice([1, 2, 3, 4, 6, 8, 12, 14]) for name in "CMPQ"}
    sizes |= {name: chance.choice([1, 2, 3, 3, 5]) for name in "RSN"}
    sizes |= {name: chance.choice([1, 1, 1, 2]) for name in ("Wstride", "Hstride", "Wdilation")}
    return problem_of(sizes)


def uses_links(result: Result) -> bool:
    return any(t["forwards"] for level in result["levels"] for t in level["tensors"].values())


def check_against_timeloop(timeloop: Path, cases: list[Path]) -> bool:
    """Best and random mappings of the published problems, and random ones of random problems."""
    cases = [case for case in cases if case.name.startswith(("search", "conv1d-spatial"))]
    agreed = linked = 0
    for seed in range(SCORED_MAPPINGS):
        case = cases[seed % len(cases)]
        flat, energy = case / "flat-input.yaml", case / "ert.yaml"
        is_published = seed < 8 * len(cases)
        problem = sections(flat, "problem") if is_published else random_problem(random.Random(seed))
        design = sections(flat, "architecture") + sections(energy, "ERT")
        wants_links = seed % 4 == 1 and not is_published
        limits = [flat] if is_published else [FILES / "sliding.yaml"] if wants_links else []
        if seed % 2 and not is_published:
            design = MESH[0].read_text()
        # Timeloop's model refuses constraints, even with the mappings that its mapper made of them.
        Path("input.yaml").write_text(f"{design}\n{problem}")
        how = ["--steps", "20000"] if seed < 2 * len(cases) else ["--random"]
        tries = range(seed, seed + (100 if wants_links else 1))
        for ours in (tool("map", *limits, "input.yaml", "--seed", n, *how) for n in tries):
            if uses_links(ours):
                break
        command = [str(timeloop), "input.yaml", "eddo.map.yaml"]
        subprocess.run(command, capture_output=True, check=True)
        theirs = timeloops_score(Path("timeloop-model.stats.txt"))
        if not theirs.agrees_with(our_score(ours)):
            print(f"{seed}: {ours['loops']}\n  {theirs}\n  {our_score(ours)}", flush=True)
        agreed += theirs.agrees_with(our_score(ours))
        linked += uses_links(ours)
    print(f"Timeloop scores {agreed} of {SCORED_MAPPINGS} mappings as we do; {linked} use links.")
    return agreed == SCORED_MAPPINGS


def main() -> int:
    corpus = Path(os.environ["ONNCC_CORPUS"]).resolve()
    timeloop = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else None
    cases = sorted(path.parent for path in corpus.glob("eddo/*/stats.txt"))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        if timeloop:
            return not check_against_timeloop(timeloop, cases)
        passed = [check_published(cases), check_searches(corpus / "eddo")]
        passed.append(check_brute_force(corpus / "eddo"))
        passed += [check_random_programs(name, seed) for seed, name in enumerate(ARCHITECTURES)]
        for preset in ("eyeriss", "simba"):
            time_large_layer(preset)
            verify_resnet(corpus / "models" / "tiny" / "resnet8_qdq", preset)
    print("All results are as they must be." if all(passed) else f"FAILED: {passed}")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
