// DOM helpers. Every name reaches the page as a text node or an attribute, never as markup.

const getElement = (id) => document.getElementById(id);
const formatNumber = (count) => count.toLocaleString("en");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const range = (first, end) => Array.from({ length: Math.max(0, end - first) }, (_, offset) => first + offset);

function createElement(tag, attributes = {}, ...children) {
  return populateNode(document.createElement(tag), attributes, children);
}

function populateNode(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const createButton = (attributes, ...children) =>
  createElement("button", { type: "button", ...attributes }, ...children);
const createValueElement = ({ figure, status }) =>
  createElement("span", { class: `value ${status}` }, figure);

/** What the checker proved of an answer, in the words of `teachdim verify`. */
const createOptimalityElement = (text = "") =>
  createElement("small", { class: "optimality", "data-optimality": text }, text);

/** Set the [value, text] options, and select the first of `preferredValues` that is among them. */
function setOptions(select, options, ...preferredValues) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  const values = options.map(([value]) => String(value));
  select.value = preferredValues.map(String).find((value) => values.includes(value)) ?? values[0];
}
