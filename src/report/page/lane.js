import { paint, swatch } from "./colours.js";
import { make, makeShape } from "./dom.js";
import { percent } from "./format.js";
import { EVERYTHING } from "./model.js";
/** @import { Choice } from "./choice.js" */
/** @import { Tint } from "./colours.js" */
/** @import { Content } from "./dom.js" */
/** @import { Part } from "./model.js" */
/** @import { Range } from "./time_scale.js" */

/** @typedef {{name: string, tint: Tint, part: Part}} Layer No two have a sample in common. */

const FEWEST_COLUMNS = 16;
const MOST_COLUMNS = 200;
const SAMPLES_PER_COLUMN = 20;
const TICKS_PER_COLUMN = 8;

/** One strip of the timeline: some samples from left to right, with their largest functions stacked. */
export class Lane {
  /**
   * @param {string} title
   * @param {Choice} choice Of the whole run.
   * @param {Layer[]} layers
   * @param {number[]} changes The steps at which a new phase begins.
   */
  constructor(title, choice, layers, changes) {
    const { steps, cellTime, cellWeight } = choice.model;
    this.title = title;
    this.layers = layers;
    this.changes = changes;
    this.steps = steps;
    this.joined = Math.ceil(steps / Math.min(Math.max(Math.min(choice.count / SAMPLES_PER_COLUMN, choice.sampledTicks / TICKS_PER_COLUMN), FEWEST_COLUMNS), MOST_COLUMNS));
    /** The weight per step in each column, for each layer and last for all samples. */
    this.heights = [...layers.map((layer) => layer.part), EVERYTHING].map((part) => {
      const weights = new Float64Array(Math.ceil(steps / this.joined));
      choice.forEachCell(part, (cell) => (weights[Math.floor(cellTime[cell] / this.joined)] += cellWeight[cell]));
      return weights.map((weight, column) => weight / Math.min(this.joined, steps - column * this.joined));
    });
    this.highest = Math.max(...this.heights[layers.length]);
    this.shades = [make("div", "shade before"), make("div", "shade after")];
    this.element = make("div", "lane");
  }

  /** @param {number} highest The weight per step at the top edge. */
  draw(highest) {
    const { heights, layers, joined } = this;
    const tops = [...heights];
    for (let i = 1; i < layers.length; i++) tops[i] = heights[i].map((own, column) => own + tops[i - 1][column]);
    // Each layer reaches from the floor to its top, and the lower ones are drawn over it.
    const areas = tops.map((columns, i) => {
      const steps = [...columns].map((top, column) => `V${(1 - top / highest).toFixed(3)}H${(column + 1) * joined}`);
      return paint(makeShape("path", { d: `M0 1${steps.join("")}V1Z` }), layers[i]?.tint ?? { kind: "plain" });
    });
    const picture = makeShape("svg", { viewBox: `0 0 ${this.steps} 1`, preserveAspectRatio: "none", "aria-hidden": "true" });
    picture.append(...areas.reverse(), ...this.changes.map((step) => makeShape("line", { x1: step, x2: step, y1: 0, y2: 1 })));
    this.element.replaceChildren(picture, ...this.shades, this.title && make("span", "lane-title", this.title));
  }

  /** @param {Range} range */
  shadeAround({ from, to }) {
    [from, this.steps - to].forEach((width, i) => {
      this.shades[i].style.width = `${(width / this.steps) * 100}%`;
      this.shades[i].hidden = width === 0;
    });
  }

  /**
   * The column that a step is in, and the shares of its layers.
   * @param {number} step
   * @returns {{range: Range, shares: Content[]}}
   */
  describe(step) {
    const column = Math.floor(Math.min(step, this.steps - 1) / this.joined);
    const all = this.heights[this.layers.length][column];
    const shares = this.layers
      .map((layer, i) => ({ ...layer, share: this.heights[i][column] / all }))
      .filter(({ share }) => share > 0)
      .map(({ name, tint, share }) => make("div", "", swatch(tint), `about ${percent(share, 0)} `, make("code", "", name)));
    const range = { from: column * this.joined, to: Math.min((column + 1) * this.joined, this.steps) };
    return { range, shares: all > 0 ? shares : [make("div", "dim", "No samples.")] };
  }
}
