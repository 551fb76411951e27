// Draws the chart, and the flow graph of the chosen mark or of the state's `graph` and `path`.
const data = dataOf("data");
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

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

const marks = new Map(source.data.files.flatMap((file) => file.marks.map((mark) => [mark.id, mark])));

function drawGraph(graph, path, chosen) {
  const taken = new Set(path?.[1]);
  const visited = new Set([...taken].flatMap((edge) => graph.edges[edge].slice(0, 2)));
  const { places, width, height } = layOut(graph);
  const arrow = shape("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" }, shape("path", { d: "M0 0L8 4L0 8z", fill: "var(--muted)" }));
  const drawing = shape("svg", { width, height, role: "img", "aria-label": `Control flow of ${graph.function}` }, arrow);
  graph.edges.forEach(([from, to, name], edge) => {
    if (!places.has(from)) return;
    const mark = marks.get(name);
    const classes = ["edge", mark && source.toneOf(mark), taken.has(edge) && "taken", mark && mark === chosen && "chosen"];
    const look = { class: classes.filter(Boolean).join(" "), "data-standing": mark?.standing, "marker-end": "url(#arrow)" };
    drawing.append(shape("path", { ...look, d: route(places.get(from), places.get(to)) }, shape("title", {}, mark ? source.nameOf(mark) : "")));
  });
  for (const [block, [x, y]] of places) {
    drawing.append(
      shape("rect", { x: x - 24, y: y - 10, width: 48, height: 20, rx: 5, class: visited.has(block) ? "taken" : null }),
      shape("text", { x, y: y + 4 }, String(graph.lines[block])),
    );
  }
  const frame = setChildren(byId("drawing"), [drawing]);
  const edge = drawing.querySelector(".chosen")?.getBBox();
  frame.scrollTo((edge?.x ?? width / 2) - frame.clientWidth / 2, (edge?.y ?? 0) - frame.clientHeight / 2);
}

// The graph of a mark's own function, or none: never that of another function of the same name.
// Of a template's instances, it is one in which the test takes the mark's outcome.
function graphOf(mark, file, pathIn) {
  const isMark = ([, , name]) => name === mark.id;
  const having = data.graphs.filter((graph) => graph.edges.some(isMark));
  const withEdge = having.find((graph) => pathIn(graph)?.[1].some((edge) => isMark(graph.edges[edge]))) ?? having[0];
  const named = data.graphs.filter((graph) => graph.function === data.functions[mark.id]);
  const inFile = named.filter((graph) => graph.place.startsWith(`${file.path.split("/").at(-1)}:`));
  return withEdge ?? [named, inFile].find((graphs) => graphs.length === 1)?.[0];
}

const keyOf = (graph) => graph.address.toString(16);
const testNames = new Set(source.data.tests.map((test) => test.name));
for (const graph of data.graphs) graph.paths = graph.paths.filter(([name]) => testNames.has(name));
for (const edge of data.graphs.flatMap((graph) => graph.edges)) edge[2] = data.copies[edge[2]] ?? edge[2];
let drawn;

function showFlow() {
  const { file, mark, test } = source.chosen();
  const name = state.path ?? source.data.tests[test]?.name;
  const pathIn = (graph) => graph?.paths.find(([other]) => other === name);
  const isInFile = (graph) => graph.edges.some(([, , id]) => file.marks.includes(marks.get(id)));
  const usual = () => (name ? data.graphs.find(pathIn) : (data.graphs.find(isInFile) ?? data.graphs[0]));
  drawn = data.graphs.find((graph) => keyOf(graph) === state.graph) ?? (mark ? graphOf(mark, file, pathIn) : usual());
  byId("function").value = data.graphs.indexOf(drawn);
  setOptions("path", ["no test", ...(drawn?.paths ?? []).map(([name]) => name)]).value = (drawn?.paths.indexOf(pathIn(drawn)) ?? -1) + 1;
  if (drawn) drawGraph(drawn, pathIn(drawn), mark);
  else setChildren(byId("drawing"), [html("p", { class: "muted" }, "What is chosen has no graph. A function has one if a test enters it and it is not too large to draw.")]);
}

if (data.timeline.length > 0) drawTimeline();
byId("flow").hidden = data.graphs.length === 0;
if (data.graphs.length > 0) {
  setOptions("function", data.graphs.map((graph) => `${graph.function} (${graph.place})`));
  byId("function").addEventListener("change", ({ target }) => go({ ...state, graph: keyOf(data.graphs[target.value]), path: null }));
  byId("path").addEventListener("change", ({ target }) => go({ ...state, graph: keyOf(drawn), path: drawn.paths[target.value - 1]?.[0] ?? "" }));
  views.push(showFlow);
}
