// Draws the chart, the source listing and the flow graphs. Users' text goes in only as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const MARKS = { covered: "●", infeasible: "✕", "likely-infeasible": "◇", unknown: "○" };
const targets = new Map(data.files.flatMap((file, index) => file.targets.map((t) => [t.id, Object.assign(t, { file: index })])));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const setChildren = (element, children) => fill(Object.assign(element, { textContent: "" }), {}, children);
const setOptions = (id, labels) => setChildren(byId(id), labels.map((label, value) => html("option", { value }, label)));

function drawTimeline() {
  const points = [[0, 0], ...data.timeline];
  const end = points.at(-1)[0] || 1;
  const top = 4 * Math.ceil(Math.max(1, points.at(-1)[1]) / 4);
  const x = (seconds) => 52 + (488 * seconds) / end;
  const y = (count) => 216 - (202 * count) / top;
  const chart = byId("timeline");
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    chart.append(
      shape("line", { class: "grid", x1: 52, x2: 540, y1: y(top * part), y2: y(top * part) }),
      shape("text", { x: 44, y: y(top * part) + 4, "text-anchor": "end" }, String(top * part)),
      shape("text", { x: x(end * part), y: 234, "text-anchor": "middle" }, String(+(end * part).toPrecision(2))),
    );
  }
  const steps = points.map(([seconds, count]) => `H${x(seconds)}V${y(count)}`).join("");
  chart.append(shape("path", { class: "line", d: `M52 216${steps}` }), shape("text", { x: 296, y: 254, "text-anchor": "middle" }, "seconds"));
}

// A target without a line, such as a mined path, gets a row of its own above the source.
function listFile() {
  const file = data.files[byId("file").value];
  const variable = byId("variable").selectedOptions[0];
  const shown = file.targets.filter((t) => !variable || variable.value === "0" || t.variable === variable.textContent);
  const onLine = new Map();
  for (const target of shown) onLine.get(target.line)?.push(target) ?? onLine.set(target.line, [target]);
  const lines = file.text?.split("\n") ?? [];
  const row = (number, text, own) => {
    const marks = own.map((t) => html("button", { "data-verdict": t.verdict, "data-target": t.id, title: `${t.id}: ${t.verdict}` }, MARKS[t.verdict]));
    return html("div", { "data-line": number }, fill(html("span", { class: "margin" }), {}, marks), html("span", { class: "at" }, String(number ?? "")), html("span", { class: "text" }, text));
  };
  const beyond = [...onLine].filter(([number]) => number && number > lines.length).sort(([a], [b]) => a - b);
  setChildren(byId("listing"), [
    ...shown.filter((t) => !t.line).map((t) => row(null, t.id, [t])),
    ...lines.map((text, index) => row(index + 1, text, onLine.get(index + 1) ?? [])),
    ...beyond.map(([number, own]) => row(number, `(in ${own[0].function}; the source is not at hand)`, own)),
  ]);
  scrollToMark(byId("listing").querySelector("button"));
}

function scrollToMark(mark) {
  byId("listing").scrollTop = mark ? mark.closest("div").offsetTop - 120 : 0;
}

function openFile() {
  const names = [...new Set(data.files[byId("file").value].targets.map((t) => t.variable).filter(Boolean))].sort();
  setOptions("variable", ["all variables", ...names]).hidden = names.length === 0;
  listFile();
}

function explain(target) {
  const lines = [html("p", {}, html("code", {}, target.id), " ", html("span", { class: "tag", "data-verdict": target.verdict }, target.verdict))];
  const add = (...parts) => lines.push(html("p", {}, ...parts));
  if (target.variable) add(`A ${target.kind} of `, html("code", {}, target.variable), `, defined on line ${target.defined}.`);
  if (target.test) add("Covered by ", html("code", {}, target.test), " in ", html("a", { href: data.testsFile }, data.testsFile), target.strategy ? `, found by ${target.strategy}.` : ".");
  if (target.reason) add(target.reason);
  if (target.closest) add("It needs this to hold, shown with the closest values seen: ", html("code", {}, target.closest));
  setChildren(byId("detail"), lines);
}

function choose(target, scrolls) {
  const markOf = () => [...byId("listing").querySelectorAll("button")].find((mark) => mark.dataset.target === target.id);
  if (!markOf()) {
    byId("file").value = target.file;
    openFile();
  }
  for (const old of byId("listing").querySelectorAll(".chosen, .defines")) old.classList.remove("chosen", "defines");
  const mark = markOf();
  for (const element of [mark, mark.closest("div")]) element.classList.add("chosen");
  if (target.defined) byId("listing").querySelector(`[data-line="${target.defined}"]`)?.classList.add("defines");
  if (scrolls) scrollToMark(mark);
  explain(target);
  const graph = data.graphs.findIndex((graph) => graph.function === target.function);
  if (graph < 0) return;
  byId("function").value = graph;
  openGraph(target.test);
}

// Each block goes one row below the lowest block that leads to it, loops aside.
function layOut(graph) {
  const next = graph.lines.map(() => []);
  for (const [from, to] of graph.edges) next[from].push(to);
  const [seen, order] = [new Set([0]), []];
  const visit = (block) => {
    for (const to of next[block]) if (!seen.has(to) && seen.add(to)) visit(to);
    order.unshift(block);
  };
  visit(0);
  const rank = new Map(order.map((block) => [block, 0]));
  order.forEach((block, position) => {
    for (const to of next[block]) if (order.indexOf(to) > position) rank.set(to, Math.max(rank.get(to), rank.get(block) + 1));
  });
  const rows = [];
  for (const block of order) (rows[rank.get(block)] ??= []).push(block);
  const width = 80 * Math.max(...rows.map((row) => row.length)) + 360;
  const places = new Map(rows.flatMap((row, depth) => row.map((block, column) => [block, [width / 2 + 80 * (column - (row.length - 1) / 2), 20 + 48 * depth]])));
  return { places, width, height: 48 * rows.length };
}

// An edge to the next row is straight. A longer one bows to the right, and a loop's to the left.
function route([x1, y1], [x2, y2]) {
  if (y2 - y1 === 48) return `M${x1} ${y1 + 10}L${x2} ${y2 - 10}`;
  const side = y2 > y1 ? 1 : -1;
  const bow = side * Math.min(220, 50 + Math.abs(y2 - y1) / 5);
  return `M${x1 + side * 24} ${y1 + 4}C${x1 + bow} ${y1 + 20} ${x2 + bow} ${y2 - 20} ${x2 + side * 24} ${y2 - 4}`;
}

function drawGraph() {
  const graph = data.graphs[byId("function").value];
  const taken = new Set(graph.paths[byId("path").value]?.[1]);
  const visited = new Set([...taken].flatMap((edge) => graph.edges[edge].slice(0, 2)));
  const { places, width, height } = layOut(graph);
  const arrow = shape("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" }, shape("path", { d: "M0 0L8 4L0 8z", fill: "var(--muted)" }));
  const drawing = shape("svg", { width, height, role: "img", "aria-label": `Control flow of ${graph.function}` }, arrow);
  graph.edges.forEach(([from, to, name], edge) => {
    if (!places.has(from)) return;
    const look = { class: taken.has(edge) ? "edge taken" : "edge", "data-verdict": targets.get(name)?.verdict, "marker-end": "url(#arrow)" };
    drawing.append(shape("path", { ...look, d: route(places.get(from), places.get(to)) }, shape("title", {}, name)));
  });
  for (const [block, [x, y]] of places) {
    drawing.append(
      shape("rect", { x: x - 24, y: y - 10, width: 48, height: 20, rx: 5, class: visited.has(block) ? "taken" : null }),
      shape("text", { x, y: y + 4 }, String(graph.lines[block])),
    );
  }
  setChildren(byId("drawing"), [drawing]);
}

function openGraph(test) {
  const names = data.graphs[byId("function").value].paths.map(([name]) => name);
  setOptions("path", names).value = Math.max(0, names.indexOf(test));
  drawGraph();
}

drawTimeline();
byId("source").hidden = data.files.length === 0;
byId("flow").hidden = data.graphs.length === 0;
if (data.files.length > 0) {
  const covered = (file) => file.targets.filter((t) => t.verdict === "covered").length;
  setOptions("file", data.files.map((file) => `${file.path || "(no file)"}: ${covered(file)} of ${file.targets.length}`));
  const interest = (file) => (file.text ? covered(file) : -1);
  byId("file").value = data.files.reduce((best, file, index) => (interest(file) > interest(data.files[best]) ? index : best), 0);
  openFile();
}
if (data.graphs.length > 0) {
  setOptions("function", data.graphs.map((graph) => graph.function));
  openGraph();
}
byId("file").addEventListener("change", openFile);
byId("variable").addEventListener("change", listFile);
byId("function").addEventListener("change", () => openGraph());
byId("path").addEventListener("change", drawGraph);
document.addEventListener("click", ({ target: clicked }) => {
  if (clicked.dataset?.target) choose(targets.get(clicked.dataset.target), clicked.tagName === "A");
});
