import { swatch } from "./colours.js";
import { byId, inputById, make, makeButton, makeLine, makeName } from "./dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
/** @import { State } from "./address.js" */
/** @import { Lane } from "./lane.js" */
/** @import { Range, TimeScale } from "./time_scale.js" */

/** @typedef {{texts: string[], width: number, chosen: boolean, fields: Partial<State>}} PhaseButton */

const PIXELS_PER_TICK = 70;
const LONGEST_CLICK_PIXELS = 3;

/** Lanes over one axis of time, on which the reader chooses a range. */
export class Timeline {
  /**
   * @param {TimeScale} scale
   * @param {(changes: Partial<State>, gesture?: string) => void} change
   */
  constructor(scale, change) {
    this.scale = scale;
    this.change = change;
    /** @type {Lane[]} */
    this.lanes = [];
    /** @type {Range[]} For each lane. */
    this.ranges = [];
    byId("timeline").hidden = false;
    new ResizeObserver(() => this.drawAxis()).observe(byId("axis"));
    this.listenToPointer();
    this.listenToKeys();
  }

  drawAxis() {
    const { start, length } = this.scale;
    const pixels = byId("axis").clientWidth;
    const unit = length > 600 ? { name: "min", size: 60 } : { name: "s", size: 1 };
    const least = length / unit.size / Math.min(Math.max(pixels / PIXELS_PER_TICK, 1), 12);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    byId("axis").replaceChildren();
    for (let i = Math.ceil(start / unit.size / step); i * step * unit.size < start + length; i++) {
      const tick = makeLine("", `${Number((i * step).toPrecision(6))} ${unit.name}`);
      tick.style.left = `${((i * step * unit.size - start) / length) * 100}%`;
      byId("axis").append(tick);
    }
  }

  /** @param {Lane[]} lanes They have the same layers, and get the same scale. */
  showLanes(lanes) {
    this.lanes = lanes;
    const highest = Math.max(...lanes.map((lane) => lane.highest), Number.MIN_VALUE);
    for (const lane of lanes) lane.draw(highest);
    byId("chart").replaceChildren(...lanes.map((lane) => lane.element));
    byId("legend").replaceChildren(...lanes[0].layers.map(({ name, tint }) => make("li", "", swatch(tint), makeName(name))));
  }

  /** @param {Range[]} ranges For each lane. */
  showRanges(ranges) {
    this.ranges = ranges;
    this.lanes.forEach((lane, i) => lane.shadeAround(ranges[i]));
    inputById("from").value = this.scale.textOf(ranges[0].from);
    inputById("to").value = this.scale.textOf(ranges[0].to);
  }

  /** @param {PhaseButton[]} phases */
  showPhases(phases) {
    const focused = [...byId("phases").children].findIndex((button) => button === document.activeElement);
    const buttons = phases.map(({ texts, width, chosen, fields }) => {
      const button = makeButton(makeLine("", ...texts), () => (chosen ? this.choose(0, this.scale.steps) : this.change(fields)));
      button.style.width = `${width * 100}%`;
      button.title = texts.join(" · ");
      button.setAttribute("aria-pressed", String(chosen));
      return button;
    });
    byId("phases").replaceChildren(...buttons);
    buttons[focused]?.focus();
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  choose(from, to, gesture = "") {
    this.change(this.scale.fieldsOf(this.scale.rounded(from, to)), gesture);
  }

  listenToPointer() {
    const { scale } = this;
    const chart = byId("chart");
    /** @param {number} x */
    const stepAt = (x) => Math.max(((x - chart.getBoundingClientRect().left) / chart.clientWidth) * scale.steps, 0);
    /** @param {Range} range */
    const titleOf = ({ from, to }) => make("strong", "", `${scale.textOf(from)} to ${scale.textOf(to)} s`);
    let startX = 0;
    /** @param {PointerEvent} event A click takes the range away. */
    const dragged = ({ clientX }) =>
      Math.abs(clientX - startX) <= LONGEST_CLICK_PIXELS ? scale.fitted(0, scale.steps) : scale.rounded(stepAt(startX), stepAt(clientX));
    chart.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      startX = event.clientX;
      chart.setPointerCapture(event.pointerId);
    });
    chart.addEventListener("pointermove", (event) => {
      if (chart.hasPointerCapture(event.pointerId)) {
        const range = dragged(event);
        this.showRanges(this.lanes.map(() => range));
        showTooltip(event, [titleOf(range)]);
        return;
      }
      const column = this.lanes.find((lane) => lane.element.contains(/** @type {Node} */ (event.target)))?.describe(stepAt(event.clientX));
      if (column) showTooltip(event, [titleOf(column.range), ...column.shares, make("div", "dim", "Drag to choose a range.")]);
    });
    chart.addEventListener("pointerup", (event) => chart.hasPointerCapture(event.pointerId) && this.change(scale.fieldsOf(dragged(event))));
    chart.addEventListener("pointercancel", () => this.change({}));
    chart.addEventListener("pointerleave", hideTooltip);
  }

  listenToKeys() {
    const { scale } = this;
    byId("chart").addEventListener("keydown", (event) => {
      const step = ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0) * Math.ceil(scale.steps / 32);
      if (step === 0 || event.altKey) return;
      event.preventDefault();
      const { from, to } = this.ranges[0];
      const move = Math.min(Math.max(step, -from), scale.steps - to);
      if (event.shiftKey) this.choose(from, Math.max(to + step, from), "range");
      else if (scale.isWhole({ from, to })) this.choose(0, scale.steps / 8, "range");
      else this.choose(from + move, to + move, "range");
    });
    const onTyped = () => this.change(scale.fieldsOf(scale.rangeOf({ from: inputById("from").value, to: inputById("to").value })));
    for (const id of ["from", "to"]) byId(id).addEventListener("change", onTyped);
  }
}
