// Draws the similarity heat map, and names the pair of runs that is pointed at.
{
  const canvas = byId("heat-map");
  const { names, clusters, width, distances } = dataOf("heat-data");
  const side = names.length;
  const similarity = (a, b) => (a === b ? 1 : 1 - distances[Math.max(a, b)][Math.min(a, b)] / (width || 1));
  const farthest = Math.max(1, ...distances.map((row) => Math.max(0, ...row)));
  const lowest = Math.max(0, 1 - farthest / (width || 1));
  const stops = [[255, 250, 221], [127, 205, 187], [34, 110, 175], [8, 29, 88]];
  const colour = (value) => {
    const position = Math.max(0, (value - lowest) / (1 - lowest)) * (stops.length - 1);
    const index = Math.min(stops.length - 2, Math.floor(position));
    return stops[index].map((from, channel) => from + (stops[index + 1][channel] - from) * (position - index));
  };

  canvas.width = canvas.height = side;
  const image = new ImageData(side, side);
  for (let cell = 0; cell < side * side; cell++) {
    image.data.set([...colour(similarity(Math.floor(cell / side), cell % side)), 255], cell * 4);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  byId("heat-lowest").textContent = lowest.toFixed(2);
  byId("heat-scale").style.background =
    `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`;

  const label = (run) => (names[run] === clusters[run] ? `${names[run]} (kept)` : `${names[run]} (with ${clusters[run]})`);
  let pair = [0, 0];
  const pointAt = (...cells) => {
    const [a, b] = (pair = cells.map((cell) => Math.max(0, Math.min(side - 1, Math.floor(cell)))));
    byId("heat-pair").textContent = `Similarity ${similarity(a, b).toFixed(3)}: ${label(a)} and ${label(b)}`;
  };
  canvas.addEventListener("pointermove", (event) => {
    const box = canvas.getBoundingClientRect();
    pointAt(((event.clientY - box.top) / box.height) * side, ((event.clientX - box.left) / box.width) * side);
  });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    pointAt(pair[0] + step[0], pair[1] + step[1]);
  });
}

// Lists the dropped runs, and explains the one that the state's `run` names.
{
  const { runs, lines } = dataOf("dropped-data");
  const row = ([name, standIn, similarity]) =>
    html(
      "tr",
      {},
      html("td", { class: "code" }, html("a", { href: addressOf({ run: name }) }, name)),
      html("td", { class: "code" }, standIn),
      html("td", { class: "number" }, similarity.toFixed(3)),
    );
  fill(document.querySelector("#dropped tbody"), {}, runs.map(row));

  views.push((leads) => {
    const run = runs.find(([name]) => name === state.run);
    const parts = run ? [] : [html("p", { class: "muted" }, "Choose a run to see how it differs from the one that is kept in its place.")];
    for (const line of run?.[3].map((index) => lines[index]) ?? []) {
      if (!line.startsWith("  ")) parts.push(html("p", {}, line));
      else if (parts.at(-1).tagName === "UL") parts.at(-1).append(html("li", {}, line.trim()));
      else parts.push(html("ul", { class: "code" }, html("li", {}, line.trim())));
    }
    setChildren(byId("why"), parts);
    if (!leads || !run || state.file != null) return;
    if (!byId("dropped").contains(document.activeElement)) leadTo(byId("dropped"), byId("why"));
    byId("why").scrollIntoView({ block: "nearest" });
  });
}
