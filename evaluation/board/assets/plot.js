// STA against SIM: how much toxicity each entry removes, and how much meaning that costs.
const PLOT = { height: 350, left: 56, top: 12, bottom: 308, longestLabel: 26, letterWidth: 6.6 };

function plotAxis(figures, from, to) {
  const [low, high] = extent(figures.flatMap(ends));
  const room = Math.max((high - low) * 0.08, 0.005);
  const step = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2].find((size) => (high - low + 2 * room) / size < 7) ?? 0.5;
  const ticks = [];
  for (let n = Math.ceil((Math.max(low, -1) - room) / step); n * step <= Math.min(high + room, 1.0001); n++) ticks.push(n * step);
  return { at: scale([low - room, high + room], from, to), ticks, text: (tick) => tick.toFixed(step < 0.01 ? 3 : 2) };
}

// A name at the first free place around its point, which it adds to `taken`. In a crowd, the tooltip alone names a point.
function plotLabel(name, cx, cy, taken, plotWidth) {
  const text = name.length > PLOT.longestLabel ? `${name.slice(0, 12)}…${name.slice(13 - PLOT.longestLabel)}` : name;
  const width = PLOT.letterWidth * text.length;
  const isInside = (box) => box.x > PLOT.left && box.x + width < plotWidth && box.y > 6 && box.y < PLOT.bottom - 6;
  const isClear = (box) =>
    taken.every((other) => Math.abs(other.y - box.y) > 12 || other.x > box.x + width || other.x + other.width < box.x);
  const places = [-9, 9, 0].flatMap((dy) => [cx + 8, cx - 8 - width].map((x) => ({ x, y: cy + dy, width })));
  const box = places.find((place) => isInside(place) && isClear(place));
  if (!box) return null;
  taken.push(box);
  const isBefore = box.x < cx;
  return svg("text", { x: isBefore ? cx - 8 : box.x, y: box.y + 4, "text-anchor": isBefore && "end" }, text);
}

function plot(board) {
  const pointsIn = (column) => board.entries
    .map((entry) => ({ name: entry.name, sim: entry.figures.sim?.[column], sta: entry.figures.sta?.[column] }))
    .filter((point) => point.sim?.complete && point.sta);
  const columns = [...Object.keys(board.rankings), ...board.languages].filter((column) => pointsIn(column).length);
  if (!columns.length) return null;
  const language = menu("Language", "plot", columns.map((column) => [column, columnName(column)]));
  const area = html("div", { class: "plot" });
  const node = card("Non-toxicity against similarity", language.node, area);

  function draw() {
    const { height, left, top, bottom } = PLOT;
    const width = area.clientWidth || 520;
    const chosen = address.oneOf("entry", board.entries.map((entry) => entry.name));
    const all = pointsIn(language.read());
    const x = plotAxis(all.map((point) => point.sim), left, width - 14);
    const y = plotAxis(all.map((point) => point.sta), bottom, top);
    const taken = all.map((point) => ({ x: x.at(point.sim.value) - 5, y: y.at(point.sta.value), width: 10 }));

    function dot({ name, sim, sta }) {
      const cx = x.at(sim.value), cy = y.at(sta.value);
      return svg("g", { class: name === chosen ? "point chosen" : "point", onclick: () => address.set({ entry: name }) },
        svg("title", {}, `${name}: STA ${sta.value.toFixed(3)}, SIM ${sim.value.toFixed(3)}`),
        sim.low != null && [
          svg("line", { class: "whisker", x1: x.at(sim.low), x2: x.at(sim.high), y1: cy, y2: cy }),
          svg("line", { class: "whisker", x1: cx, x2: cx, y1: y.at(sta.low), y2: y.at(sta.high) }),
        ],
        svg("circle", { cx, cy, r: 5.5 }), plotLabel(name, cx, cy, taken, width));
    }

    // The chosen entry gets its label first, and is drawn last so that it lies on top.
    const dots = [...all.filter((point) => point.name === chosen), ...all.filter((point) => point.name !== chosen)].map(dot);
    const text = (place, content) => svg("text", { "text-anchor": "middle", ...place }, content);
    fill(area, {}, svg("svg", { viewBox: `0 0 ${width} ${height}`, height, role: "img", "aria-label": "STA against SIM" },
      x.ticks.map((tick) => [
        svg("line", { x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom }), text({ x: x.at(tick), y: bottom + 16 }, x.text(tick)),
      ]),
      y.ticks.map((tick) => [
        svg("line", { x1: left, x2: width, y1: y.at(tick), y2: y.at(tick) }), text({ x: left - 20, y: y.at(tick) + 4 }, y.text(tick)),
      ]),
      text({ x: (left + width) / 2, y: height - 4 }, "SIM: meaning kept →"),
      text({ transform: `translate(11 ${bottom / 2}) rotate(-90)` }, "STA: toxicity removed →"),
      dots.reverse()));
  }
  return { node, draw };
}
