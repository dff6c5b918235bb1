// STA against SIM: how much toxicity each entry removes, and how much meaning that costs.
function plot(board, view) {
  const points = (column) => board.entries
    .map((entry) => ({ entry, sim: entry.figures.sim?.[column], sta: entry.figures.sta?.[column] }))
    .filter((point) => point.sim?.complete);
  const columns = [...Object.keys(board.rankings), ...Object.values(board.rankings).flat()].filter((c) => points(c).length);
  if (!columns.length) return null;
  const column = menu("Language", columns.map((c) => [c, columnName(c)]), draw);
  const area = html("div", { class: "plot" });
  const card = html("div", { class: "card" },
    html("div", { class: "bar" }, html("h3", {}, "Non-toxicity against similarity"), labelled(column)), area);

  function axis(figures, from, to) {
    const [low, high] = extent(figures.flatMap(ends)), room = Math.max((high - low) * 0.08, 0.005);
    const step = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2].find((size) => (high - low + 2 * room) / size < 7) ?? 0.5;
    const ticks = [];
    for (let n = Math.ceil((low - room) / step); n * step <= Math.min(high + room, 1.0001); n++) ticks.push(n * step);
    return { at: scale([low - room, high + room], from, to), ticks, text: (tick) => tick.toFixed(step < 0.01 ? 3 : 2) };
  }

  function draw() {
    const width = area.clientWidth || 520, height = 350, left = 56, bottom = height - 42, shown = points(column.value);
    const x = axis(shown.map((p) => p.sim), left, width - 14), y = axis(shown.map((p) => p.sta), bottom, 12);
    const taken = shown.map((p) => ({ x: x.at(p.sim.value) - 5, y: y.at(p.sta.value), width: 10 }));

    // The first free place around the point. In a crowd, the tooltip alone names it.
    function label(name, cx, cy) {
      const text = name.length > 26 ? `${name.slice(0, 25)}…` : name, size = 6.6 * text.length;
      const free = (box) => box.x > left && box.x + size < width && box.y > 6 && box.y < bottom - 6 &&
        taken.every((other) => Math.abs(other.y - box.y) > 12 || other.x > box.x + size || other.x + other.width < box.x);
      const box = [-9, 9, 0].flatMap((dy) => [cx + 8, cx - 8 - size].map((at) => ({ x: at, y: cy + dy, width: size }))).find(free);
      if (!box) return null;
      taken.push(box);
      const before = box.x < cx;
      return svg("text", { x: before ? cx - 8 : box.x, y: box.y + 4, "text-anchor": before && "end" }, text);
    }

    const dots = shown.sort((a, b) => (b.entry === view.chosen) - (a.entry === view.chosen)).map(({ entry, sim, sta }) => {
      const cx = x.at(sim.value), cy = y.at(sta.value);
      return svg("g", { class: entry === view.chosen ? "point chosen" : "point", onclick: () => view.choose(entry) },
        svg("title", {}, `${entry.name}: STA ${sta.value.toFixed(3)}, SIM ${sim.value.toFixed(3)}`),
        sim.low != null && [svg("line", { class: "whisker", x1: x.at(sim.low), x2: x.at(sim.high), y1: cy, y2: cy }),
          svg("line", { class: "whisker", x1: cx, x2: cx, y1: y.at(sta.low), y2: y.at(sta.high) })],
        svg("circle", { cx, cy, r: 5.5 }), label(entry.name, cx, cy));
    });
    const text = (at, content) => svg("text", { "text-anchor": "middle", ...at }, content);
    fill(area, {}, svg("svg", { viewBox: `0 0 ${width} ${height}`, height, role: "img", "aria-label": "STA against SIM" },
      x.ticks.map((t) => [svg("line", { x1: x.at(t), x2: x.at(t), y1: 12, y2: bottom }), text({ x: x.at(t), y: bottom + 16 }, x.text(t))]),
      y.ticks.map((t) => [svg("line", { x1: left, x2: width, y1: y.at(t), y2: y.at(t) }), text({ x: left - 20, y: y.at(t) + 4 }, y.text(t))]),
      text({ x: (left + width) / 2, y: height - 4 }, "SIM: meaning kept →"),
      text({ transform: `translate(11 ${bottom / 2}) rotate(-90)` }, "STA: toxicity removed →"),
      dots.reverse()));
  }
  addEventListener("resize", draw);
  return { card, draw };
}
