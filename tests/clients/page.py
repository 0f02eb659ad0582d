"""usage: python -m clients.page CHECK BUNDLE...

Holds what report.html shows against the report.json beside it."""

import json
import re
import sys
from pathlib import Path

from clients.browser import chromium

PAGE_ROWS = 50


def rows(browser, section):
    return browser.each(f"{section} tbody tr:not(.details)", "[...e.cells].map(c => c.textContent)")


def plot(browser, number, layer_count, top):
    """Where a chart draws a layer and an amount, going by the extent of what it has drawn."""
    grid = browser.frames(".chart .grid")[number]
    drawn = browser.frames(".chart .boxes")[number]

    def point(layer, amount):
        x = grid["left"] + grid["width"] * (layer + 0.5) / layer_count
        return x, grid["bottom"] - (grid["bottom"] - drawn["top"]) * amount / top

    return point


def colour_at(browser, point):
    element = "document.elementFromPoint({}, {})".format(*point)
    return browser.value(f"getComputedStyle({element}).fill")


def check_costs(browser, report):
    layers = report["layers"]
    key = "macs" if report["estimate"]["cycles"] is None else "cycles"
    top = max(layer[key] for layer in layers)
    point = plot(browser, 0, len(layers), top)
    legend = "[e.textContent, getComputedStyle(e.firstChild).backgroundColor]"
    colours = dict(browser.each("#legend .module", legend))
    assert len(set(colours.values())) == len({layer["module"] for layer in layers})
    for index, layer in enumerate(layers):
        if layer[key] > top / 10:
            assert colour_at(browser, point(index, layer[key] * 0.9)) == colours[layer["module"]]
            assert colour_at(browser, point(index, layer[key] + top / 25)) not in colours.values()


def check_maps(browser, report):
    by_level = [
        [buffer for buffer in report["buffers"] if buffer["level"] == level["name"]]
        for level in report["memory"]["levels"]
    ]
    headings = [f"Memory: {level['name']}" for level in report["memory"]["levels"]]
    assert browser.each("#timeline h3", "e.textContent") == ["Cost", *headings]
    for number, buffers in enumerate(filter(None, by_level), start=1):
        top = max(buffer["offset"] + buffer["bytes"] for buffer in buffers)
        largest = max(buffers, key=lambda buffer: buffer["bytes"])
        point = plot(browser, number, len(report["layers"]), top)
        browser.hover(point(largest["last"], largest["offset"] + largest["bytes"] / 2))
        for fact in largest["name"], f"{largest['bytes']:,} bytes", f"{largest['offset']:#x} to":
            assert fact in browser.text("#tip"), (largest, browser.text("#tip"))


def check_facts(browser, report):
    layers = report["layers"]
    assert browser.text("h1") == f"{report['name']} for {report['target']}"
    assert f"{report['memory']['weight_bytes']:,} bytes" in browser.text("#figures")
    assert [row[1:4] for row in rows(browser, "#rows")] == [
        [layer["name"], layer["op"], layer["module"]] for layer in layers[:PAGE_ROWS]
    ]
    reasons = {(layer["op"], layer["reason"]) for layer in layers if layer["module"] == "host"}
    assert {(row[0], row[1]) for row in rows(browser, "#fallbacks")} == reasons
    if layers:
        check_costs(browser, report)
        check_maps(browser, report)


def check_names(browser, report):
    name = report["layers"][0]["name"]
    assert rows(browser, "#rows")[0][1] == name
    assert rows(browser, "#interface")[0][1] == report["inputs"][0]["name"]
    browser.click("#layer-0 button")
    assert name in browser.each(".details", "e.textContent")[0]
    browser.hover(plot(browser, 1, len(report["layers"]), 1)(0, 0.5))
    assert name in browser.each("#tip", "e.textContent")[0]
    assert browser.each("script, img, marquee", "e.tagName") == ["SCRIPT", "SCRIPT"]
    assert browser.value("document.title") == "model for c"


def check_thousands(browser, report):
    layers = report["layers"]
    assert len(layers) > 5000
    assert browser.value("document.querySelectorAll('*').length") < 2500

    def listed():
        return [int(row[0]) for row in rows(browser, "#rows")]

    browser.click("#next")
    assert listed() == list(range(PAGE_ROWS, 2 * PAGE_ROWS))
    costliest = max(range(len(layers)), key=lambda index: layers[index]["macs"])
    browser.click("#rows th:nth-child(5) button")
    assert listed()[0] == costliest
    browser.click("#rows th:first-child button")

    # It is a fifth of a pixel wide, and can be pointed at all the same.
    point = plot(browser, 0, len(layers), 1)
    browser.drag(point(costliest + 3, 0.5), point(costliest + 3, 0.5))
    assert browser.each(".chosen", "e.id") == [f"layer-{costliest}"]

    browser.drag(point(3000, 0.5), point(3200, 0.5))
    first, last = map(int, re.findall(r"\d+", browser.text("#range")))
    assert abs(first - 3000) < 10 and abs(last - 3200) < 10 and listed()[0] == first
    browser.click("#zoom-out")
    browser.type("#search", layers[4321]["name"].upper())
    assert listed() == [4321]
    browser.click("#fallbacks button")
    assert browser.each(".chosen td:nth-child(4)", "e.textContent") == ["host"]


def main(check, *bundles):
    with chromium() as browser:
        for bundle in map(Path, bundles):
            print(bundle, flush=True)
            report = json.loads((bundle / "report.json").read_text())
            browser.open(bundle / "report.html")
            assert not browser.complaints(), browser.complaints()
            globals()[f"check_{check}"](browser, report)
            assert not re.search("undefined|NaN|null", browser.text("body"))
            assert not browser.complaints(), browser.complaints()
        browser.open(bundle / "report.html", width=400)
        assert browser.value("document.documentElement.scrollWidth") <= 400


if __name__ == "__main__":
    main(*sys.argv[1:])
