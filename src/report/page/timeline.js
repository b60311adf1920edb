import { paint, swatch } from "./colours.js";
import { byId, inputById, make, makeButton } from "./dom.js";
import { duration } from "./format.js";
import { Choice } from "./model.js";
/** @import { Tint } from "./colours.js" */
/** @import { Model, Run } from "./model.js" */

/** With fewer bins, a range would have nothing to estimate its variance from. */
const FEWEST_BINS = 4;
const MOST_COLUMNS = 200;
const SAMPLES_PER_COLUMN = 20;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function makeShape(tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  return shape;
}

/** The run from left to right, with the largest functions stacked. A range is in bins. */
export class Timeline {
  /**
   * @param {Model} model
   * @param {Run} run
   * @param {number[]} hottest
   * @param {(label: number) => Tint} tintOf
   * @param {() => void} onChange
   */
  constructor(model, run, hottest, tintOf, onChange) {
    this.model = model;
    this.run = run;
    this.hottest = hottest;
    this.tintOf = tintOf;
    this.onChange = onChange;
    this.from = 0;
    this.to = model.bins;
    this.edges = [0, ...run.changes, model.bins];
    byId("timeline").hidden = !run.ordered || model.size === 1;
    const entries = hottest.map((label) => make("li", "", swatch(tintOf(label)), model.data.labels[label][0]));
    byId("legend").replaceChildren(...entries);
    this.drawAxis();
    this.drawPhases();
    this.listen();
    this.mark(0, model.bins);
  }

  /** @param {number} bin */
  timeOf(bin) {
    return this.run.from + (bin / this.model.bins) * this.run.duration;
  }

  drawAxis() {
    const { from, duration: length } = this.run;
    if (!(length > 0)) return;
    const unit = length > 600 ? { name: "min", size: 60 } : { name: "s", size: 1 };
    const power = 10 ** Math.floor(Math.log10(length / unit.size / 10));
    const step = power * ([1, 2, 5].find((factor) => length / unit.size / (power * factor) <= 12) ?? 10);
    for (let i = Math.ceil(from / unit.size / step); i * step * unit.size < from + length * 0.97; i++) {
      const tick = make("span", "", `${Number((i * step).toPrecision(6))} ${unit.name}`);
      tick.style.left = `${((i * step * unit.size - from) / length) * 100}%`;
      byId("axis").append(tick);
    }
  }

  drawPhases() {
    for (let i = 0; this.edges.length > 2 && i + 1 < this.edges.length; i++) {
      const [from, to] = this.edges.slice(i);
      const text = `Phase ${i + 1} · ${duration(this.timeOf(from))} to ${duration(this.timeOf(to))}`;
      const isChosen = () => this.from === from && this.to === to;
      const button = makeButton(text, () => (isChosen() ? this.choose(0, this.model.bins) : this.choose(from, to)));
      button.style.width = `${((to - from) / this.model.bins) * 100}%`;
      button.title = text;
      byId("phases").append(button);
    }
  }

  /** @param {number} track */
  show(track) {
    const { model } = this;
    const all = new Choice(model, track);
    const wanted = Math.min(Math.max(all.count / SAMPLES_PER_COLUMN, 16), MOST_COLUMNS);
    const joined = Math.ceil(model.bins / wanted);
    const columns = Math.ceil(model.bins / joined);
    const layers = [...this.hottest.map((label) => model.self[label]), { nodes: [0], deep: true }].map((part) => {
      const heights = new Float64Array(columns);
      all.forEachCell(part, (cell) => (heights[Math.floor(model.cellBin[cell] / joined)] += model.cellWeight[cell]));
      return heights.map((weight, column) => weight / Math.min(joined, model.bins - column * joined));
    });
    for (let i = 1; i < this.hottest.length; i++) layers[i] = layers[i].map((own, column) => own + layers[i - 1][column]);
    const highest = Math.max(...layers[layers.length - 1], 1);
    // Each layer reaches from the floor to its top, and the lower ones are drawn over it.
    const shapes = layers.map((tops, i) => {
      const steps = [...tops].map((top, column) => `V${(1 - top / highest).toFixed(3)}H${(column + 1) * joined}`);
      const tint = i < this.hottest.length ? this.tintOf(this.hottest[i]) : { kind: "plain" };
      return paint(makeShape("path", { d: `M0 1${steps.join("")}V1Z` }), tint);
    });
    const changes = this.run.changes.map((bin) => makeShape("line", { x1: bin, x2: bin, y1: 0, y2: 1 }));
    byId("areas").setAttribute("viewBox", `0 0 ${model.bins} 1`);
    byId("areas").replaceChildren(...shapes.reverse(), ...changes);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  mark(from, to) {
    const { bins } = this.model;
    const length = Math.min(Math.max(Math.round(to) - Math.round(from), FEWEST_BINS), bins);
    this.from = Math.min(Math.max(Math.round(from), 0), bins - length);
    this.to = this.from + length;
    for (const [id, width] of /** @type {const} */ ([["before-range", this.from], ["after-range", bins - this.to]])) {
      byId(id).style.width = `${(width / bins) * 100}%`;
      byId(id).hidden = width === 0;
    }
    const digits = this.run.duration < 10 ? 3 : 2;
    inputById("from").value = String(Number(this.timeOf(this.from).toFixed(digits)));
    inputById("to").value = String(Number(this.timeOf(this.to).toFixed(digits)));
    [...byId("phases").children].forEach((button, i) => {
      button.setAttribute("aria-pressed", String(this.from === this.edges[i] && this.to === this.edges[i + 1]));
    });
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  choose(from, to) {
    this.mark(from, to);
    this.onChange();
  }

  listen() {
    const { bins } = this.model;
    const chart = byId("chart");
    /** @param {number} bin */
    const within = (bin) => Math.min(Math.max(bin, 0), bins);
    /** @param {PointerEvent} event */
    const binAt = (event) => within(((event.clientX - chart.getBoundingClientRect().left) / chart.clientWidth) * bins);
    let start = 0;
    chart.addEventListener("pointerdown", (event) => {
      start = binAt(event);
      chart.setPointerCapture(event.pointerId);
    });
    /** @type {(event: PointerEvent) => [number, number]} */
    const dragged = (event) => {
      const end = binAt(event);
      // A click takes the range away.
      return Math.abs(end - start) < bins / 400 ? [0, bins] : [Math.min(start, end), Math.max(start, end)];
    };
    chart.addEventListener("pointermove", (event) => chart.hasPointerCapture(event.pointerId) && this.mark(...dragged(event)));
    chart.addEventListener("pointerup", (event) => chart.hasPointerCapture(event.pointerId) && this.choose(...dragged(event)));
    chart.addEventListener("pointercancel", () => this.onChange());
    chart.addEventListener("keydown", (event) => {
      const step = ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0) * Math.ceil(bins / 32);
      if (step === 0 || event.altKey) return;
      event.preventDefault();
      if (event.shiftKey) this.choose(this.from, within(this.to + step));
      else if (this.to - this.from === bins) this.choose(0, bins / 8);
      else this.choose(this.from + step, this.to + step);
    });
    /** @type {(id: string, otherwise: number) => number} */
    const typed = (id, otherwise) => {
      const seconds = inputById(id).valueAsNumber;
      return Number.isNaN(seconds) ? otherwise : within(((seconds - this.run.from) / this.run.duration) * bins);
    };
    inputById("from").addEventListener("change", () => this.choose(typed("from", 0), this.to));
    inputById("to").addEventListener("change", () => this.choose(this.from, typed("to", bins)));
  }
}
