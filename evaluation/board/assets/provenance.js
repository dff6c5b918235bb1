// How an entry was made: its settings, models and data.

// A table of settings becomes a nested list of names and values.
function describe(value) {
  const isTable = (item) => item !== null && typeof item === "object";
  if (value === "" || value === null || (isTable(value) && !Object.keys(value).length)) return html("small", {}, "none");
  if (!isTable(value)) return String(value);
  if (Array.isArray(value)) {
    return value.some(isTable) ? value.map((item) => html("div", { class: "item" }, describe(item))) : value.join(", ");
  }
  return html("dl", {}, Object.entries(value).map(([name, item]) => [html("dt", {}, name), html("dd", {}, describe(item))]));
}

function provenance(board) {
  const chosen = menu("Entry", "entry", board.entries.map((entry) => [entry.name, entry.name]));
  const facts = html("div", { class: "facts", tabindex: 0 });
  const node = card("Provenance", chosen.node, facts);
  node.classList.add("provenance");

  function draw() {
    const name = chosen.read();
    const entry = board.entries.find((one) => one.name === name);
    const total = Object.values(entry.rows).reduce((sum, rows) => sum + rows, 0);
    fill(facts, {}, describe({
      ...(entry.marks.length ? { marks: entry.marks } : {}),
      scored: `${total.toLocaleString("en")} rows: ${Object.keys(entry.rows).join(" ")}`,
      ...entry.provenance,
    }));
  }
  return { node, draw, focus: chosen.focus };
}
