"""The daemon: what a cache hit costs, and how the supervisor bears a crowd."""

import argparse
import hashlib
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.models import export
from oracle.common import ONNCC, Result, onncc, succeeded

TOP = Path(__file__).resolve().parents[2]
DIGITS = TOP / "examples/digits"
Job = tuple[str, ...]


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def command(*arguments: object) -> None:
    subprocess.run([ONNCC, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(folder: Path) -> dict[Path, str]:
    return {path.relative_to(folder): digest(path) for path in folder.rglob("*") if path.is_file()}


def race_hits(model: Path, turns: int, scratch: Path) -> None:
    """The peer is OpenSSL's SHA-256 and the kernel's copy, with no process to start."""
    right, bundle, copy = scratch / "right", scratch / "bundle", scratch / "copy"
    submit = ("submit", model, "--target", "x86", "-o")
    command(*submit, right)
    actions: dict[str, Callable[[], object]] = {
        "new": lambda: command(*submit, bundle),
        "same": lambda: command(*submit, bundle),
        "peer": lambda: (digest(model), digests(right), shutil.copytree(right, copy)),
        "afresh": lambda: command(*submit, scratch / "afresh", "--no-cache"),
    }
    hits_before = onncc("status")["counters"]["cache_hits"]
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(turns):
        for folder in (bundle, copy, scratch / "afresh"):
            shutil.rmtree(folder, ignore_errors=True)
        for name, action in actions.items():
            times[name].append(milliseconds(action))
    if onncc("status")["counters"]["cache_hits"] != hits_before + 2 * turns:
        sys.exit("not every job was a hit")
    if digests(bundle) != digests(scratch / "afresh"):
        sys.exit("a hit gave another bundle")
    new, same, peer, afresh = (statistics.median(times[name]) for name in actions)
    print(
        f"| {model.parent.name if model.stem == 'model' else model.stem} | {new:.1f} | {same:.1f} "
        f"| {peer:.1f} | {new / peer:.2f}x | {afresh:.1f} |",
        flush=True,
    )


def mixed_jobs(count: int) -> list[Job]:
    """Repeats, first sights, jobs past the cache, inspections, and models that are refused."""
    numbers = random.Random(0)
    models = [DIGITS / "model.onnx", *sorted(TOP.glob("tests/cases/*/model.onnx"))]
    int8 = ("--quantize", "int8", "--calibration", str(DIGITS / "seven"))
    jobs: list[Job] = []
    for _ in range(count):
        plain = (str(numbers.choice(models)), "-t", numbers.choice(["x86", "c", "reference"]))
        chip = (str(models[0]), "-t", numbers.choice(["gap9", "nvdla"]))
        kinds: dict[Job, int] = {
            ("submit", *plain): 8,
            ("submit", *plain, "--name", f"net{numbers.randrange(8)}"): 4,
            ("submit", *plain, "--no-cache"): 2,
            ("submit", *chip, *int8): 2,
            ("inspect", *plain): 2,
            ("submit", str(models[0]), "-t", "gap9"): 1,
            ("submit", str(TOP / "README.md"), "-t", "c"): 1,
        }
        jobs += numbers.choices(list(kinds), list(kinds.values()))
    return jobs


def outcome(job: Job, folder: Path, *flags: str) -> tuple[Result, dict[Path, str]]:
    """All that a job says and writes, but for what may differ between two runs."""
    result = onncc(*job, *flags, *(("-o", folder) if job[0] == "submit" else ()))
    files = digests(folder)
    shutil.rmtree(folder, ignore_errors=True)
    return {key: value for key, value in result.items() if key not in ("cache", "bundle")}, files


class Sample(NamedTuple):
    request_ms: float
    command_ms: float
    resident_kb: int
    descriptors: int


def request_status() -> None:
    body = b'{"jsonrpc":"2.0","id":1,"method":"status"}'
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect(os.environ["ONNCC_SOCKET"])
        daemon.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        if b'"result"' not in daemon.recv(1 << 16):
            sys.exit("status was refused")


def sample(pid: int) -> Sample:
    """The command's time is the request's, and that of starting a process among the clients'."""
    times = milliseconds(request_status), milliseconds(lambda: command("status"))
    resident_kb = int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0])
    return Sample(*times, resident_kb, len(os.listdir(f"/proc/{pid}/fd")))


def watch(pid: int, stop: Path, *, apart: bool) -> list[Sample]:
    """It runs in a process of its own, where the clients' threads cannot hold it up. Linux shares
    the cores between sessions first, so in the clients' session it queues behind all of them."""
    if apart:
        os.setsid()
    samples = []
    while stop.parent.exists() and not stop.exists():
        samples.append(sample(pid))
        time.sleep(0.02)
    return samples


def print_times(place: str, during: list[Sample]) -> None:
    for title, name in (("The request", "request_ms"), ("`onncc status`", "command_ms")):
        times = sorted(getattr(each, name) for each in during)
        print(
            f"{title}, {place}, {len(times)} times: median {statistics.median(times):.1f} ms, "
            f"99th percentile {times[len(times) * 99 // 100]:.1f}, worst {times[-1]:.1f}"
        )


def print_footprint(before: Sample, during: list[Sample], after: Sample) -> None:
    print("\n| Supervisor | Before | Most in each quarter of the run | After |\n|---|--:|--:|--:|")
    quarters = [during[i * len(during) // 4 : (i + 1) * len(during) // 4] for i in range(4)]
    for title, name in (("Resident, kB", "resident_kb"), ("Descriptors", "descriptors")):
        peaks = ", ".join(str(max(getattr(each, name) for each in part)) for part in quarters)
        print(f"| {title} | {getattr(before, name)} | {peaks} | {getattr(after, name)} |")


def crowd(clients: int, count: int, scratch: Path) -> None:
    """A job is right if its result and bundle are those that it has without daemon or cache."""
    jobs = mixed_jobs(count)
    expected = {
        job: outcome(job, scratch / "alone", "--no-daemon", "--no-cache") for job in set(jobs)
    }
    succeeded("cache", "clear")
    pid = succeeded("daemon", "restart")["pid"]
    before = sample(pid)
    start = time.perf_counter()
    with ProcessPoolExecutor(2) as watchers, ThreadPoolExecutor(clients) as pool:
        apart = watchers.submit(watch, pid, scratch / "stop", apart=True)
        among = watchers.submit(watch, pid, scratch / "stop", apart=False)
        try:
            found = pool.map(outcome, jobs, (scratch / str(i) for i in range(count)))
            wrong = [job for job, each in zip(jobs, found, strict=True) if each != expected[job]]
        finally:
            (scratch / "stop").touch()
    seconds = time.perf_counter() - start
    statuses = Counter(expected[job][0]["status"] for job in jobs)
    print(f"\n{clients} clients, {count} jobs of {len(expected)} kinds, {seconds:.1f} s")
    print(f"wrong: {len(wrong)}; expected: {json.dumps(statuses)}")
    print("counted:", {name: n for name, n in onncc("status")["counters"].items() if n})
    print_times("from another session", apart.result())
    print_times("from the clients' session", among.result())
    print_footprint(before, apart.result(), sample(pid))
    if wrong:
        sys.exit(f"the first wrong job: {' '.join(wrong[0])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["hits", "crowd"], help="hits, crowd or both")
    parser.add_argument("--turns", type=int, default=21)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--jobs", type=int, default=2000)
    arguments = parser.parse_args()
    if not set(arguments.parts) <= {"hits", "crowd"}:
        parser.error("the parts are hits and crowd")
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(
            ONNCC_SOCKET=f"{name}/socket", ONNCC_CACHE_DIR=f"{name}/cache", ONNCC_RECOMPILE="0"
        )
        try:
            if "hits" in arguments.parts:
                resnet = export("resnet50", Path(ONNCC).parent / "bench-models")
                print("Medians, in milliseconds:\n")
                print("| Model | Hit | Hit, in place | Hash and copy | Ratio | No cache |")
                print("|---|--:|--:|--:|--:|--:|")
                for model in (DIGITS / "model.onnx", resnet):
                    race_hits(model, arguments.turns, Path(name, model.stem))
            if "crowd" in arguments.parts:
                crowd(arguments.clients, arguments.jobs, Path(name))
        finally:
            onncc("daemon", "stop")


if __name__ == "__main__":
    main()
