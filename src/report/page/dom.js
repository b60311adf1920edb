// Names come from the profiled program, so they reach the page only through these, as text.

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
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...content);
  return element;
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
