// Zoom and search for the flame graph that svg.cpp draws. The search is the page's, on the same data.

import { Address, LabelKeys } from "./address.js";
import { Choice } from "./choice.js";
import { unpack } from "./data.js";
import { byId, make, makeButton, makeShape } from "./dom.js";
import { endOfScope, percent } from "./format.js";
import { Model } from "./model.js";
import { Search } from "./search.js";
/** @import { State } from "./address.js" */
/** @import { Data } from "./data.js" */
/** @import { Part } from "./model.js" */

const LETTER_WIDTH = 7.25;
const graph = byId("frames");
const graphWidth = Number(graph.dataset.width);

/** @param {Element} rect */
function extentOf(rect) {
  return { rect, x: Number(rect.getAttribute("x")), width: Number(rect.getAttribute("width")) };
}

// In depth-first order, so a frame's callees follow it.
const boxes = [...graph.querySelectorAll("g")].map((group) => {
  const parts = [...group.querySelectorAll("rect")].map(extentOf);
  return { group, parts, ...parts[0], depth: Number(group.dataset.depth), name: group.dataset.name ?? "" };
});

/**
 * @param {string} name
 * @param {number} width
 */
function shortened(name, width) {
  const room = Math.floor((width - 8) / LETTER_WIDTH);
  if (room < 3) return "";
  if ([...name].length <= room) return name;
  const start = endOfScope(name);
  const letters = [...(start > 0 ? `…${name.slice(start)}` : name)];
  return letters.length <= room ? letters.join("") : `${letters.slice(0, room - 1).join("")}…`;
}

/** @param {number} index */
function zoomTo(index) {
  const top = boxes[index];
  const scale = graphWidth / top.width;
  const end = boxes.findIndex((box, i) => i > index && box.depth <= top.depth);
  const callers = new Map(boxes.slice(0, index).map((box) => [box.depth, box]));
  boxes.forEach((box, i) => {
    const isAbove = box.depth < top.depth && callers.get(box.depth) === box;
    const isInside = i >= index && (end < 0 || i < end);
    box.group.classList.toggle("above", isAbove);
    box.group.classList.toggle("outside", !isAbove && !isInside);
    for (const { rect, x, width } of box.parts) {
      const whole = rect === box.rect ? graphWidth : 0;
      rect.setAttribute("x", String(isAbove ? 0 : (x - top.x) * scale));
      rect.setAttribute("width", String(isAbove ? whole : width * scale));
    }
    const text = /** @type {Element} */ (box.group.lastElementChild);
    text.setAttribute("x", String(Number(box.rect.getAttribute("x")) + 4));
    text.textContent = shortened(box.name, Number(box.rect.getAttribute("width")));
  });
}

const names = [...new Set(boxes.map((box) => box.name))];
const keys = new LabelKeys(names.map((name) => ({ name })));

/** @param {number} index */
function pathTo(index) {
  const callers = new Map(boxes.slice(1, index + 1).map((box) => [box.depth, keys.of(names.indexOf(box.name))]));
  return [...callers.values()].slice(0, boxes[index].depth).join(";");
}

/**
 * The box that is as far along a path as it can be followed.
 * @param {string} path
 */
function boxAt(path) {
  let index = 0;
  for (const step of path ? path.split(";") : []) {
    const { depth } = boxes[index];
    const name = names[keys.find(step)];
    const next = boxes.findIndex((box, i) => i > index && (box.depth <= depth || (box.depth === depth + 1 && box.name === name)));
    if (next < 0 || boxes[next].depth <= depth) break;
    index = next;
  }
  return index;
}

/** The search field, its result and the numbers of the bar under the pointer. They stay in the window. */
class Controls {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.choice = new Choice(model, {});
    this.address = new Address((state) => this.show(state));
    this.field = /** @type {HTMLInputElement} */ (make("input"));
    Object.assign(this.field, { id: "search", type: "search", placeholder: "Search  ( / )", spellcheck: false });
    this.field.setAttribute("aria-label", "Search names, by text or /pattern/");
    this.matches = Object.assign(make("output"), { id: "matches" });
    this.details = Object.assign(make("p"), { id: "details" });
    this.legend = byId("legend").textContent ?? "";
    this.details.textContent = this.legend;
    this.holder = makeShape("foreignObject", { id: "controls", height: graph.dataset.controlsHeight ?? 0 });
    this.holder.append(make("div", "", this.field, makeButton("Reset", () => this.address.reset()), this.matches, this.details));
    byId("legend").remove();
    graph.after(this.holder);
    this.follow();
    this.listen();
    this.show(this.address.state());
  }

  follow() {
    this.holder.setAttribute("x", String(window.scrollX));
    this.holder.setAttribute("y", String(Math.max(window.scrollY, Number(graph.dataset.controlsTop))));
    this.holder.setAttribute("width", String(Math.min(window.innerWidth, document.documentElement.getBoundingClientRect().width)));
  }

  listen() {
    const { address, details, field } = this;
    boxes.forEach(({ group }, index) => {
      group.addEventListener("click", () => address.change({ zoom: pathTo(index) }));
      group.addEventListener("mouseenter", () => (details.textContent = group.firstElementChild?.textContent ?? ""));
    });
    graph.addEventListener("mouseleave", () => (details.textContent = this.legend));
    field.addEventListener("input", () => address.change({ search: field.value }, "search"));
    for (const event of ["scroll", "resize"]) window.addEventListener(event, () => this.follow());
    window.addEventListener("keydown", (event) => {
      if (event.key === "Escape") address.reset();
      if (event.key !== "/" || event.target === field) return;
      event.preventDefault();
      field.focus({ preventScroll: true });
    });
  }

  /** @param {State} state */
  show(state) {
    const { choice, model } = this;
    if (this.field.value !== state.search) this.field.value = state.search;
    const search = new Search(model, state.search);
    const sizeOf = (/** @type {Part} */ part) => choice.share(part);
    this.matches.replaceChildren(...search.describe({ sizeOf, figureOf: (part) => percent(sizeOf(part)) }));
    const found = new Set([...search.found].map((label) => model.data.labels[label].name));
    graph.classList.toggle("searched", found.size > 0);
    for (const box of boxes) box.group.classList.toggle("found", box.depth > 0 && found.has(box.name));
    zoomTo(boxAt(state.zoom));
  }
}

if (boxes.length > 0) {
  /** @type {Data} */
  const data = JSON.parse(byId("data").textContent ?? "");
  unpack(data.packed).then((columns) => {
    new Controls(new Model(data, columns));
    graph.dataset.ready = "true";
  });
}
