// What every page does: it keeps its state in its address, and has a menu and searchable lists.
// Users' text goes into a page only as text nodes and attributes' values.
const byId = (id) => document.getElementById(id);
const dataOf = (id) => JSON.parse(byId(id).textContent);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const setChildren = (element, children) => fill(Object.assign(element, { textContent: "" }), {}, children);
const setOptions = (id, labels) => setChildren(byId(id), labels.map((label, value) => html("option", { value }, label)));

// All that the reader has chosen, as strings by name. Views are drawn from it and from nothing else.
let state = {};
// Each is called with whether the reader came by a link, and should be led to what it names.
const views = [];
const stateIn = (address) => Object.fromEntries(new URLSearchParams(address.slice(1)));
const addressOf = (wanted) =>
  `#${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value != null))}`.replaceAll("%2F", "/");

function draw(address, leads) {
  state = stateIn(address);
  for (const view of views) view(leads);
}

// A step of an arrow key `replaces` the last one, so that Back does not retrace each.
function go(wanted, { replaces = false, leads = false } = {}) {
  const address = addressOf(wanted);
  history[replaces || address === addressOf(state) ? "replaceState" : "pushState"](null, "", address);
  draw(address, leads);
}

function leadTo(element, focused = element) {
  element.scrollIntoView();
  focused.focus({ preventScroll: true });
}

function start() {
  document.querySelectorAll(".list").forEach(setUpList);
  for (const section of document.querySelectorAll("section[id]:not([hidden])")) {
    const entry = html("button", {}, section.dataset.menu ?? section.querySelector("h2").textContent);
    section.tabIndex = -1;
    entry.addEventListener("click", () => leadTo(section));
    document.querySelector("nav").append(entry);
  }
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(stateIn(link.getAttribute("href")), { leads: true });
  });
  addEventListener("popstate", () => draw(location.hash, false));
  draw(location.hash, true);
}

// A list is one stop for the Tab key. A long one gets a filter box, and is shown a page at a time.
function setUpList(list) {
  const [oneScreen, firstPage] = [20, 500];
  const body = list.querySelector("tbody");
  const rows = [...body.rows];
  const makeCurrent = roveThrough(body);
  const scroller = html("div", { class: "scroller" }, ...list.children);
  list.append(scroller);
  if (rows.length <= oneScreen && body.querySelectorAll("li").length <= oneScreen) return;

  const hint = list.dataset.filter ?? "Filter";
  const filter = html("input", { type: "search", placeholder: hint, "aria-label": hint, autocomplete: "off" });
  const more = html("button", {}, "Show more");
  const count = html("span", { class: "muted count" });
  list.prepend(filter);
  list.append(more, count);

  let texts;
  let limit = firstPage;
  const show = () => {
    const wanted = filter.value.trim().toLowerCase();
    if (wanted) texts ??= rows.map((row) => row.textContent.toLowerCase());
    const matches = wanted ? rows.filter((_, index) => texts[index].includes(wanted)) : rows;
    const shown = matches.slice(0, limit);
    setChildren(body, shown);
    for (const details of body.querySelectorAll("details")) reveal(details, wanted);
    makeCurrent(shown.find((row) => stopsOf(row).length > 0));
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

const stopsOf = (element) => element?.querySelectorAll("a, summary") ?? [];

// Leaves only the current row's links to the Tab key, and lets the arrow keys change the row.
function roveThrough(body) {
  let current;
  const makeCurrent = (row) => {
    for (const stop of stopsOf(current)) stop.tabIndex = -1;
    for (const stop of stopsOf((current = row))) stop.tabIndex = 0;
  };
  for (const stop of stopsOf(body)) stop.tabIndex = -1;
  makeCurrent(stopsOf(body)[0]?.closest("tr"));
  body.addEventListener("focusin", (event) => makeCurrent(event.target.closest("tr")));
  body.addEventListener("keydown", (event) => {
    const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    let row = sibling && current[sibling];
    while (row && stopsOf(row).length === 0) row = row[sibling];
    if (!row) return;
    event.preventDefault();
    stopsOf(row)[0].focus();
  });
  return makeCurrent;
}

// Opens `details` at just the items that hold `wanted`, or restores it if none does.
function reveal(details, wanted) {
  const items = [...details.querySelectorAll("li")];
  const holds = (item) => item.textContent.toLowerCase().includes(wanted);
  details.open = wanted !== "" && items.some(holds);
  for (const item of items) item.hidden = details.open && !holds(item);
}
