// The reader's choices live in the address, after the "#", and the page is drawn from them alone.
// So a reload, a link and the Back button all show what was chosen.
const address = {
  get: (name) => new URLSearchParams(location.hash.slice(1)).get(name),

  // An empty value removes a choice. Typing replaces the history's last step, and all else adds one.
  set(changes, { typing = false } = {}) {
    const choices = new URLSearchParams(location.hash.slice(1));
    choices.set("board", currentBoard().id);
    for (const [name, value] of Object.entries(changes)) {
      if (value) choices.set(name, value);
      else choices.delete(name);
    }
    history[typing ? "replaceState" : "pushState"](null, "", `#${choices}`);
    return drawPage();
  },

  // The choice in the address if it is one of `values`, and otherwise `fallback`.
  oneOf(name, values, fallback = values[0]) {
    return values.includes(address.get(name)) ? address.get(name) : fallback;
  },
};

const currentBoard = () => DATA.boards.find((board) => board.id === address.get("board")) ?? DATA.boards[0];
const currentMetric = (board) => address.oneOf("metric", board.metrics, board.metric);
const matchesFilter = (name) => name.toLowerCase().includes((address.get("filter") ?? "").trim().toLowerCase());

// Each control below keeps one choice in the address. `read` shows that choice in the control, and returns it.
// `resets` holds the other choices that a change clears.
function menu(label, name, pairs, { fallback, resets } = {}) {
  const onchange = () => address.set({ [name]: select.value, ...resets });
  const select = html("select", { "aria-label": label, autocomplete: "off", onchange },
    pairs.map(([value, text]) => html("option", { value }, text)));
  return {
    node: html("label", {}, label, select),
    read: () => (select.value = address.oneOf(name, pairs.map(([value]) => value), fallback)),
    focus: () => select.focus(),
  };
}

function searchBox(label, name, resets) {
  const oninput = () => address.set({ [name]: input.value, ...resets }, { typing: true });
  const input = html("input", { type: "search", placeholder: label, "aria-label": label, autocomplete: "off", oninput });
  function read() {
    const text = address.get(name) ?? "";
    if (input.value !== text) input.value = text;
    return text.trim();
  }
  return { node: input, read };
}

function checkbox(label, name, fallback) {
  const onchange = () => address.set({ [name]: input.checked ? "on" : "off" });
  const input = html("input", { type: "checkbox", autocomplete: "off", onchange });
  return {
    node: html("label", {}, input, label),
    read: () => (input.checked = address.oneOf(name, ["on", "off"], fallback) === "on"),
  };
}
