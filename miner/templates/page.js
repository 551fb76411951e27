// Gives each long `.list` a filter box, and shows its rows a page at a time.
for (const list of document.querySelectorAll(".list")) {
  const [oneScreen, firstPage] = [20, 500];
  const body = list.querySelector("tbody");
  const rows = [...body.rows];
  const searchable = rows.length > oneScreen || body.querySelectorAll("li").length > oneScreen;
  if (!searchable) continue;

  const filter = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: list.dataset.filter ?? "Filter",
  });
  filter.ariaLabel = filter.placeholder;
  const more = Object.assign(document.createElement("button"), { textContent: "Show more" });
  const count = Object.assign(document.createElement("span"), { className: "muted count" });
  const scroller = Object.assign(document.createElement("div"), { className: "scroller", tabIndex: 0 });
  scroller.append(...list.children);
  list.append(filter, scroller, more, count);

  let texts;
  let limit = firstPage;
  const show = () => {
    const wanted = filter.value.trim().toLowerCase();
    if (wanted) texts ??= rows.map((row) => row.textContent.toLowerCase());
    const matches = wanted ? rows.filter((_, index) => texts[index].includes(wanted)) : rows;
    const shown = matches.slice(0, limit);
    body.replaceChildren();
    for (const row of shown) {
      body.append(row);
      for (const details of row.querySelectorAll("details")) reveal(details, wanted);
    }
    more.hidden = shown.length === matches.length;
    count.textContent = `${shown.length} of ${matches.length} shown`;
  };
  filter.addEventListener("input", () => {
    limit = firstPage;
    show();
  });
  more.addEventListener("click", () => {
    limit *= 4;
    show();
  });
  show();
}

// Opens `details` at just the items that hold `wanted`, or restores it if none does.
function reveal(details, wanted) {
  const items = [...details.querySelectorAll("li")];
  const holds = (item) => item.textContent.toLowerCase().includes(wanted);
  details.open = wanted !== "" && items.some(holds);
  for (const item of items) item.hidden = details.open && !holds(item);
}
