// The share of each system's rows that show each kind of error. A share opens its rows in the sentence browser.
function errorShares(board, showRows) {
  const language = menu("Language", "lang", sentenceLanguages(board), { fallback: firstLanguage(board), resets: { rows: "" } });
  const area = html("div", { class: "scroll" });
  const kinds = Object.keys(board.sentences[0].errors);
  const node = card("Errors", language.node, area,
    html("ul", { class: "notes" }, kinds.map((kind) => html("li", {}, html("b", {}, kind), `: ${DATA.errors[kind]}.`))));
  node.classList.add("errors");

  function draw() {
    const block = board.sentences.find((one) => one.lang === language.read());
    function cell(name, kind) {
      const share = block.errors[kind][block.systems.indexOf(name)];
      if (!share) return html("td", { class: "absent" }, "0%");
      const onclick = () => showRows({ lang: block.lang, system: name, error: kind, find: "", rows: "" });
      return html("td", { class: "share", style: `--share:${100 * share}%` },
        html("button", { onclick, title: "Show these rows" }, `${(100 * share).toFixed(1)}%`));
    }
    const row = (name) => html("tr", {}, html("th", { scope: "row", class: "name", dir: "auto" }, name), kinds.map((kind) => cell(name, kind)));
    const names = block.systems.filter(matchesFilter);
    const table = html("table", { "aria-label": `Errors in ${columnName(block.lang)}` },
      html("thead", {}, html("tr", {}, html("th", { scope: "col", class: "name" }, "System"), kinds.map((kind) => html("th", { scope: "col" }, kind)))),
      html("tbody", {}, names.map(row)));
    fill(area, {}, names.length ? table : emptyNote("No system's name matches the filter."));
  }
  return { node, draw };
}
