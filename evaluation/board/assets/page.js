// Each board is a section, whose parts all draw themselves from one `view`.
function describe(value, separator = "\n") {
  if (Array.isArray(value)) return value.map((item) => describe(item, ", ")).join(separator);
  if (value === null || typeof value !== "object") return String(value);
  return Object.entries(value).map(([name, item]) => `${name}: ${describe(item, ", ")}`).join(separator);
}

function provenance(board, view) {
  const pairs = board.entries.map((entry, index) => [index, entry.name]);
  const system = menu("Entry", pairs, () => view.choose(board.entries[system.value]));
  const list = html("dl", { tabindex: 0 });
  const card = html("div", { class: "card provenance" },
    html("div", { class: "bar" }, html("h3", {}, "Provenance"), labelled(system)), list);
  function draw() {
    const { marks, rows, provenance: facts } = view.chosen;
    const counts = Object.values(rows);
    const size = `${counts.reduce((sum, n) => sum + n).toLocaleString("en")} rows: ${Object.keys(rows).join(" ")}`;
    system.value = board.entries.indexOf(view.chosen);
    fill(list, {}, Object.entries({ ...(marks.length && { marks }), scored: size, ...facts })
      .map(([name, value]) => [html("dt", {}, name.replaceAll("_", " ")), html("dd", {}, describe(value))]));
  }
  return { card, draw, focus: () => system.focus() };
}

function showBoard(board, index) {
  const view = { metric: board.metric, search: "", chosen: board.entries[0] };
  const tables = Object.entries(board.rankings).map(([average, languages]) => heatmap(board, average, languages, view));
  const chart = plot(board, view), origin = board.signature && provenance(board, view);
  const browser = board.sentences.length ? sentenceBrowser(board, view) : null;
  const redraw = (...parts) => parts.forEach((part) => part?.draw());
  view.choose = (entry, focus) => {
    view.chosen = entry;
    redraw(chart, origin);
    if (focus) origin.focus();
  };

  const metrics = ["j", "sta", "sim", "fl"].filter((metric) => board.entries.some((entry) => entry.figures[metric]));
  const buttons = metrics.map((metric) => html("button", { "aria-pressed": String(metric === view.metric), onclick() {
    view.metric = metric;
    buttons.forEach((button) => button.setAttribute("aria-pressed", button === this));
    redraw(...tables, browser);
  } }, metric.toUpperCase()));
  const search = html("input", { type: "search", placeholder: "Filter systems", "aria-label": "Filter systems", oninput() {
    view.search = search.value.toLowerCase();
    redraw(...tables);
  } });
  const intervals = board.entries.some((entry) => Object.values(entry.figures.j).some((figure) => figure.low != null)) &&
    html("label", {}, html("input", { type: "checkbox", onchange: () => section.classList.toggle("with-intervals") }), "All intervals");
  const marks = [...new Set(board.entries.flatMap((entry) => entry.marks))];

  const section = html("section", { class: "board", id: `board-${index + 1}` },
    html("div", { class: "bar" }, html("h2", {}, board.title), intervals, search,
      metrics.length > 1 && html("div", { class: "metrics", role: "group", "aria-label": "Metric" }, buttons)),
    board.signature && html("p", { class: "signature" }, board.signature),
    tables.map((table) => table.card),
    html("ul", { class: "notes" },
      marks.map((mark) => html("li", {}, badge(mark), DATA.marks[mark])), board.notes.map((note) => html("li", {}, note))),
    html("div", { class: "pair" }, chart?.card, origin?.card), browser?.card);
  document.querySelector("main").append(section);
  if (DATA.boards.length > 1) document.querySelector("nav").append(html("a", { href: `#${section.id}` }, board.title.replace("Published: ", "")));
  redraw(...tables, chart, origin);
}

DATA.boards.forEach(showBoard);
