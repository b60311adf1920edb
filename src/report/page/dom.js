// Names come from the profiled program, so they reach the page only through these, as text.

import { endOfScope } from "./format.js";

/** @typedef {Node | string} Content */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {Content[]} content
 */
export function make(tag, className = "", ...content) {
  // With its namespace, so that it works in the SVG too.
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  if (className) element.className = className;
  element.append(...content);
  return element;
}

/**
 * @param {string} tag Of SVG.
 * @param {Record<string, string | number>} attributes
 */
export function makeShape(tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  return shape;
}

/**
 * One line of items. An item that does not fit is left out whole, so that no number is cut.
 * @param {Content[]} items
 */
export function makeLine(...items) {
  return make("span", "line", ...items.map((item) => (typeof item === "string" ? make("span", "", item) : item)));
}

/**
 * A function's name. Where it does not fit, its scope is cut before its own name is.
 * @param {string} name
 */
export function makeName(name) {
  const start = endOfScope(name);
  return make("span", "label", start > 0 ? make("span", "scope", name.slice(0, start)) : "", make("span", "", name.slice(start)));
}

/**
 * @param {Content} label
 * @param {() => void} act
 */
export function makeButton(label, act) {
  const button = make("button", "", label);
  button.setAttribute("type", "button");
  button.addEventListener("click", act);
  return button;
}

/**
 * Places an element between two fractions of its parent's width.
 * @param {HTMLElement} element
 * @param {number} from
 * @param {number} to
 */
export function stretch(element, from, to) {
  element.style.left = `${from * 100}%`;
  element.style.width = `${(to - from) * 100}%`;
  return element;
}

/**
 * @param {string} id
 * @param {string[][]} topics
 */
export function showTopics(id, topics) {
  byId(id).hidden = false;
  byId(id).replaceChildren(...topics.flatMap(([name, text]) => [make("dt", "", name), make("dd", "", text)]));
}

/**
 * Makes buttons of which one is pressed, and returns the function that says which.
 * @param {string} id
 * @param {[value: string, title: string][]} options
 * @param {(value: string) => void} onChoose
 */
export function makeSwitch(id, options, onChoose) {
  const buttons = options.map(([value, title]) => makeButton(title, () => onChoose(value)));
  byId(id).replaceChildren(...buttons);
  return (/** @type {string} */ chosen) =>
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", String(options[i][0] === chosen)));
}

/**
 * Scrolls `box`, and nothing around it, until `element` is in it.
 * @param {HTMLElement} box
 * @param {Element} element
 * @param {number} margin In pixels.
 */
export function scrollWithin(box, element, margin) {
  const inner = element.getBoundingClientRect();
  const outer = box.getBoundingClientRect();
  if (inner.top < outer.top + margin) box.scrollTop -= outer.top + margin - inner.top;
  else if (inner.bottom > outer.bottom) box.scrollTop += inner.bottom - outer.bottom + margin;
}
