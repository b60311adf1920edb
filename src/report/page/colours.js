import { make } from "./dom.js";
/** @import { Data } from "./model.js" */

/** @typedef {{kind: string, hue?: number}} Tint A kind is a class of page.css. */

/** For the largest functions. Neighbours in this order differ also to eyes that confuse red and green. */
export const HOT_HUES = [32, 252, 82, 165, 295, 355];

/** @param {string} text */
function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) % 65521;
  return hash;
}

/**
 * The largest functions have a strong colour, the same in each part of the page. The rest of the program is pale and
 * warm, and each library has a pale cool colour.
 * @param {Data} data
 * @param {number[]} hottest
 * @returns {(label: number) => Tint}
 */
export function tintsFor(data, hottest) {
  return (label) => {
    if (hottest.includes(label)) return { kind: "hot", hue: HOT_HUES[hottest.indexOf(label)] };
    const [name, module] = data.labels[label];
    if (module === "" && name.startsWith("[")) return { kind: "plain" };
    if (module === "" || data.programs.includes(module)) return { kind: "own", hue: 52 + (hashOf(name) % 30) };
    return { kind: "library", hue: 195 + (hashOf(module) % 70) };
  };
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Tint} tint
 */
export function paint(element, { kind, hue }) {
  element.classList.add("tint", kind);
  if (hue !== undefined) element.style.setProperty("--hue", String(hue));
  return element;
}

/**
 * @param {Tint} tint
 * @param {string} pattern
 */
export function swatch(tint, pattern = "") {
  return paint(make("span", `swatch ${pattern}`), tint);
}
