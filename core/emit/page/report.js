// Fills the page from the copy of report.json that it holds.
const report = JSON.parse(byId("report").textContent);
const { memory, estimate } = report;
const layers = report.layers.map((layer, index) => ({ ...layer, index }));
const modules = groups(layers, layer => layer.module);
const hostLayers = modules.get("host") ?? [];

const hasCycles = estimate.cycles !== null;
// Then the host is all that there is, and running there is no fallback.
const isPortable = !hasCycles && hostLayers.length === layers.length;
const CYCLES = { key: "cycles", name: "Estimated cycles", unit: "cycles" };
const MACS = { key: "macs", name: "Multiply-accumulates", unit: "MACs" };
const cost = hasCycles ? CYCLES : MACS;
const costOf = some => sum(some, layer => layer[cost.key]);
const totalCost = costOf(layers);

const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const digits = amount => Number(amount.toPrecision(3));
const typeOf = tensor => `${tensor.type}[${tensor.shape.join(", ")}]`;

function percent(part, all) {
  const share = all ? 100 * part / all : 0;
  return share > 0 && share < 0.1 ? "<0.1%" : `${share.toFixed(share > 0 && share < 10 || share > 99 && share < 100 ? 1 : 0)}%`;
}

// By name, so that a module tends to keep its colour from one model to the next.
const ownModules = [...modules.keys()].filter(name => (isPortable || name !== "host") && name !== "handover").sort();
const colourOf = module =>
  `var(--${ownModules.includes(module) ? `module-${ownModules.indexOf(module) % 6}` : module})`;

const swatch = (label, colour = colourOf(label)) =>
  html("span", { class: "module" }, html("i", { style: `background: ${colour}` }), label);
const nameOf = name => html("span", { class: "name", title: name }, name);
const note = text => html("p", { class: "quiet" }, text);
const meter = (all, ...parts) => html("div", { class: "meter" }, parts.map(([amount, colour]) =>
  amount > 0 && html("i", { style: `width: ${100 * amount / all}%; background: ${colour}` })));
const facts = (...pairs) => html("dl", { class: "facts" }, pairs.map(pair =>
  pair && [html("dt", {}, pair[0]), html("dd", {}, pair[1])]));

// A column is {title, cell(item), style}. One that is false is left out.
const cells = (columns, item) =>
  columns.filter(Boolean).map(column => html("td", { class: column.style }, column.cell(item)));
const table = (columns, items) => html("div", { class: "scroll" }, html("table", {},
  html("thead", {}, html("tr", {}, columns.filter(Boolean).map(column => html("th", { class: column.style }, column.title)))),
  html("tbody", {}, items.map(item => html("tr", {}, cells(columns, item))))));

// The columns of a table whose items are lists of layers.
const groupColumns = [
  { title: "Layers", style: "number", cell: some => whole(some.length) },
  { title: hasCycles ? "Cycles" : "MACs", style: "number", cell: some => whole(costOf(some)) },
  { title: "Share", style: "number", cell: some => percent(costOf(some), totalCost) },
];
const costliestFirst = lists => [...lists].sort((a, b) => costOf(b) - costOf(a) || b.length - a.length);

// The summary

function showFigures() {
  const time = ms => (ms >= 1000 ? `${digits(ms / 1000)} s` : ms >= 1 ? `${digits(ms)} ms` : `${digits(ms * 1000)} \u00b5s`);
  const energy = uj => (uj >= 1000 ? `${digits(uj / 1000)} mJ` : `${digits(uj)} \u00b5J`);
  const figures = [
    hasCycles && ["Estimated latency", time(estimate.ms), `at ${estimate.megahertz} MHz`],
    estimate.microjoules && ["Estimated energy", energy(estimate.microjoules), "for one run"],
    ["MACs", brief(report.macs), estimate.cycles ? `in ${brief(estimate.cycles)} cycles` : whole(report.macs)],
    ["Weights", bytes(memory.weight_bytes), plural(memory.weight_bytes, "byte")],
    ["Arena", bytes(memory.arena_bytes), plural(memory.arena_bytes, "byte")],
    isPortable ? ["Layers", whole(layers.length), "on portable kernels"] :
      ["Layers on the host", `${whole(hostLayers.length)} of ${whole(layers.length)}`, `${percent(costOf(hostLayers), totalCost)} of the ${cost.unit}`],
  ];
  filled(byId("figures"), {}, figures.map(figure => figure && html("div", {},
    html("dt", {}, figure[0]), html("dd", {}, html("b", {}, figure[1]), html("small", {}, figure[2])))));
  byId("fidelity").append({
    faithful: "It computes what the source model does.",
    rescaled: "It is rescaled for the target's arithmetic, within a step in each layer.",
    quantised: "It is quantised: onncc verify measures what that costs in accuracy.",
  }[report.fidelity], hasCycles ? "" : " This target has no cost model: onncc run measures its latency.");
}

// A single module would make a table of one row, so its operators stand in.
function showModules() {
  const byModule = modules.size > 1;
  const parts = costliestFirst((byModule ? modules : groups(layers, layer => layer.op)).values());
  byId("modules").append(table([
    { title: byModule ? "Module" : "Operator", cell: ([first]) => (byModule ? swatch(first.module) : first.op) },
    ...groupColumns,
    { style: "share", cell: some => meter(totalCost, [costOf(some), colourOf(some[0].module)]) },
  ], byModule ? parts : parts.slice(0, 5)));
  if (!byModule && parts.length > 5) byId("modules").append(note(`And ${plural(parts.length - 5, "other operator")}.`));
}

const buffersOf = level => report.buffers.filter(buffer => buffer.level === level.name);
const extent = buffers => most(buffers, buffer => buffer.offset + buffer.bytes);

function showFit() {
  const largest = Math.max(memory.weight_bytes, most(memory.levels, level => level.used));
  const row = (name, used, capacity, moving) => html("div", { class: capacity ? "level" : "level unlimited" },
    html("div", { class: "bar" }, html("b", {}, name), html("span", { title: plural(used, "byte") }, bytes(used),
      html("span", { class: "quiet" }, capacity ? ` of ${bytes(capacity)}, ${percent(used, capacity)}` : ", no limit"))),
    meter(capacity ?? largest, [used - moving, "var(--handover)"], [moving, "var(--module-0)"]));
  const movingIn = level => {
    const buffers = buffersOf(level);
    return buffers.length || level === memory.levels[0]
      ? Math.max(0, extent(buffers) - extent(buffers.filter(buffer => buffer.kind === "weights"))) : level.used;
  };
  const fixed = memory.levels.some(level => level.used > movingIn(level));
  filled(byId("fit"), {}, [
    memory.levels.map(level => row(level.name, level.used, level.capacity, movingIn(level))),
    !fixed && row("weights", memory.weight_bytes, null, 0),
    html("p", { class: "bar quiet" }, swatch("activations and scratch", "var(--module-0)"),
         swatch(fixed ? `weights, ${memory.code_bytes ? "code, " : ""}inputs and outputs` : "weights", "var(--handover)")),
  ]);
}

function showFallbacks() {
  const reasons = groups(hostLayers, layer => JSON.stringify([layer.op, layer.reason]));
  const SHOWN = 50;
  byId("fallbacks").hidden = isPortable;
  filled(byId("fallbacks"), {}, !hostLayers.length ? [note("No layer falls back to the host.")] : [
    table([
      { title: "Operator", cell: some => some[0].op },
      { title: "Reason", cell: some => some[0].reason },
      { title: "First in", cell: ([first]) => html("button", { class: "link name", title: first.name, onclick: () => reveal(first.index) }, first.name) },
      ...groupColumns,
    ], costliestFirst(reasons.values()).slice(0, SHOWN)),
    reasons.size > SHOWN && note(`The table of layers has the other ${plural(reasons.size - SHOWN, "reason")}.`),
  ]);
}

function showInterface() {
  const ports = [...report.inputs.map(port => ({ ...port, role: "input" })),
                 ...report.outputs.map(port => ({ ...port, role: "output" }))];
  const quantised = ports.some(port => "scale" in port);
  byId("interface").append(table([
    { cell: port => html("span", { class: "quiet" }, port.role) },
    { title: "Name", cell: port => nameOf(port.name) },
    { title: "Type", cell: typeOf },
    quantised && { title: "Scale", style: "number", cell: port => port.scale && Number(port.scale.toPrecision(7)) },
    quantised && { title: "Zero point", style: "number", cell: port => port.zero_point },
    { title: "Bytes", style: "number", cell: port => whole(port.bytes) },
  ], ports));
  const counters = Object.entries(report.target_stats);
  byId("counters").hidden = !counters.length;
  byId("counters").append(facts(...counters.map(([name, count]) => [name.replaceAll("_", " "), whole(count)])));
}

// The charts

const layerFacts = layer => [
  ["Operator", layer.op], ["Module", swatch(layer.module)],
  hasCycles && ["Cycles", `${whole(layer.cycles)}, ${percent(layer.cycles, totalCost)}`],
  layer.macs > 0 && ["MACs", whole(layer.macs)], ["Why", layer.reason],
];

const timeline = new Timeline(layers.length, {
  onPick: index => reveal(index),
  onRange(from, to) {
    const isWhole = to - from === layers.length;
    byId("zoom-out").hidden = isWhole;
    byId("range").textContent = isWhole ? "Drag to zoom, and click for a layer's details." : `Layers ${from} to ${to - 1}`;
    listing.page = 0;
    showLayers();
  },
});

function addCostChart() {
  let measure = cost;
  const choose = event => { measure = [CYCLES, MACS][event.target.selectedIndex]; timeline.draw(); };
  byId("timeline").append(
    html("div", { class: "bar" }, html("h3", {}, "Cost"), hasCycles
      ? html("select", { "aria-label": "Measure", onchange: choose }, [CYCLES, MACS].map(each => html("option", {}, each.name)))
      : html("span", { class: "quiet" }, "in multiply-accumulates")),
    timeline.add({
      title: "The cost of each layer", height: 190,
      boxes: () => layers.map(layer =>
        ({ item: layer, first: layer.index, last: layer.index, low: 0, high: layer[measure.key], colour: colourOf(layer.module) })),
      describe: layer => [html("b", {}, `${layer.index}. ${layer.name}`), facts(...layerFacts(layer))],
    }));
}

// The bytes that are live during each layer.
function loadOf(buffers) {
  const changes = new Array(layers.length + 1).fill(0);
  for (const buffer of buffers) {
    changes[buffer.first] += buffer.bytes;
    changes[buffer.last + 1] -= buffer.bytes;
  }
  let live = 0;
  return layers.map((_, index) => (live += changes[index]));
}

function addMemoryMap(level) {
  const buffers = buffersOf(level);
  const heading = text => html("div", { class: "bar" }, html("h3", {}, `Memory: ${level.name}`), html("span", { class: "quiet" }, text));
  if (!buffers.length) {
    const isDevices = level.used && level !== memory.levels[0];
    byId("timeline").append(html("p"), heading(isDevices ? `${bytes(level.used)}, which the device's own program lays out` : "holds no activations"));
    return;
  }
  const load = loadOf(buffers);
  const boxes = buffers.map(buffer => ({
    item: buffer, first: buffer.first, last: buffer.last, low: buffer.offset, high: buffer.offset + buffer.bytes,
    colour: buffer.kind === "weights" ? "var(--handover)" : colourOf(layers[buffer.first].module),
    dim: buffer.kind !== "tensor", label: buffer.kind === "scratch" ? "scratch" : buffer.name,
  }));
  const hex = address => `0x${address.toString(16)}`;
  const describe = (buffer, index) => [
    buffer ? html("b", {}, buffer.kind === "scratch" ? `Scratch of ${buffer.name}` : buffer.name) : "Free",
    facts(buffer && ["Size", plural(buffer.bytes, "byte")],
          buffer && ["Address", `${hex(buffer.offset)} to ${hex(buffer.offset + buffer.bytes)}`],
          buffer && ["Lives", buffer.first === buffer.last ? `in layer ${buffer.first}` : `from layer ${buffer.first} to ${buffer.last}`],
          ["During", `${index}. ${layers[index].name}`], ["Live in all", bytes(load[index])]),
  ];
  const peak = most(load, amount => amount);
  byId("timeline").append(
    heading(`${plural(buffers.length, "buffer")} in ${bytes(extent(buffers))}; fullest during layer ${load.indexOf(peak)}`),
    timeline.add({ title: `Addresses of ${level.name} against time`, height: buffers.length > 4 ? 250 : 110, isMap: true, boxes: () => boxes, describe }));
}

function showTimeline() {
  filled(byId("legend"), {}, costliestFirst(modules.values()).map(some => swatch(some[0].module)));
  byId("zoom-out").onclick = () => timeline.show(0, layers.length);
  addCostChart();
  memory.levels.forEach(addMemoryMap);
  if (report.buffers.length)
    byId("timeline").append(note("A map shows address against time. A buffer has the colour of the first layer that uses it, and scratch is paler."));
  timeline.show(0, layers.length);
}

// The table of layers, a page at a time

const PAGE_ROWS = 50;
const listing = { key: "index", descending: false, page: 0, chosen: null };
const costliestLayer = most(layers, layer => layer[cost.key]);
const layerColumns = [
  { title: "#", key: "index", style: "number quiet", cell: layer => layer.index },
  { title: "Name", key: "name", cell: layer => html("button", { class: "link name", title: layer.name, "aria-expanded": layer === listing.chosen }, layer.name) },
  { title: "Operator", key: "op", cell: layer => layer.op },
  { title: "Module", key: "module", cell: layer => swatch(layer.module) },
  { title: "MACs", key: "macs", style: "number", cell: layer => layer.macs > 0 && whole(layer.macs) },
  hasCycles && { title: "Cycles", key: "cycles", style: "number", cell: layer => whole(layer.cycles) },
  { title: "Share", style: "number", cell: layer => layer[cost.key] > 0 && percent(layer[cost.key], totalCost) },
  { style: "share", cell: layer => meter(costliestLayer, [layer[cost.key], colourOf(layer.module)]) },
].filter(Boolean);

function listedLayers() {
  const words = byId("search").value.toLowerCase().split(/\s+/), module = byId("only").value;
  const { key, descending } = listing;
  const matches = layer => {
    layer.text ??= [layer.name, layer.op, layer.module, layer.reason, layer.nodes.join("\n")].join("\n").toLowerCase();
    return (!module || layer.module === module) && words.every(word => layer.text.includes(word));
  };
  return layers.slice(timeline.from, timeline.to).filter(matches)
    .sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * (descending ? -1 : 1));
}

function layerDetails({ reason, nodes, tap, mapping }) {
  const stage = ({ tile, tiles, order, double_buffered, buffer_bytes }) =>
    `${plural(tiles, "tile")} of ${tile.join(" \u00d7 ")}, by ${order.join(", ")}; ${bytes(buffer_bytes)} of ${double_buffered ? "double " : ""}buffers`;
  const tiled = ({ operands, weights_prefetched, near, far }) => [
    ["Operands", Object.entries(operands).map(([role, level]) => `${role.replace("_", " ")} in ${level}`).join(", ") +
                 (weights_prefetched ? "; the weights are prefetched" : "")],
    ["Near tiles", stage(near)], far && ["Far tiles", stage(far)]];
  const targetsOwn = ([key, fact]) =>
    [key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " "), typeof fact === "string" ? fact : JSON.stringify(fact)];
  return facts(
    ["Why", reason], nodes.length > 0 && ["Source nodes", nodes.join(", ")], tap && ["Computes", `${tap.name}: ${typeOf(tap)}`],
    ...(mapping?.near ? tiled(mapping) : Object.entries(mapping ?? {}).map(targetsOwn)));
}

function layerRows(layer) {
  const isChosen = layer === listing.chosen;
  const toggle = () => {
    listing.chosen = isChosen ? null : layer;
    showLayers();
    byId(`layer-${layer.index}`).querySelector("button").focus({ preventScroll: true });
  };
  return [
    html("tr", { id: `layer-${layer.index}`, class: isChosen ? "chosen" : null, onclick: toggle }, cells(layerColumns, layer)),
    isChosen && html("tr", { class: "details" }, html("td"), html("td", { colspan: layerColumns.length - 1 }, layerDetails(layer))),
  ];
}

function layerHeading({ title, key, style }) {
  const sort = () => {
    const descending = listing.key === key ? !listing.descending : style === "number";
    Object.assign(listing, { key, descending, page: 0 });
    showLayers();
    byId("rows").querySelector("[aria-sort] button").focus({ preventScroll: true });
  };
  return html("th", { class: style, "aria-sort": key !== listing.key ? null : listing.descending ? "descending" : "ascending" },
              key ? html("button", { class: "link", onclick: sort }, title) : title);
}

function showLayers() {
  const listed = listedLayers(), start = listing.page * PAGE_ROWS, shown = listed.slice(start, start + PAGE_ROWS);
  byId("rows").replaceChildren(html("table", {},
    html("thead", {}, html("tr", {}, layerColumns.map(layerHeading))), html("tbody", {}, shown.map(layerRows))));
  byId("found").textContent = listed.length === layers.length ? whole(layers.length)
    : `${whole(listed.length)} of ${whole(layers.length)}, with ${percent(costOf(listed), totalCost)} of the ${cost.unit}`;
  byId("page").textContent = `${whole(start + 1)} to ${whole(start + shown.length)} of ${whole(listed.length)}`;
  byId("pages").hidden = listed.length <= PAGE_ROWS;
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_ROWS >= listed.length;
}

// Opens a layer's row, and drops whatever hides it.
function reveal(index) {
  listing.chosen = layers[index];
  if (index < timeline.from || index >= timeline.to) timeline.show(0, layers.length);
  if (!listedLayers().includes(listing.chosen)) byId("search").value = byId("only").value = "";
  listing.page = Math.floor(listedLayers().indexOf(listing.chosen) / PAGE_ROWS);
  showLayers();
  byId(`layer-${index}`).scrollIntoView({ block: "center" });
}

function prepareListing() {
  const turnTo = page => { listing.page = page; showLayers(); };
  filled(byId("only"), {}, [html("option", { value: "" }, "Every module"), [...modules.keys()].sort().map(name => html("option", { value: name }, name))]);
  byId("search").oninput = byId("only").onchange = () => turnTo(0);
  byId("previous").onclick = () => turnTo(listing.page - 1);
  byId("next").onclick = () => turnTo(listing.page + 1);
}

document.querySelector("main").hidden = false;
showFigures();
showModules();
showFit();
showFallbacks();
showInterface();
prepareListing();
if (layers.length) showTimeline();
else for (const id of ["modules", "timeline", "fallbacks", "layers"]) byId(id).hidden = true;
