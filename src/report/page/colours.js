// The user's own code has warm colours, and libraries have cool ones.

import { make } from "./dom.js";
/** @import { Label } from "./data.js" */

/** @typedef {{kind: string, hue?: number, light?: number}} Tint A kind is a class of the style sheets. */

/** Hue and a change of lightness. Neighbours differ in lightness too, for eyes that confuse red and green. */
const HOT_OWN = [[28, -6], [90, 10], [345, 4], [58, 0], [320, -8], [108, -4]];
const HOT_LIBRARY = [[252, -3], [175, 8], [285, 3], [215, -4], [155, -5], [230, 11]];

const LEAST_HOT_SHARE = 0.02;

/**
 * The labels that have a strong colour, and a layer in the timeline.
 * @param {{ranking: number[], shares: number[]}} choice
 */
export function hottestOf({ ranking, shares }) {
  return ranking.slice(0, HOT_OWN.length).filter((label) => shares[label] >= LEAST_HOT_SHARE);
}

/** @param {string} text */
function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) % 65521;
  return hash;
}

/**
 * The largest functions have a strong colour, the same in each part of the page, and the rest a pale one.
 * @param {Label[]} labels
 * @param {number[]} hottest Of what is shown.
 * @param {number[]} usual The hottest of the whole run. Those of them that are in `hottest` keep their colours.
 * @returns {(label: number) => Tint}
 */
export function tintsFor(labels, hottest, usual) {
  /** @type {Map<number, Tint>} */
  const strong = new Map();
  for (const own of [true, false]) {
    const [wanted, seated] = [hottest, usual].map((list) => list.filter((label) => labels[label].own === own));
    const newcomers = wanted.filter((label) => !seated.includes(label));
    const colours = own ? HOT_OWN : HOT_LIBRARY;
    // A colour that no function has in the whole run is given away first.
    for (const seat of [...colours.keys()].sort((a, b) => Number(a < seated.length) - Number(b < seated.length))) {
      const label = wanted.includes(seated[seat]) ? seated[seat] : newcomers.shift();
      if (label !== undefined) strong.set(label, { kind: own ? "own hot" : "library hot", hue: colours[seat][0], light: colours[seat][1] });
    }
  }
  return (label) => {
    const { name, module, own } = labels[label];
    const tint = strong.get(label);
    if (tint) return tint;
    if (own) return { kind: "own", hue: 52 + (hashOf(name) % 24) };
    return module === "" && name.startsWith("[") ? { kind: "plain" } : { kind: "library", hue: 205 + (hashOf(module) % 60) };
  };
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Tint} tint
 */
export function paint(element, { kind, hue, light }) {
  element.classList.add("tint", ...kind.split(" "));
  if (hue !== undefined) element.style.setProperty("--hue", String(hue));
  if (light !== undefined) element.style.setProperty("--light", `${light}%`);
  return element;
}

/**
 * @param {Tint} tint
 * @param {string} pattern
 */
export function swatch(tint, pattern = "") {
  return paint(make("span", `swatch ${pattern}`), tint);
}
