"""Headless Chromium, driven through the DevTools protocol on a pipe, with a real mouse and keys."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


class Browser:
    def __init__(self, channel):
        self.channel = channel
        self.unread = b""
        self.events = []
        self.last_id = 0
        self.session = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = self.channel.recv(1 << 20)
            assert more, "the browser has gone"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.channel.sendall(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            pass
        assert "result" in message, message
        return message["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1280):
        """The window is high enough for a whole page, so nothing has to be scrolled to."""
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=5000,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.events = []
        self.url = Path(path).resolve().as_uri()
        self.call("Page.navigate", url=self.url)
        while not self.heard("Page.loadEventFired"):
            self.receive()

    def complaints(self):
        """Whatever the page has fetched, thrown or logged."""
        fetched = [each["request"]["url"] for each in self.heard("Network.requestWillBeSent")]
        return (
            [url for url in fetched if url != self.url]
            + self.heard("Runtime.exceptionThrown")
            + self.heard("Log.entryAdded")
        )

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each element `e`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{elements}.map(e => {expression})")

    def text(self, selector):
        return self.each(selector, "e.innerText")[0]

    def frames(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def mouse(self, kind, x, y):
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **button)

    def hover(self, point):
        self.mouse("mouseMoved", *point)

    def drag(self, start, end):
        self.mouse("mousePressed", *start)
        self.mouse("mouseReleased", *end)

    def click(self, selector):
        frame = self.frames(selector)[0]
        middle = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2
        self.drag(middle, middle)

    def type(self, selector, text):
        self.click(selector)
        self.call("Input.insertText", text=text)


@contextlib.contextmanager
def chromium():
    """It can resolve no name. Its sandbox needs rights that containers seldom have."""
    ours, theirs = socket.socketpair()
    ours.settimeout(120)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, ours:
        flags = ["--remote-debugging-pipe", "--disable-gpu", f"--user-data-dir={profile}"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
        flags += ["--no-sandbox"]
        process = subprocess.Popen(
            ["sh", "-c", 'exec chromium-headless-shell "$@" 3<&0 4>&0 </dev/null', "sh", *flags],
            stdin=theirs,
            stdout=sys.stderr,
            env=os.environ | {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:"},
        )
        theirs.close()
        try:
            yield Browser(ours)
        finally:
            ours.close()
            process.wait()
