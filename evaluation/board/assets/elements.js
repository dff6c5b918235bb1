// Building blocks. Every string becomes a text node or an attribute, never markup.
const DATA = JSON.parse(document.getElementById("data").textContent);
const METRICS = ["sta", "sim", "fl", "j"];

function fill(node, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}
const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
const svg = (tag, ...rest) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

const options = (pairs) => pairs.map(([value, text]) => html("option", { value }, text));
const menu = (name, pairs, onchange) => html("select", { "aria-label": name, onchange }, options(pairs));
const labelled = (control) => html("label", {}, control.getAttribute("aria-label"), control);
const badge = (mark) => html("span", { class: "mark", title: DATA.marks[mark] }, mark);
const columnName = (column) => DATA.languages[column] ?? column;
const extent = (values) => [Math.min(...values), Math.max(...values)];
const scale = ([low, high], from, to) => (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
const ends = (figure) => [figure.low ?? figure.value, figure.high ?? figure.value];
