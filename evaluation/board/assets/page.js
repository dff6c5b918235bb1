// The page shows one board at a time. Each of its parts has a `node`, and a `draw` that follows the address.
const METRIC_NAMES = { sta: "non-toxicity", sim: "similarity of meaning", fl: "fluency", j: "the joint score" };
const jFirst = (metrics) => ["j", ...metrics.filter((metric) => metric !== "j")];

function metricButtons(board) {
  const metrics = jFirst(board.metrics);
  const buttons = metrics.map((metric) =>
    html("button", { title: METRIC_NAMES[metric], onclick: () => address.set({ metric }) }, metric.toUpperCase()));
  function draw() {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", metrics[index] === currentMetric(board)));
  }
  return { node: metrics.length > 1 && html("div", { class: "metrics", role: "group", "aria-label": "Metric" }, buttons), draw };
}

function boardNotes(board, hasTests) {
  const method = "Intervals are 95% bootstrap intervals over the rows. " +
    "The column p tests an entry against the chosen one in the sorted column, without correction.";
  return html("ul", { class: "notes" },
    Object.entries(board.legend).map(([mark, meaning]) => html("li", {}, badge(mark), meaning)),
    [...board.notes, ...(hasTests ? [method] : [])].map((note) => html("li", {}, note)));
}

function boardView(board) {
  const hasTests = Object.keys(board.tests).length > 0;
  const hasSentences = board.sentences.length > 0;
  const origin = board.signature ? provenance(board) : null;
  const browser = hasSentences ? sentenceBrowser(board) : null;
  async function showEntry(entry) {
    await address.set({ entry: entry.name });
    origin.focus();
  }
  async function showRows(choices) {
    await address.set({ ...choices, sentences: "open" });
    browser.focus();
    browser.node.scrollIntoView();
  }
  const tables = Object.entries(board.rankings).map(([average, languages]) => heatmap(board, average, languages, showEntry));
  const errors = hasSentences ? errorShares(board, showRows) : null;
  const chart = plot(board);
  const metrics = metricButtons(board);
  const filter = searchBox("Filter systems", "filter");
  const intervals = checkbox("All intervals", "intervals", "off");
  const rivals = board.entries.filter((entry) => entry.status === "ranked").map((entry) => [entry.name, entry.name]);
  const against = menu("Test against", "against", [["/", "The best"], ...rivals], { fallback: board.baseline ?? "/" });

  const node = html("section", { class: "board" },
    html("h2", {}, board.title),
    board.signature && html("p", { class: "signature" }, board.signature),
    html("div", { class: "bar tools" }, metrics.node, filter.node, hasTests && [against.node, intervals.node]),
    tables.map((table) => table.node),
    boardNotes(board, hasTests),
    html("div", { class: "pair" }, chart?.node, origin?.node),
    errors?.node,
    browser?.node,
    board.signature && !hasSentences && card("Sentences", null, emptyNote("The sentences of this board are not on the page.")));

  function draw() {
    filter.read();
    node.classList.toggle("with-intervals", intervals.read());
    const rival = against.read();
    tables.forEach((table) => table.draw(rival === "/" ? null : rival));
    return Promise.all([metrics, chart, origin, errors, browser].map((part) => part?.draw()));
  }
  return { node, draw, resize: () => chart?.draw() };
}

const links = DATA.boards.map((board) => html("a", { href: `#board=${board.id}` }, board.title.replace("Published: ", "")));
if (links.length > 1) fill(document.querySelector("nav"), {}, links);

function drawPage() {
  const board = currentBoard(), main = document.querySelector("main");
  if (!board) return fill(main, {}, emptyNote("There are no entries yet."));
  links.forEach((link, index) => link.setAttribute("aria-current", DATA.boards[index] === board));
  board.view ??= boardView(board);
  if (!board.view.node.isConnected) fill(main, {}, board.view.node);
  return board.view.draw();
}

addEventListener("hashchange", drawPage);
addEventListener("resize", () => currentBoard()?.view.resize());
drawPage();
