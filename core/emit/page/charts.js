// Charts over the layers, in the order in which they run. All of them show the same range.
// Text reaches the page only as text nodes and attribute values, so no name is ever markup.
"use strict";

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, value);
  }
  for (const child of children.flat(2)) if (child != null && child !== false) node.append(child);
  return node;
}

const byId = id => document.getElementById(id);
const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((best, item) => Math.max(best, of(item)), 0);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!found.has(key)) found.set(key, []);
    found.get(key).push(item);
  }
  return found;
}

function scaled(amount, step, units) {
  let unit = 0;
  for (; amount >= step - 0.5 && unit < units.length - 1; unit++) amount /= step;
  return Number(amount.toFixed(amount >= 100 ? 0 : amount >= 10 ? 1 : 2)) + units[unit];
}

const whole = new Intl.NumberFormat("en").format;
const brief = amount => scaled(amount, 1000, ["", " k", " M", " G", " T"]);
const bytes = amount => scaled(amount, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);

// About `count` round whole numbers from `low` to `high`.
function ticks(low, high, count, binary) {
  const rough = Math.max(1, (high - low) / count);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = binary ? 2 ** Math.ceil(Math.log2(rough))
                      : decade * [1, 2, 5, 10].find(factor => decade * factor >= rough);
  const found = [];
  for (let at = Math.ceil(low / step) * step; at <= high; at += step) found.push(at);
  return found;
}

const LEFT = 62, RIGHT = 12, TOP = 10, BOTTOM = 20, LETTER = 6.6;

// Holds the range of layers [from, to) and the charts that show it. A chart is
//   {title, height, isMap, boxes(), describe(item, layer)}
// where a box is {item, first, last, low, high, colour, dim, label}. A map measures in bytes.
class Timeline {
  constructor(count, { onRange, onPick }) {
    Object.assign(this, { count, onRange, onPick, from: 0, to: count, charts: [] });
    addEventListener("resize", () => this.draw());
  }

  add(chart) {
    chart.node = svg("svg", {
      class: "chart", height: chart.height, role: "img", "aria-label": chart.title,
      onpointerdown: event => this.press(chart, event),
      onpointermove: event => this.hover(chart, event),
      onpointerup: event => this.release(chart, event),
      onpointerleave: () => this.rest(),
      onpointercancel: () => this.rest(),
    });
    this.charts.push(chart);
    return chart.node;
  }

  show(from, to) {
    Object.assign(this, { from, to });
    this.draw();
    this.onRange(from, to);
  }

  x(layer) {
    return LEFT + (clamp(layer, this.from, this.to) - this.from) * this.pitch;
  }

  draw() {
    this.width = this.charts[0].node.getBoundingClientRect().width - LEFT - RIGHT;
    this.pitch = this.width / (this.to - this.from);
    for (const chart of this.charts) {
      chart.shown = chart.boxes().filter(box => box.last >= this.from && box.first < this.to);
      const top = Math.max(1, most(chart.shown, box => box.high));
      chart.y = amount => TOP + (chart.height - TOP - BOTTOM) * (1 - amount / top);
      chart.cursor = svg("rect", { class: "cursor", y: TOP, height: chart.y(0) - TOP });
      chart.node.replaceChildren(this.axes(chart, top), this.shapes(chart), this.labels(chart), chart.cursor);
    }
  }

  axes(chart, top) {
    const levels = ticks(0, top, chart.height / 36, chart.isMap);
    return svg("g", {},
      svg("path", { class: "grid", d: levels.map(at => `M${LEFT} ${Math.round(chart.y(at)) + 0.5}h${this.width}`).join("") }),
      levels.map(at => svg("text", { x: LEFT - 7, y: chart.y(at) + 4, "text-anchor": "end" },
                           (chart.isMap ? bytes : brief)(at))),
      ticks(this.from, this.to - 1, this.width / 60).map(at =>
        svg("text", { x: this.x(at) + this.pitch / 2, y: chart.height - 4, "text-anchor": "middle" }, at)));
  }

  // Nothing is drawn smaller than a pixel, so one costly layer among thousands still shows.
  outline(chart, box) {
    const left = this.x(box.first), bottom = chart.y(box.low);
    const height = Math.max(1, bottom - chart.y(box.high));
    return { left, top: bottom - height, width: Math.max(1, this.x(box.last + 1) - left), height };
  }

  // One path for each look keeps the page quick, however many boxes there are.
  shapes(chart) {
    const placed = chart.shown.map(box => ({ box, ...this.outline(chart, box) }));
    const edged = shape => shape.width > 4 && shape.height > 2.5;
    const looks = groups(placed, shape => [shape.box.colour, shape.box.dim, edged(shape)].join());
    return svg("g", { class: "boxes" }, [...looks.values()].map(shapes => svg("path", {
      class: edged(shapes[0]) ? "edged" : null,
      style: `fill: ${shapes[0].box.colour}; fill-opacity: ${shapes[0].box.dim ? 0.4 : 1}`,
      d: shapes.map(({ left, top, width, height }) =>
        `M${left.toFixed(1)} ${top.toFixed(1)}h${width.toFixed(1)}v${height.toFixed(1)}h-${width.toFixed(1)}z`).join(""),
    })));
  }

  // Names tend to differ at their ends, so that is the part to keep.
  labels(chart) {
    return svg("g", {}, chart.shown.map(box => {
      const { left, top, width, height } = this.outline(chart, box);
      const room = Math.floor((width - 10) / LETTER);
      if (!box.label || room < Math.min(box.label.length, 16) || height < 15) return null;
      const letters = [...box.label];
      return svg("text", { class: box.dim ? "label dim" : "label", x: left + 5, y: top + height / 2 + 4 },
                 letters.length > room ? "\u2026" + letters.slice(2 - room).join("") : box.label);
    }));
  }

  // What is under the pointer. Where layers are thinner than it can aim, the highest box wins.
  aim(chart, event) {
    const frame = chart.node.getBoundingClientRect();
    const x = event.clientX - frame.left, y = event.clientY - frame.top;
    const layerAt = at => clamp(this.from + Math.floor((at - LEFT) / this.pitch), this.from, this.to - 1);
    const slack = this.pitch < 3 ? 1.5 : 0;
    const [first, last] = [layerAt(x - slack), layerAt(x + slack)];
    const box = chart.shown
      .filter(each => each.first <= last && each.last >= first &&
                      (!chart.isMap || (y >= chart.y(each.high) - 1 && y <= chart.y(each.low) + 1)))
      .reduce((best, each) => (best?.high >= each.high ? best : each), null);
    return { x, box, layer: box ? clamp(layerAt(x), box.first, box.last) : layerAt(x), under: layerAt(x) };
  }

  mark(first, last) {
    for (const { cursor } of this.charts)
      filled(cursor, { x: this.x(first), width: last < first ? 0 : Math.max(2, this.x(last + 1) - this.x(first)) }, []);
  }

  press(chart, event) {
    if (event.button !== 0) return;
    this.pressed = this.aim(chart, event);
    chart.node.setPointerCapture(event.pointerId);
  }

  // The layers that a drag has covered so far, or null.
  dragged(now) {
    const ends = this.pressed && Math.abs(now.x - this.pressed.x) > 4 && [this.pressed.under, now.under];
    return ends ? [Math.min(...ends), Math.max(...ends)] : null;
  }

  hover(chart, event) {
    const now = this.aim(chart, event), range = this.dragged(now), tip = byId("tip");
    this.mark(...range ?? [now.layer, now.layer]);
    tip.hidden = Boolean(range);
    tip.replaceChildren(...chart.describe(now.box?.item, now.layer));
    tip.style.left = tip.style.top = "0";
    const beside = (at, size, room) => `${Math.max(0, at + 16 + size > room ? at - 12 - size : at + 16)}px`;
    Object.assign(tip.style, { left: beside(event.clientX, tip.offsetWidth, document.documentElement.clientWidth),
                               top: beside(event.clientY, tip.offsetHeight, innerHeight) });
  }

  release(chart, event) {
    const now = this.aim(chart, event), range = this.dragged(now), pressed = this.pressed;
    this.rest();
    if (range) this.show(range[0], range[1] + 1);
    else if (pressed) this.onPick(now.layer);
  }

  rest() {
    this.pressed = null;
    this.mark(0, -1);
    byId("tip").hidden = true;
  }
}
