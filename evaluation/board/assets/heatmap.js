// One ranking as a sortable table. Ranks, intervals and p-values follow the sorted column.
const ARROWS = { better: "↑", worse: "↓" };

function rankText(figure) {
  if (!figure?.rank) return "–";
  return figure.rank === figure.worst_rank ? String(figure.rank) : `${figure.rank}–${figure.worst_rank}`;
}

// The p-value of two entries. `tests.p` is the matrix's lower triangle, row by row, in units of 1e-5.
function pairP(tests, a, b) {
  const [first, second] = extent([tests.names.indexOf(a), tests.names.indexOf(b)]);
  if (first < 0 || first === second) return null;
  return tests.p[(second * (second - 1)) / 2 + first] / 1e5;
}

function heatmap(board, average, languages, showEntry) {
  const table = html("table", { class: "standings", "aria-label": `${board.title}, ${average}` });
  const key = html("small", { class: "scale" });
  const empty = html("div");
  const node = card(average, key,
    html("p", { class: "explanation" }, board.explanations[average]), html("div", { class: "scroll" }, table), empty);
  const fixed = (value) => value.toFixed(board.digits);
  const interval = (figure) => `${fixed(figure.low)} – ${fixed(figure.high)}`;
  let metric, sorted, descending;
  const figureOf = (entry, column) => entry.figures[metric]?.[column];

  function header(column, content, attributes) {
    async function onclick() {
      const down = column === sorted ? !descending : column !== "name";
      await address.set({ sort: column, order: down ? "" : "ascending" });
      table.querySelector("[aria-sort] button").focus();
    }
    const direction = descending ? "descending" : "ascending";
    return html("th", { scope: "col", "aria-sort": column === sorted && direction, ...attributes },
      html("button", { onclick }, content));
  }

  // Unranked entries, figures from a part of the rows and missing figures stay at the bottom, in that order.
  function tier(entry) {
    const figure = figureOf(entry, sorted);
    if (!figure) return 3;
    if (!figure.complete) return 2;
    return entry.status === "unranked" ? 1 : 0;
  }

  function order(a, b) {
    const sign = descending ? -1 : 1;
    if (sorted === "name") return sign * a.name.localeCompare(b.name);
    return tier(a) - tier(b) || sign * ((figureOf(a, sorted)?.value ?? 0) - (figureOf(b, sorted)?.value ?? 0));
  }

  function figureCell(entry, column, best, heat) {
    const figure = figureOf(entry, column);
    if (!figure) return html("td", { class: "absent" }, "–");
    const text = fixed(figure.value);
    const title = [
      columnName(column),
      figure.low != null && `95% interval ${interval(figure)}`,
      figure.sd != null && `standard deviation over seeds ${fixed(figure.sd)}`,
      figure.rank && `rank ${rankText(figure)}`,
      figure.baseline_p != null && `corrected p against ${board.baseline} ${pText(figure.baseline_p)}`,
      entry.rows[column] && `${entry.rows[column]} rows`,
    ].filter(Boolean).join(", ");
    if (!figure.complete) return html("td", { class: "incomplete", title }, `(${text})`);
    const kind = column === average ? "average" : "heat";
    const isBest = figure.rank && text === best;
    return html("td", { class: isBest ? `${kind} best` : kind, title, style: `--heat:${heat(figure.value)}%` },
      text, ARROWS[figure.baseline_verdict],
      figure.sd != null && html("small", { class: "sd" }, `SD ${fixed(figure.sd)}`),
      figure.low != null && html("small", { class: "margin" }, `±${fixed((figure.high - figure.low) / 2)}`));
  }

  function intervalCell(figure, x) {
    if (figure?.low == null) return html("td", { class: "range" });
    return html("td", { class: "range" }, interval(figure),
      svg("svg", { width: 64, height: 12, "aria-hidden": "true" },
        svg("line", { x1: 0, x2: 64, y1: 6, y2: 6 }),
        svg("line", { class: "whisker", x1: x(figure.low), x2: x(figure.high), y1: 6, y2: 6, style: "stroke-width:5" }),
        svg("circle", { cx: x(figure.value), cy: 6, r: 3 })));
  }

  function pCell(p) {
    const isSignificant = p != null && p < DATA.alpha;
    return html("td", { class: isSignificant ? "p significant" : "p" }, p == null ? "–" : pText(p));
  }

  function nameCell(entry) {
    const name = board.signature
      ? html("button", { dir: "auto", title: "Show its provenance", onclick: () => showEntry(entry) }, entry.name)
      : entry.name;
    const marks = entry.marks.filter((mark) => !board.marks.includes(mark));
    const isUnnamedBaseline = entry.provenance.kind === "baseline" && !entry.name.includes("baseline");
    return html("th", { scope: "row", class: "name" }, name,
      marks.map((mark) => badge(mark, board.legend[mark])),
      entry.seeds.length > 1 && html("span", { class: "mark kind" }, `${entry.seeds.length} seeds`),
      isUnnamedBaseline && html("span", { class: "mark kind" }, "baseline"));
  }

  // `against` names the entry that p-values refer to. By default it is the best one in the sorted column.
  function draw(against) {
    const columns = [average, ...languages];
    metric = currentMetric(board);
    sorted = address.oneOf("sort", [...columns, "name"]);
    descending = sorted !== address.get("sort") || address.get("order") !== "ascending";
    const lead = sorted === "name" ? average : sorted;

    const entries = board.entries.filter((entry) => languages.some((lang) => figureOf(entry, lang)));
    const rankedIn = (column) => entries.filter((entry) => figureOf(entry, column)?.rank);
    const best = columns.map((column) => fixed(Math.max(...rankedIn(column).map((entry) => figureOf(entry, column).value))));
    const complete = entries.flatMap((entry) => languages.map((lang) => figureOf(entry, lang))).filter((figure) => figure?.complete);
    const range = extent(complete.map((figure) => figure.value));
    const heat = scale(range, 0, 100);
    const tests = board.tests[metric]?.[lead];
    const ranked = rankedIn(lead).sort((a, b) => figureOf(b, lead).value - figureOf(a, lead).value);
    const rival = against || ranked[0]?.name;
    const x = scale(extent(ranked.flatMap((entry) => ends(figureOf(entry, lead)))), 4, 60);

    function row(entry) {
      const [first, ...others] = columns.map((column, index) => figureCell(entry, column, best[index], heat));
      return html("tr", {},
        html("td", { class: "rank" }, rankText(figureOf(entry, lead))), nameCell(entry), first,
        tests && [intervalCell(figureOf(entry, lead), x), pCell(pairP(tests, entry.name, rival))], others);
    }

    const inLanguage = lead !== average && html("small", {}, lead);
    const shown = entries.filter((entry) => matchesFilter(entry.name)).sort(order);
    fill(table, {},
      html("thead", {}, html("tr", {},
        html("th", { scope: "col", class: "rank" }, "Rank", inLanguage),
        header("name", "System", { class: "name" }),
        header(average, average),
        tests && [
          html("th", { scope: "col", class: "range" }, "95% interval", inLanguage && inLanguage.cloneNode(true)),
          html("th", { scope: "col", class: "p", title: `against ${rival}` }, "p", html("small", { dir: "auto" }, `vs ${rival}`)),
        ],
        languages.map((lang) => header(lang, [lang, html("small", {}, columnName(lang))])))),
      html("tbody", {}, shown.map(row)));
    table.hidden = !shown.length;
    fill(key, {}, complete.length > 0 && [`${metric.toUpperCase()} ${fixed(range[0])}`, html("i"), fixed(range[1])]);
    const cause = entries.length ? "No system's name matches the filter." : "No entry has figures for these languages.";
    fill(empty, {}, !shown.length && emptyNote(cause));
  }
  return { node, draw };
}
