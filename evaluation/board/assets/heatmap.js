// One ranking as a sortable table. Returns its card, and the function that draws it from `view`.
const RANKINGS = { AvgP: "Languages with parallel data", AvgNP: "Languages without parallel data" };

function heatmap(board, average, languages, view) {
  const table = html("table", { "aria-label": `${board.title}, ${average}` });
  const key = html("small", { class: "scale" });
  const card = html("div", { class: "card" },
    html("div", { class: "bar" }, html("h3", {}, RANKINGS[average] ?? languages.map(columnName).join(", ")), key),
    html("div", { class: "scroll" }, table));
  const figure = (entry, column) => entry.figures[view.metric]?.[column];
  const fixed = (value) => value.toFixed(board.digits);
  const interval = (found) => `${fixed(found.low)} – ${fixed(found.high)}`;
  let sorted = average, descending = true;

  function header(column, text, attributes) {
    const onclick = () => {
      descending = column === sorted ? !descending : column !== "name";
      sorted = column;
      draw();
      table.querySelector("[aria-sort] button").focus();
    };
    const sort = column === sorted && (descending ? "descending" : "ascending");
    return html("th", { scope: "col", "aria-sort": sort, ...attributes }, html("button", { onclick }, text));
  }

  function order(a, b) {
    const sign = descending ? -1 : 1;
    if (sorted === "name") return sign * a.name.localeCompare(b.name);
    const [x, y] = [figure(a, sorted), figure(b, sorted)];
    const standing = (found) => (found ? 1 + found.complete : 0); // what lacks rows stays at the bottom
    return standing(y) - standing(x) || (x ? sign * (x.value - y.value) : 0);
  }

  function draw() {
    const entries = board.entries.filter((entry) => languages.some((lang) => figure(entry, lang)));
    const ranked = entries.filter((entry) => figure(entry, average)?.rank);
    const whole = entries.flatMap((entry) => languages.map((lang) => figure(entry, lang))).filter((f) => f?.complete);
    const range = extent(whole.map((found) => found.value)), heat = scale(range, 0, 100);
    // Ranks and intervals follow the sorted column, where it has them.
    const lead = ranked.some((entry) => figure(entry, sorted)?.rank) ? sorted : average;
    const intervals = ranked.some((entry) => figure(entry, lead).low != null);
    const x = scale(extent(ranked.flatMap((entry) => ends(figure(entry, lead)))), 4, 92);
    const best = Object.fromEntries([average, ...languages].map((column) =>
      [column, fixed(Math.max(...ranked.map((entry) => figure(entry, column).value)))]));

    function cell(entry, column) {
      const found = figure(entry, column);
      if (!found) return html("td", { class: "absent" }, "–");
      const text = fixed(found.value), rows = entry.rows[column];
      const title = [columnName(column), found.low != null && `95% interval ${interval(found)}`,
        found.rank && `rank ${found.rank}`, rows && `${rows} rows`].filter(Boolean).join(", ");
      if (!found.complete) return html("td", { class: "incomplete", title }, `(${text})`);
      const kind = (column === average ? "average" : "heat") + (text === best[column] ? " best" : "");
      return html("td", { class: kind, title, style: `--heat:${heat(found.value)}%` }, text,
        found.low != null && html("small", {}, `±${fixed((found.high - found.low) / 2)}`));
    }

    const whisker = (found) => html("td", { class: "range" }, found?.low != null && [interval(found),
      svg("svg", { width: 96, height: 12, "aria-hidden": "true" },
        svg("line", { x1: 0, x2: 96, y1: 6, y2: 6 }),
        svg("line", { class: "whisker", x1: x(found.low), x2: x(found.high), y1: 6, y2: 6, style: "stroke-width:5" }),
        svg("circle", { cx: x(found.value), cy: 6, r: 3 }))]);

    const row = (entry) => html("tr", {},
      html("td", { class: "rank" }, figure(entry, lead)?.rank ?? "–"),
      html("th", { scope: "row", class: "name" },
        board.signature
          ? html("button", { dir: "auto", title: "Show its provenance", onclick: () => view.choose(entry, true) }, entry.name)
          : entry.name,
        entry.marks.map(badge),
        entry.provenance.kind === "baseline" && !entry.name.includes("baseline") && html("span", { class: "mark kind" }, "baseline")),
      cell(entry, average), intervals && whisker(figure(entry, lead)), languages.map((lang) => cell(entry, lang)));

    const suffix = lead === average ? "" : ` (${lead})`;
    card.hidden = !entries.length;
    fill(key, {}, whole.length > 0 && [`${view.metric.toUpperCase()} ${fixed(range[0])}`, html("i"), fixed(range[1])]);
    fill(table, {},
      html("thead", {}, html("tr", {},
        html("th", { scope: "col", class: "rank" }, `Rank${suffix}`), header("name", "System", { class: "name" }), header(average, average),
        intervals && html("th", { scope: "col", class: "range" }, `95% interval${suffix}`),
        languages.map((lang) => header(lang, lang, { title: columnName(lang) })))),
      html("tbody", {}, entries.filter((entry) => entry.name.toLowerCase().includes(view.search)).sort(order).map(row)));
  }
  return { card, draw };
}
