// Draws the similarity heat map, and names the pair of runs under the pointer.
{
  const canvas = document.getElementById("heat-map");
  const { names, clusters, width, distances } = JSON.parse(canvas.dataset.map);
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
  document.getElementById("heat-lowest").textContent = lowest.toFixed(2);
  document.getElementById("heat-scale").style.background =
    `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`;

  const label = (run) => (names[run] === clusters[run] ? `${names[run]} (kept)` : `${names[run]} (with ${clusters[run]})`);
  canvas.addEventListener("pointermove", (event) => {
    const box = canvas.getBoundingClientRect();
    const cell = (offset) => Math.max(0, Math.min(side - 1, Math.floor((offset / box.width) * side)));
    const [a, b] = [cell(event.clientY - box.top), cell(event.clientX - box.left)];
    document.getElementById("heat-pair").textContent = `${similarity(a, b).toFixed(3)}: ${label(a)} and ${label(b)}`;
  });
}
