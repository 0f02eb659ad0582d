"""usage: python -m clients.editor SCENE MODEL

An editor made of python-lsp-jsonrpc, which runs `onncc rpc`. Every message that passes, in either
direction, is checked against the schema."""

import os
import queue
import resource
import subprocess
import sys
import threading
from pathlib import Path

from pylsp_jsonrpc.endpoint import Endpoint
from pylsp_jsonrpc.exceptions import JsonRpcException
from pylsp_jsonrpc.streams import JsonRpcStreamReader, JsonRpcStreamWriter

from clients.schemas import validator

PATIENCE_S = 60
HANG = {"target": "faulty", "options": {"fault": "hang"}}


class Editor:
    def __init__(self, model, *flags):
        self.model = model
        self.process = subprocess.Popen(
            ["onncc", "rpc", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.sent, self.received = [], []
        self.batch = None
        self.progress = queue.Queue()
        self.writer = JsonRpcStreamWriter(self.process.stdin)
        self.endpoint = Endpoint({"$/progress": self.progress.put}, self.send)
        reader = JsonRpcStreamReader(self.process.stdout)
        self.listener = threading.Thread(target=reader.listen, args=[self.receive], daemon=True)
        self.listener.start()

    def send(self, message):
        if self.batch is None:
            self.sent.append(message)
            self.writer.write(message)
        else:
            self.batch.append(message)

    def receive(self, message):
        self.received.append(message)
        for part in parts(message):
            self.endpoint.consume(part)

    def job(self, **params):
        plugins = [os.environ["ONNCC_PLUGIN_PATH"]]
        return {"cwd": os.getcwd(), "plugin_path": plugins, "model": self.model} | params

    def ask(self, method, params=None):
        return self.endpoint.request(method, params).result(PATIENCE_S)

    def start_hanging(self, **params):
        """Returns once the job has left the queue."""
        job = self.job(**HANG, **params, workDoneToken="stuck")
        future = self.endpoint.request("inspect", job)
        while self.progress.get(timeout=PATIENCE_S)["value"]["kind"] != "report":
            pass
        return future

    def leave(self, status=0):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE_S) == status
        self.listener.join()
        requests = {part.get("id"): part for message in self.sent for part in parts(message)}
        for message in self.received:
            validator("rpc").validate(message)
            for answer in (part for part in parts(message) if "id" in part):
                request = requests[answer["id"]]
                is_rejected = answer.get("error", {}).get("code") in (-32601, -32602)
                assert validator("rpc").is_valid(request) != is_rejected, (request, answer)
                if not is_rejected:
                    validator("rpc", request["method"]).validate(answer)


def parts(message):
    return message if isinstance(message, list) else [message]


def error_code(future):
    error = future.exception(PATIENCE_S)
    assert isinstance(error, JsonRpcException)
    return error.code


def every_method(model):
    editor = Editor(model)
    hello = editor.ask("initialize", {"processId": os.getpid(), "capabilities": {}, "protocol": 1})
    editor.endpoint.notify("initialized", {})
    version = subprocess.check_output(["onncc", "--version"], text=True).split()[1]
    assert hello["serverInfo"] == {"name": "onnccd", "version": version}

    described = validator("rpc").schema["$defs"]["job_params"]["properties"]
    assert hello["capabilities"]["parameters"] == list(described)
    for wrong in ({"threads": 2}, {"cwd": "."}, {"constants": {"x": "x"}}, {"plugin_path": ["."]}):
        assert error_code(editor.endpoint.request("inspect", {"model": model} | wrong)) == -32602

    calibration = str(Path(model).parent / "seven")
    for target in editor.ask("targets")["targets"]:
        job = editor.job(target=target["name"], quantize="int8", calibration=calibration)
        result = editor.ask("compile", job | {"output": target["name"]})
        assert result["status"] == "done" and Path(result["bundle"], "report.json").exists()
    dumped = ["legalise", "remove-dead"]
    passes = editor.ask("inspect", editor.job(verbosity=2, dump_after=dumped))["passes"]
    assert {each["name"] for each in passes if "ir" in each} == set(dumped)
    assert editor.ask("targets", {"target": "x86_64"})["target"] == "x86"

    cache = {"cache": str(Path("cache").resolve())}
    job = editor.job(target="c", output="cached", **cache)
    assert [editor.ask("compile", job)["cache"]["outcome"] for _ in range(2)] == ["miss", "hit"]
    assert editor.ask("cache/stats", cache)["entries"] == 1
    assert editor.ask("cache/clear", cache)["entries"] == 0

    stuck = editor.start_hanging(memory_mb=0)
    assert editor.ask("status")["jobs"]["running"] == 1
    (listed,) = editor.ask("jobs")["jobs"]
    soft, hard = resource.prlimit(listed["worker_pid"], resource.RLIMIT_DATA)
    assert soft == hard
    assert editor.ask("cancel", {"job": listed["job"]}) == {"cancelled": 1}
    assert error_code(stuck) == -32800
    editor.endpoint.notify("$/cancelRequest", {"id": "long gone"})
    assert editor.ask("shutdown") is None
    assert {message["method"] for message in editor.sent} >= set(hello["capabilities"]["methods"])
    editor.process.wait(PATIENCE_S)
    editor.leave(status=3)


def batch(model):
    editor = Editor(model, "--no-daemon")
    editor.batch = []
    compiled = editor.endpoint.request("compile", editor.job(target="c", output="bündle"))
    editor.endpoint.notify("$/setTrace", {"value": "off"})
    unknown = editor.endpoint.request("textDocument/hover", {})
    mistyped = editor.endpoint.request("inspect", editor.job(dims={"N": "many"}))
    status = editor.endpoint.request("status")
    hello = editor.endpoint.request("initialize")
    messages, editor.batch = editor.batch, None
    editor.send(messages)
    # The input ends before the job does.
    editor.leave()
    assert [len(message) for message in editor.received] == [5]
    described = validator("rpc").schema["$defs"]
    assert set(hello.result(0)["capabilities"]["methods"]) <= set(described)
    assert compiled.result(0)["bundle"] == "bündle" and status.result(0)["socket"] is None
    assert (error_code(unknown), error_code(mistyped)) == (-32601, -32602)


def progress_and_cancelling(model):
    editor = Editor(model)
    editor.ask("compile", editor.job(target="c", output="bundle", recompile=True, workDoneToken=7))
    told = [editor.progress.get_nowait() for _ in range(editor.progress.qsize())]
    first, *reports, last = [each["value"] for each in told]
    assert {each["token"] for each in told} == {7}
    assert (first["kind"], last["kind"]) == ("begin", "end")
    assert {each["kind"] for each in reports} == {"report"}
    percentages = [each["percentage"] for each in reports]
    assert len(reports) > 2 and percentages == sorted(percentages)

    stuck = editor.start_hanging()
    editor.endpoint.notify("$/cancelRequest", {"id": editor.sent[-1]["id"]})
    assert error_code(stuck) == -32800
    assert editor.received[-2]["params"] == {"token": "stuck", "value": {"kind": "end"}}
    assert editor.ask("jobs") == {"jobs": []}
    editor.leave()


def diagnostics(model):
    editor = Editor(model)

    def first(status, **params):
        result = editor.ask("inspect", editor.job(**params))
        assert result["status"] == status, result
        return result["diagnostics"][0]

    floats = first("refused", target="gap9")
    assert (floats["id"], floats["node"]) == ("quant.needed", "/0/0.0/Conv")
    assert floats["operator"] == "Conv" and "--quantize" in floats["remedy"]
    Path("typo").mkdir()
    Path("typo/graph.nnef").write_text(
        "version 1.0;\ngraph g(x) -> (y) {\n  x = external(shape = [2]);\n  y = rellu(x);\n}\n"
    )
    typo = first("refused", model="typo")
    assert (typo["file"], typo["line"], typo["column"]) == ("typo/graph.nnef", 4, 7)
    assert typo["excerpt"][typo["caret"] :].startswith("rellu")
    assert first("refused", target="c", ceilings={"host_layers": 0})["id"] == "budget.exceeded"
    assert first("misused", target="z80")["id"] == "usage.target"
    assert first("failed", target="faulty", options={"fault": "crash"})["id"] == "service.crash"
    editor.leave()


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
