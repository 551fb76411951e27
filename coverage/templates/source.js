// Draws the view of the source from the state's `file`, `variable`, `line`, `mark` and `test`.
// Other scripts get its data, and `chosen()` for what the state names.
const source = byId("source-data") && (() => {
  const data = dataOf("source-data");
  const [listing, detail] = [byId("listing"), byId("detail")];
  const TONES = ["earlier", "good", "proved", "warn", "bad"];
  const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const [RUNS_AT_FIRST, PART] = [30, 200];
  const standings = new Map(data.standings.map((standing) => [standing.name, standing]));
  const toneOf = (mark) => standings.get(mark.standing).tone;
  const isGap = (mark) => ["warn", "bad"].includes(toneOf(mark));
  const shortCount = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 0 });

  // The positions of the tests in a set. `run_sets.rs` describes its two spellings.
  const decoded = [];
  const members = (set) => (decoded[set] ??= decode(data.sets[set]));
  function decode(text) {
    const [digits, runs] = [[...text.slice(1)].map((digit) => DIGITS.indexOf(digit)), new Set()];
    if (text[0] === "b") {
      for (let run = 0; run < 6 * digits.length; run++) if ((digits[Math.floor(run / 6)] >> run % 6) & 1) runs.add(run);
      return runs;
    }
    let [run, isIn, number, weight] = [0, false, 0, 1];
    for (const digit of digits) {
      [number, weight] = [number + (digit % 32) * weight, weight * 32];
      if (digit >= 32) continue;
      for (let step = 0; isIn && step < number; step++) runs.add(run + step);
      [run, isIn, number, weight] = [run + number, !isIn, 0, 1];
    }
    return runs;
  }

  // Without a choice, the file in which most is covered.
  const interest = (file) =>
    file.text == null ? -1 : file.marks.filter((mark) => !isGap(mark)).length + Object.values(file.lines).filter(([count]) => count).length;
  const usual = data.files.map((file) => [interest(file), file]).sort(([a], [b]) => b - a)[0]?.[1];
  const nothing = { path: "", lines: {}, marks: [] };

  function chosen() {
    const file = data.files.find((file) => file.path === state.file) ?? usual ?? nothing;
    const isHere = state.file == null || state.file === file.path;
    const mark = isHere ? file.marks.find((mark) => mark.id === state.mark) : undefined;
    const named = data.tests.findIndex((test) => test.name === state.test);
    return { file, mark, line: mark?.line ?? ((isHere && Number(state.line)) || 0), test: named < 0 ? mark?.test : named };
  }

  // What is listed: its file and variable, the marks in order, and the elements by line and by mark.
  let listed = {};

  function list(file, variable) {
    const variables = [...new Set(file.marks.map((mark) => mark.variable).filter(Boolean))].sort();
    setOptions("variable", ["all variables", ...variables]).hidden = variables.length === 0;
    byId("variable").value = variables.indexOf(variable) + 1;
    const marks = file.marks.filter((mark) => !variables.includes(variable) || mark.variable === variable);
    marks.sort((a, b) => a.line - b.line || (a.column ?? 0) - (b.column ?? 0));
    const onLine = new Map(Object.keys(file.lines).map((number) => [Number(number), []]));
    for (const mark of marks) onLine.get(mark.line)?.push(mark) ?? onLine.set(mark.line, [mark]);
    const texts = file.text?.replace(/^\ufeff|\r?\n$/g, "").split(/\r\n|\r|\n/) ?? [];
    const stops = [...onLine.keys()].filter(Boolean).sort((a, b) => a - b);
    listed = { file, variable, variables, marks, onLine, stops, texts, rows: new Map(), buttons: new Map(), lit: [] };
    const rows = [
      (onLine.get(0) ?? []).map((mark) => row(0, mark.id, [mark])),
      texts.map((text, index) => row(index + 1, text, onLine.get(index + 1) ?? [])),
      stops.filter((number) => number > texts.length).map((number) => row(number, "", onLine.get(number))),
    ].flat();
    // The browser lays a part of a long file out only when it comes into view.
    const part = (_, at) => html("div", { class: "part" }, rows.slice(at * PART, (at + 1) * PART));
    setChildren(listing, rows.length > 10 * PART ? Array.from({ length: Math.ceil(rows.length / PART) }, part) : rows);
    listing.style.setProperty("--digits", String(Math.max(texts.length, stops.at(-1) ?? 0)).length);
    Object.assign(byId("notice"), { hidden: !file.notice, textContent: file.notice });
    byId("next-gap").hidden = gaps().length === 0;
  }

  function row(number, text, marks) {
    const count = listed.file.lines[number]?.[0];
    const tones = [...marks.map(toneOf), ...(count == null ? [] : [count ? "good" : "bad"])];
    const tone = TONES.findLast((tone) => tones.includes(tone));
    const element = html(
      "div",
      { class: "row", "data-line": number, "data-tone": tone === "bad" && count ? "warn" : tone },
      html("span", { class: "at" }, String(number || "")),
      hasCounts && html("span", { class: "hits" }, count == null ? "" : shortCount.format(count)),
      html("span", { class: "text" }, html("span", {}, text), chips(marks, text)),
    );
    listed.rows.set(number, element);
    return element;
  }
  const hasCounts = data.files.some((file) => Object.keys(file.lines).length > 0);

  // A condition's text stands before its outcomes, unless it is the line's only one and can be read there.
  function chips(marks, text) {
    const groups = [];
    for (const mark of marks) {
      const last = groups.at(-1)?.[0];
      if (last && last.condition === mark.condition && last.column === mark.column && !(mark.condition && last.label === mark.label)) groups.at(-1).push(mark);
      else groups.push([mark]);
    }
    const conditions = groups.filter(([first]) => first.condition).length;
    return groups.map((group) => {
      const { condition } = group[0];
      const isNamed = condition && (conditions > 1 || !text.includes(condition));
      return html("span", { class: "marks" }, isNamed && html("span", { class: "muted" }, condition), group.map(chip));
    });
  }

  function chip(mark) {
    const { symbol, tone } = standings.get(mark.standing);
    const title = `${nameOf(mark)}: ${mark.standing}`;
    const look = { "data-tone": tone, "data-standing": mark.standing, "data-mark": mark.id, tabindex: -1, title, "aria-label": title };
    const button = html("button", look, mark.label ? `${symbol} ${mark.label}` : symbol);
    listed.buttons.set(mark, button);
    return button;
  }

  const link = (wanted, ...children) => html("a", { href: addressOf(wanted) }, children);
  const here = (choice) => ({ run: state.run, file: listed.file.path, variable: listed.variable, test: hasSets ? state.test : null, ...choice });
  const hasSets = data.sets.length > 0;
  const tag = (mark) => html("span", { class: `tag ${toneOf(mark)}` }, mark.standing);
  const joiner = (mark) => (/^(true|false)$/.test(mark.label) ? " is " : /^(case |default$)/.test(mark.label) ? " selects " : ": ");
  const nameOf = (mark) => (mark.condition ? mark.condition + joiner(mark) + mark.label : mark.id);
  const title = (mark) => (mark.condition ? [html("code", {}, mark.condition), joiner(mark), html("b", {}, mark.label)] : html("code", {}, mark.id));

  function aboutRuns(set, verb) {
    const runs = [...members(set)];
    if (runs.length === 0) return null;
    const links = (some) => some.map((run) => [link({ ...state, test: data.tests[run].name }, data.tests[run].name), " "]);
    const names = html("p", { class: "code runs" }, links(runs.slice(0, RUNS_AT_FIRST)));
    const more = runs.length > RUNS_AT_FIRST && html("button", {}, `Show all ${runs.length}`);
    if (more) more.addEventListener("click", () => {
      fill(names, {}, links(runs.slice(RUNS_AT_FIRST))).children[RUNS_AT_FIRST].focus();
      more.remove();
    });
    return [html("h3", {}, `${verb} by ${runs.length.toLocaleString("en")} of ${counted(data.tests.length, data.noun)}`), names, more];
  }

  const aboutMark = (mark) => [
    html("p", {}, mark.line > 0 && `Line ${mark.line}: `, title(mark), " ", tag(mark)),
    mark.count != null && html("p", {}, mark.count ? `${counted(mark.count, "time")}.` : "Never."),
    mark.notes?.map((note) => html("p", {}, note)),
    mark.runs != null && aboutRuns(mark.runs, "Covered"),
  ];

  function aboutLine(number) {
    const [count, runs] = listed.file.lines[number] ?? [];
    const item = (mark) => html("li", {}, link(here({ mark: mark.id }), title(mark)), " ", tag(mark), mark.count > 0 && ` ${counted(mark.count, "time")}`);
    return [
      html("p", {}, html("b", {}, `Line ${number}`), count != null && (count ? ` ran ${counted(count, "time")}.` : " never ran.")),
      html("ul", {}, listed.onLine.get(number)?.map(item)),
      runs != null && aboutRuns(runs, "Reached"),
    ];
  }

  function aboutTest(test) {
    const frame = ({ function: name, file, line }) => {
      const text = line ? `${name} at ${file.split("/").at(-1)}:${line}` : [name, file].filter(Boolean).join(" in ");
      const isListed = line && data.files.some(({ path }) => path === file);
      return html("li", {}, isListed ? link({ file, line, test: test.name }, text) : text);
    };
    const input = ({ label, text, link }) => [html("h3", {}, link ? html("a", { href: link }, label) : label), text && html("pre", { class: "input" }, text)];
    const command = ({ label, text }) => {
      const [copy, shown] = [html("button", {}, "Copy"), html("pre", { class: "command" }, text)];
      copy.addEventListener("click", () => {
        getSelection().selectAllChildren(shown);
        if (document.execCommand("copy")) copy.textContent = "Copied";
      });
      return [html("h3", {}, label, copy), shown];
    };
    return html(
      "div",
      { class: "test" },
      test.name !== state.mark && html("h3", { class: "name" }, test.name),
      test.notes?.map((note) => html("p", {}, note)),
      hasSets && html("p", { class: "muted" }, "What it does not reach is faded. ", link({ ...state, test: null }, `Show all ${data.noun}s`)),
      test.stack && html("ul", { class: "code stack" }, test.stack.map(frame)),
      test.inputs?.map(input),
      test.commands?.map(command),
    );
  }

  // Picks the text of the mark's condition out in its line, if it stands at its column.
  function underline({ line, column, condition }) {
    const text = listed.texts[line - 1];
    if (!text || !column || !condition) return;
    const start = new TextDecoder().decode(new TextEncoder().encode(text).slice(0, column - 1)).length;
    if (!text.startsWith(condition, start)) return;
    const span = listed.rows.get(line).querySelector(".text > span");
    setChildren(span, [text.slice(0, start), html("mark", {}, condition), text.slice(start + condition.length)]);
    listed.lit.push(() => (span.textContent = text));
  }

  function light(element, name) {
    element?.classList.add(name);
    listed.lit.push(() => element?.classList.remove(name));
  }

  function fade(test) {
    const misses = (set) => test != null && set != null && !members(set).has(test);
    for (const [number, element] of listed.rows) element.classList.toggle("unreached", misses(listed.file.lines[number]?.[1]));
    for (const [mark, button] of listed.buttons) button.classList.toggle("unreached", misses(mark.runs));
    listed.test = test;
  }

  function show(leads) {
    const { file, mark, line, test } = chosen();
    const isNew = listed.file !== file || listed.variable !== state.variable;
    if (isNew) list(file, state.variable);
    byId("file").value = data.files.indexOf(file);
    for (const undo of listed.lit.splice(0)) undo();
    const row = listed.buttons.get(mark)?.closest(".row") ?? (line ? listed.rows.get(line) : null);
    light(row, "chosen");
    light(listed.buttons.get(mark), "chosen");
    light(listed.rows.get(mark?.related_line), "related");
    if (mark) underline(mark);
    if (hasSets && listed.test !== test) fade(test);
    const hint = test == null && html("p", { class: "muted" }, "Choose a line or a mark to see what covers it, or why nothing does.");
    setChildren(detail, [mark ? aboutMark(mark) : line ? aboutLine(line) : hint, test != null && aboutTest(data.tests[test])]);
    detail.scrollTop = 0;
    if (leads && ["file", "line", "mark", "test"].some((key) => key in state)) {
      leadTo(byId("choices"), listing);
      if (!row && test != null) detail.scrollIntoView({ block: "nearest" });
    }
    const shown = row ?? (isNew ? listed.rows.get(listed.stops[0]) : null);
    if (isNew) listing.scrollTop = 0;
    if (shown) scrollToRow(shown);
  }

  function scrollToRow(row) {
    const part = row.closest(".part");
    for (const near of [part?.previousSibling, part]) near?.classList.remove("part");
    const top = row.getBoundingClientRect().top - listing.getBoundingClientRect().top;
    if (top < 0 || top + row.offsetHeight > listing.clientHeight) listing.scrollTop += top - listing.clientHeight / 3;
  }

  // The lines that never ran, and the marks of other lines that are not covered, in order.
  function gaps() {
    const isUnrun = (line) => listed.file.lines[line]?.[0] === 0;
    const starts = listed.stops.filter((line, index) => isUnrun(line) && !isUnrun(listed.stops[index - 1]));
    const marks = listed.marks.filter((mark) => isGap(mark) && !isUnrun(mark.line));
    return [...starts.map((line) => ({ line })), ...marks].sort((a, b) => a.line - b.line);
  }

  // Chooses the one of `stops`, which are lines or marks, that is next in `direction`.
  function step(stops, direction, wraps) {
    const { mark, line } = chosen();
    const order = new Map(listed.marks.map((mark, index) => [mark, index]));
    const isBeyond = (stop) => direction * (stop.line - line || (stop.id ? order.get(stop) - (order.get(mark) ?? -1) : 0)) > 0;
    const stop = (direction > 0 ? stops.find(isBeyond) : stops.findLast(isBeyond)) ?? (wraps && stops.at(direction > 0 ? 0 : -1));
    if (stop) go(here(stop.id ? { mark: stop.id } : { line: stop.line }), { replaces: mark != null || line > 0 });
  }

  listing.addEventListener("keydown", (event) => {
    const lines = () => listed.stops.map((line) => ({ line }));
    const moves = {
      ArrowDown: () => step(lines(), 1),
      ArrowUp: () => step(lines(), -1),
      ArrowRight: () => step(listed.marks, 1),
      ArrowLeft: () => step(listed.marks, -1),
      n: () => step(gaps(), 1, true),
      p: () => step(gaps(), -1, true),
    };
    if (!moves[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    moves[event.key]();
  });
  listing.addEventListener("click", ({ target }) => {
    const { mark, line } = target.closest("[data-mark], .row")?.dataset ?? {};
    if (mark || (line > 0 && getSelection().isCollapsed)) go(here({ mark, line }));
  });
  byId("next-gap").addEventListener("click", () => step(gaps(), 1, true));
  byId("file").addEventListener("change", ({ target }) => go(here({ file: data.files[target.value].path, variable: null })));
  byId("variable").addEventListener("change", ({ target }) => go(here({ variable: listed.variables[target.value - 1] })));
  setOptions("file", data.files.map((file) => (file.path ? `${file.name}: ${file.summary}` : file.name)));
  byId("source").hidden = data.files.length === 0 && data.tests.length === 0;
  views.push(show);
  return { data, chosen, nameOf, toneOf };
})();
