// Building blocks. Every string becomes a text node or an attribute, never markup.
const DATA = JSON.parse(document.getElementById("data").textContent);

// Sets a node's attributes and children. Whatever is null or false is left out.
function fill(node, attributes = {}, ...children) {
  const isPresent = (value) => value != null && value !== false;
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (isPresent(value)) node.setAttribute(name, value);
  }
  node.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return node;
}
const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
const svg = (tag, ...rest) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

const card = (title, controls, ...body) =>
  html("div", { class: "card" }, html("div", { class: "bar" }, html("h3", {}, title), controls), body);
const emptyNote = (text) => html("p", { class: "empty", role: "status" }, text);
const badge = (mark, meaning) => html("span", { class: "mark", title: meaning }, mark);

const columnName = (column) => DATA.languages[column]?.name ?? column;
const pText = (p) => (p < 0.001 ? "<0.001" : p.toFixed(3));
const extent = (values) => [Math.min(...values), Math.max(...values)];
const ends = (figure) => [figure.low ?? figure.value, figure.high ?? figure.value];

// A linear map from a range of values onto the range from `from` to `to`.
function scale([low, high], from, to) {
  return (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
}
