// The sentence browser. The texts are offensive, so they stay packed until the reader asks for them.
const PAGE_ROWS = 20;
const ORDERS = [["worst", "Worst first"], ["best", "Best first"], ["behind", "Most behind the other"], ["ahead", "Most ahead of the other"]];

// A block is zlib: the scores in thousandths as int16 [row][system][metric], then the texts as JSON.
async function unpack(block) {
  const packed = Uint8Array.from(atob(block.data), (char) => char.charCodeAt(0));
  const bytes = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  const scores = new Int16Array(bytes, 0, block.rows * block.systems.length * METRICS.length);
  return { scores, ...JSON.parse(new TextDecoder().decode(bytes.slice(scores.byteLength))) };
}

// `after`, with the words that differ from `before` marked, by their longest common subsequence.
function edits(before, after) {
  const words = (text) => (Intl.Segmenter
    ? Array.from(new Intl.Segmenter("und", { granularity: "word" }).segment(text), (part) => part.segment)
    : text.split(/(\s+)/));
  const a = words(before), b = words(after);
  if (a.length * b.length > 4e6) return after;
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = Math.max(common[i + 1][j], common[i][j + 1], a[i] === b[j] ? common[i + 1][j + 1] + (a[i].trim() ? 4 : 1) : 0);
  const parts = [];
  let removed = "", added = "";
  const flush = () => {
    parts.push(removed ? html("del", {}, removed) : null, added ? html("ins", {}, added) : null);
    removed = added = "";
  };
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (a[i] !== b[j]) {
      if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) removed += a[i++];
      else added += b[j++];
      continue;
    }
    // A space between two changed words belongs to the change.
    if (removed && added && !a[i].trim() && a[i + 1] !== b[j + 1]) [removed, added] = [removed + a[i], added + b[j]];
    else flush(), parts.push(a[i]);
    i++, j++;
  }
  flush();
  return parts;
}

function sentenceBrowser(board, view) {
  const blocks = board.sentences;
  const names = board.entries.map((entry) => entry.name).filter((name) => blocks.some((b) => b.systems.includes(name)));
  const systems = names.map((name, index) => [index, name]);
  let limit = PAGE_ROWS;
  const restart = () => ((limit = PAGE_ROWS), draw());
  const language = menu("Language", blocks.map((block, index) => [index, columnName(block.lang)]), restart);
  const first = menu("System", systems, restart), second = menu("Beside", [[-1, "No other"], ...systems], restart);
  const order = menu("Order", ORDERS, restart);
  const search = html("input", { type: "search", placeholder: "Find text", "aria-label": "Find text", oninput: restart });
  const marked = html("input", { type: "checkbox", checked: true, onchange: draw });
  language.value = Math.max(0, blocks.findIndex((block) => block.lang === "en"));
  second.value = names.length > 1 ? 1 : -1;

  const list = html("div", { class: "rows" }), count = html("small", { role: "status" });
  const more = html("button", { class: "action more", onclick: () => ((limit += PAGE_ROWS), draw()) }, "Show more");
  const body = html("div", { hidden: true },
    html("div", { class: "bar" }, [language, first, second, order].map(labelled), search, html("label", {}, marked, "Highlight edits"), count),
    list, more);
  const reveal = html("button", { class: "action", "aria-expanded": "false", onclick() {
    body.hidden = !body.hidden;
    fill(reveal, { "aria-expanded": String(!body.hidden) }, body.hidden ? "Show sentences" : "Hide sentences");
    draw();
  } }, "Show sentences");
  const card = html("div", { class: "card browser" },
    html("div", { class: "bar" }, html("h3", {}, "Sentences ", html("small", {}, "Content warning: they are offensive.")), reveal), body);

  async function draw() {
    if (body.hidden) return fill(list);
    const block = blocks[language.value];
    const { inputs, outputs, references, scores } = await (block.texts ??= unpack(block));
    if (body.hidden || block !== blocks[language.value]) return;
    const sides = [first, second].filter((side) => side.value >= 0)
      .map((side) => ({ name: names[side.value], at: block.systems.indexOf(names[side.value]) }));
    const [one, other] = sides;
    const score = (row, side, metric = view.metric) =>
      scores[(row * block.systems.length + side.at) * METRICS.length + METRICS.indexOf(metric)] / 1000;
    const gap = (row) => (other && outputs[row][other.at] != null ? score(row, one) - score(row, other) : 0);
    const key = { worst: (row) => score(row, one), best: (row) => -score(row, one), behind: gap, ahead: (row) => -gap(row) }[order.value];
    const wanted = search.value.toLowerCase();
    const holds = (row) => [inputs[row], ...sides.map((side) => outputs[row][side.at] || "")].some((t) => t.toLowerCase().includes(wanted));
    const rows = [...inputs.keys()].filter((row) => outputs[row][one.at] != null && holds(row)).sort((x, y) => key(x) - key(y));

    const script = { lang: block.lang === "hin" ? "hi-Latn" : block.lang, dir: ["ar", "he"].includes(block.lang) ? "rtl" : "ltr" };
    const text = (row, content) => html("p", { class: "text", ...script }, marked.checked ? edits(inputs[row], content) : content);
    const wide = (title, content) => html("div", { class: "wide", dir: script.dir }, html("small", {}, title), content);
    const output = (row, side) => {
      const content = outputs[row][side.at];
      const figures = ["j", "sta", "sim", "fl"].map((m) => content != null && `${m.toUpperCase()} ${score(row, side, m).toFixed(3)}`);
      return html("div", { class: "output" },
        html("div", { class: "bar" }, html("b", { dir: "auto" }, side.name), html("small", {}, content != null && figures.join(" · "))),
        typeof content === "string" ? text(row, content)
          : html("small", {}, content === false ? "Withheld: it repeats a reference." : "No output for this row."));
    };
    fill(list, {}, rows.slice(0, limit).map((row) => html("article", { class: "row" },
      wide("Input", text(row, inputs[row])),
      html("div", { class: "outputs" }, sides.map((side) => output(row, side))),
      references[row].map((reference) => wide("Reference", text(row, reference))))));
    fill(count, {}, `${Math.min(limit, rows.length)} of ${rows.length} rows, by ${view.metric.toUpperCase()}`);
    more.hidden = rows.length <= limit;
  }
  return { card, draw };
}
