// The sentence browser. The texts are offensive, so they stay packed until the reader asks for them.
const FIRST_ROWS = 20;
const MORE_ROWS = 100;
const WITHHELD = false; // in place of an output; null stands for a row that an entry lacks
const ORDERS = [["worst", "Worst first"], ["best", "Best first"], ["behind", "Most behind the other"], ["ahead", "Most ahead of the other"]];

// A block is zlib: the scores as int16 [row][system][metric], then the texts as JSON.
async function unpack(block) {
  const packed = Uint8Array.from(atob(block.data), (char) => char.charCodeAt(0));
  const bytes = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  const scores = new Int16Array(bytes, 0, block.rows * block.systems.length * block.scales.length);
  return { scores, ...JSON.parse(new TextDecoder().decode(bytes.slice(scores.byteLength))) };
}

// One language's rows, as the reader's choices select and show them.
function sentenceRows(board, block, texts, choices) {
  const { inputs, outputs, references, errors, scores } = texts;
  const { names, pattern, showEdits } = choices;
  const [one, other] = names;
  const outputOf = (row, name) => outputs[row][block.systems.indexOf(name)] ?? null;
  const hasError = (row, name, kind) => errors[kind][block.systems.indexOf(name)]?.includes(row);

  function score(row, name, metric = choices.metric) {
    const index = board.metrics.indexOf(metric);
    return scores[(row * block.systems.length + block.systems.indexOf(name)) * board.metrics.length + index] / block.scales[index];
  }

  function isWanted(row) {
    if (outputOf(row, one) === null || (choices.error && !hasError(row, one, choices.error))) return false;
    const shown = [inputs[row], ...names.map((name) => outputOf(row, name) || ""), ...references[row]];
    return !pattern || shown.some((text) => text.search(pattern) >= 0);
  }

  const lead = (row) => (other && outputOf(row, other) !== null ? score(row, one) - score(row, other) : 0);
  const key = {
    worst: (row) => score(row, one),
    best: (row) => -score(row, one),
    behind: lead,
    ahead: (row) => -lead(row),
  }[choices.order];

  const { tag, direction } = DATA.languages[block.lang];
  const sentence = (row, text) =>
    html("p", { class: "text", lang: tag, dir: direction }, markedSentence(showEdits ? inputs[row] : text, text, pattern));
  const wide = (title, content) => html("div", { class: "wide", dir: direction }, html("small", {}, title), content);

  function output(row, name) {
    const text = outputOf(row, name);
    const seeds = board.entries.find((entry) => entry.name === name).seeds;
    const title = html("b", { dir: "auto" }, seeds.length > 1 ? `${name} (seed ${seeds[0]})` : name);
    if (text === null) return html("div", { class: "output" }, html("div", { class: "bar" }, title), html("small", {}, "No output for this row."));
    const figures = jFirst(board.metrics).map((metric) => `${metric.toUpperCase()} ${score(row, name, metric).toFixed(3)}`);
    const kinds = Object.keys(errors).filter((kind) => hasError(row, name, kind));
    return html("div", { class: "output" },
      html("div", { class: "bar" }, html("span", {}, title, kinds.map((kind) => badge(kind, DATA.errors[kind]))), html("small", {}, figures.join(" · "))),
      text === WITHHELD ? html("small", {}, "Withheld: it would give a reference away.") : sentence(row, text));
  }

  const article = (row) => html("article", { class: "row", tabindex: -1 },
    wide("Input", sentence(row, inputs[row])),
    html("div", { class: "outputs" }, names.map((name) => output(row, name))),
    references[row].map((reference) => wide(board.reference_label, sentence(row, reference))));
  return { rows: [...inputs.keys()].filter(isWanted).sort((a, b) => key(a) - key(b)), article };
}

const sentenceLanguages = (board) => board.sentences.map((block) => [block.lang, columnName(block.lang)]);
const firstLanguage = (board) => (board.sentences.find((block) => block.lang === "en") ?? board.sentences[0]).lang;

function sentenceBrowser(board) {
  const systems = board.entries.map((entry) => [entry.name, entry.name])
    .filter(([name]) => board.sentences.some((block) => block.systems.includes(name)));
  const kinds = Object.keys(board.sentences[0].errors).map((kind) => [kind, kind]);
  const resets = { rows: "" };
  const nobody = "/"; // no folder can have this name
  const language = menu("Language", "lang", sentenceLanguages(board), { fallback: firstLanguage(board), resets });
  const first = menu("System", "system", systems, { resets });
  const second = menu("Beside", "beside", [[nobody, "No other"], ...systems], { fallback: systems[1]?.[0], resets });
  const order = menu("Order", "first", ORDERS, { resets });
  const error = menu("Only", "error", [["", "All rows"], ...kinds], { resets });
  const search = searchBox("Find text", "find", resets);
  const edits = checkbox("Highlight edits", "edits", "on");

  const isOpen = () => address.get("sentences") === "open";
  const reveal = html("button", { class: "action", onclick: () => address.set({ sentences: isOpen() ? "" : "open" }) });
  const list = html("div", { class: "rows" }), count = html("small", { role: "status" }), more = html("div", { class: "bar more" });
  const controls = [language, first, second, order, error, search, edits].map((control) => control.node);
  const body = html("div", { class: "body" }, html("div", { class: "bar" }, controls, count), list, more);
  const node = card(["Sentences ", html("small", {}, "Content warning: they are offensive.")], reveal, body);
  node.classList.add("browser");

  // The focus goes to the first new row, so that the keyboard carries on from there.
  function moreButton(label, rows) {
    async function onclick() {
      const firstNew = list.children.length;
      await address.set({ rows }, { typing: true });
      list.children[firstNew]?.focus();
    }
    return html("button", { class: "action", onclick }, label);
  }

  async function draw() {
    body.hidden = !isOpen();
    fill(reveal, { "aria-expanded": String(isOpen()) }, isOpen() ? "Hide sentences" : "Show sentences");
    if (!isOpen()) return fill(list);
    const block = board.sentences.find((one) => one.lang === language.read());
    const choices = {
      names: [first.read(), second.read()].filter((name) => name !== nobody),
      metric: currentMetric(board),
      order: order.read(),
      error: error.read(),
      pattern: searchPattern(search.read()),
      showEdits: edits.read(),
    };
    const drawnFor = location.hash;
    block.unpacked ??= unpack(block);
    const texts = await block.unpacked;
    if (location.hash !== drawnFor) return; // the reader has moved on

    const { rows, article } = sentenceRows(board, block, texts, choices);
    const limit = Math.min(Math.max(Number(address.get("rows")) || 0, FIRST_ROWS), rows.length);
    const cause = block.systems.includes(choices.names[0])
      ? "No row matches these choices."
      : `${choices.names[0]} has no rows in ${columnName(block.lang)}.`;
    fill(list, {}, rows.length ? rows.slice(0, limit).map(article) : emptyNote(cause));
    fill(count, {}, `${limit} of ${rows.length} rows, by ${choices.metric.toUpperCase()}`);
    fill(more, {},
      rows.length > limit + MORE_ROWS && moreButton("Show more", limit + MORE_ROWS),
      rows.length > limit && moreButton(`Show all ${rows.length}`, rows.length));
  }
  return { node, draw, focus: () => reveal.focus() };
}
