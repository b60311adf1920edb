import { paint } from "./colours.js";
import { whereIs } from "./data.js";
import { byId, make, makeLine, makeName, stretch } from "./dom.js";
import { withCommas } from "./format.js";
import { Frame, NO_LABEL } from "./frames.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
/** @import { LabelKeys } from "./address.js" */
/** @import { Choice, Estimate } from "./choice.js" */
/** @import { Tint } from "./colours.js" */
/** @import { Content } from "./dom.js" */

/**
 * How a kind of page shows its frames.
 * @typedef {object} FrameStyle
 * @property {(frame: Frame) => Tint} tint
 * @property {(frame: Frame) => Estimate | null} estimate
 * @property {(frame: Frame) => number} [blocked] The part of it in which its threads were blocked.
 * @property {(frame: Frame, estimate: Estimate | null) => string[]} caption As many of its parts are shown as fit.
 * @property {(frame: Frame, estimate: Estimate | null) => Content[]} describe
 *
 * @typedef {{frame: Frame, row: number, left: number, width: number, up: Box | null, element?: HTMLElement}} Box
 */

const ROW_PIXELS = 20;
const NARROWEST_PIXELS = 3;
const MOST_BOXES = 2500;
const MOST_ROWS = 150;
const MOST_CALLERS_SHOWN = 12;
const MEMBERS_ALWAYS_SHOWN = 100;
const NARROWEST_NAMED_PIXELS = 24;
const NARROWEST_SCOPED_PIXELS = 90;
const NARROWEST_CAPTIONED_PIXELS = 60;

/**
 * The frames below `top` that are at least `narrowest` wide, row by row.
 * @param {Box} top
 * @param {number} narrowest
 * @returns {Box[]}
 */
function boxesBelow(top, narrowest) {
  const boxes = [top];
  for (const up of boxes) {
    if (boxes.length > MOST_BOXES) return boxesBelow(top, narrowest * 1.6);
    if (up !== top && up.frame.label === NO_LABEL) continue;
    const children = up.frame.children();
    let left = up.left;
    for (const [i, child] of children.entries()) {
      // A group that is zoomed to must show some of its members, however narrow.
      const tooNarrow = child.share / top.frame.share < narrowest && (up !== top || i >= MEMBERS_ALWAYS_SHOWN);
      const grouped = tooNarrow || up.row - top.row >= MOST_ROWS;
      const frame = grouped ? up.frame.group(i) : child;
      const width = frame.share / top.frame.share;
      if (!grouped || width >= narrowest) boxes.push({ frame, row: up.row + 1, left, width, up });
      if (grouped) break;
      left += width;
    }
  }
  return boxes;
}

export class Flame {
  /**
   * @param {FrameStyle} style
   * @param {LabelKeys} keys
   * @param {(frame: Frame) => void} onZoom
   */
  constructor(style, keys, onZoom) {
    this.style = style;
    this.keys = keys;
    this.onZoom = onZoom;
    this.element = byId("flame");
    this.whisker = make("div", "whisker");
    /** @type {Frame | null} */
    this.root = null;
    this.inverted = false;
    /** @type {Frame | null} */
    this.zoomed = null;
    /** @type {Box[]} */
    this.boxes = [];
    /** @type {Box | null} */
    this.current = null;
    /** @type {Set<number>} */
    this.found = new Set();
    this.picked = NO_LABEL;
    this.listen();
  }

  listen() {
    const { element } = this;
    /** @param {Event} event */
    const boxAt = (event) => {
      const bar = /** @type {HTMLElement} */ (event.target).closest(".frame");
      return this.boxes.find((box) => box.element === bar);
    };
    element.addEventListener("pointermove", (event) => {
      const box = boxAt(event);
      if (!box || event.pointerType === "touch") this.unpoint();
      else showTooltip(event, box === this.current && !byId("tooltip").hidden ? null : this.point(box));
    });
    element.addEventListener("pointerleave", () => this.unpoint());
    element.addEventListener("blur", () => this.unpoint());
    element.addEventListener("click", (event) => {
      const box = boxAt(event);
      if (box) this.onZoom(box.frame);
    });
    element.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("resize", () => this.draw());
  }

  /**
   * @param {Choice} choice
   * @param {{inverted: boolean, zoom: string, found: Set<number>, picked: number}} how
   */
  show(choice, { inverted, zoom, found, picked }) {
    if (this.root?.choice !== choice || inverted !== this.inverted) this.root = Frame.root(choice, inverted);
    const before = this.zoomed;
    this.inverted = inverted;
    this.zoomed = this.root.follow(zoom, this.keys);
    this.found = found;
    this.picked = picked;
    this.draw();
    if (this.zoomed !== before) byId("flame-scroll").scrollTop = 0;
  }

  /** Scrolls the bar that is zoomed to into the window. */
  revealZoomed() {
    this.boxes.find((box) => box.frame === this.zoomed)?.element?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    if (frame.label !== NO_LABEL) return frame.choice.model.data.labels[frame.label].name;
    return frame.parent ? `${withCommas(frame.children().length)} more` : "all";
  }

  draw() {
    if (!this.zoomed) return;
    this.unpoint();
    if (this.zoomed.share === 0) {
      this.boxes = [];
      this.element.replaceChildren(make("p", "dim", "No samples."));
      this.element.style.height = "";
      return;
    }
    const chain = this.zoomed.chain();
    chain.splice(1, Math.max(chain.length - MOST_CALLERS_SHOWN, 0));
    /** @type {Box[]} */
    const above = [];
    for (const frame of chain) above.push({ frame, row: above.length, left: 0, width: 1, up: above.at(-1) ?? null });
    const top = above[above.length - 1];
    const pixels = this.element.clientWidth || 1000;
    this.boxes = above.slice(0, -1).concat(boxesBelow(top, NARROWEST_PIXELS / pixels));
    const elements = this.boxes.map((box) => this.drawBox(box, box.width * pixels, box.row < top.row));
    this.element.replaceChildren(...elements, this.whisker);
    this.element.style.height = `${(this.boxes[this.boxes.length - 1].row + 1) * ROW_PIXELS + 6}px`;
  }

  /**
   * @param {Box} box
   * @param {number} pixels
   * @param {boolean} isAbove
   */
  drawBox(box, pixels, isAbove) {
    const { frame } = box;
    const element = stretch(make("div", "frame"), box.left, box.left + box.width);
    box.element = element;
    element.style.top = `${box.row * ROW_PIXELS}px`;
    const isPlain = frame.label === NO_LABEL || this.found.size > 0;
    paint(element, isPlain ? { kind: this.found.has(frame.label) ? "found" : "plain" } : this.style.tint(frame));
    const estimate = frame.parent ? this.style.estimate(frame) : null;
    element.classList.toggle("rough", Boolean(estimate?.rough));
    element.classList.toggle("above", isAbove);
    element.classList.toggle("picked", frame.label === this.picked && frame.label !== NO_LABEL);
    if (estimate && !isAbove) element.style.setProperty("--sure", `${(estimate.low / estimate.share) * 100}%`);
    const blocked = frame.parent ? (this.style.blocked?.(frame) ?? 0) : 0;
    element.classList.toggle("waits", blocked > 0);
    if (blocked > 0) element.style.setProperty("--blocked", `${blocked * 100}%`);
    if (pixels < NARROWEST_NAMED_PIXELS) return element;
    element.classList.toggle("slim", pixels < NARROWEST_SCOPED_PIXELS);
    const caption = frame.parent && pixels >= NARROWEST_CAPTIONED_PIXELS ? this.style.caption(frame, estimate) : [];
    element.append(makeLine(makeName(this.nameOf(frame)), ...caption.map((text) => make("small", "", text))));
    return element;
  }

  unpoint() {
    this.current?.element?.classList.remove("current");
    this.current = null;
    this.whisker.hidden = true;
    hideTooltip();
  }

  /**
   * Marks a frame, draws its whole interval across its right edge, and returns its description.
   * @param {Box} box
   * @returns {Content[]}
   */
  point(box) {
    const { frame } = box;
    this.unpoint();
    this.current = box;
    box.element?.classList.add("current");
    const name = make("b", "", this.nameOf(frame));
    if (!frame.parent) return [name, make("div", "dim", "Click a bar to zoom in, and this one to zoom out.")];
    const estimate = this.style.estimate(frame);
    if (estimate && box.width < 1) {
      const scale = box.width / frame.share;
      stretch(this.whisker, box.left + estimate.low * scale, Math.min(box.left + estimate.high * scale, 1));
      this.whisker.style.top = `${box.row * ROW_PIXELS}px`;
      this.whisker.hidden = false;
    }
    const label = frame.choice.model.data.labels[frame.label];
    const where = label ? whereIs(label) : "Too narrow or too deep to draw. Click to open.";
    return [name, make("div", "dim", where), make("div", "", ...this.style.describe(frame, estimate))];
  }

  /** @param {Box} box */
  moveTo(box) {
    const bar = /** @type {HTMLElement} */ (box.element);
    bar.scrollIntoView({ block: "nearest" });
    const { left, bottom } = bar.getBoundingClientRect();
    showTooltip({ clientX: left, clientY: bottom - ROW_PIXELS / 2 }, this.point(box));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { boxes, zoomed } = this;
    const current = this.current ?? boxes.find((box) => box.frame === zoomed);
    if (!current || !zoomed || event.altKey || event.ctrlKey || event.metaKey) return;
    const index = boxes.indexOf(current);
    /** @param {Box | undefined} box */
    const inRow = (box) => (box?.row === current.row ? box : null);
    /** @type {Record<string, Box | null | undefined>} */
    const moves = {
      ArrowUp: current.up,
      ArrowDown: boxes.find((box) => box.up === current),
      ArrowLeft: inRow(boxes[index - 1]),
      ArrowRight: inRow(boxes[index + 1]),
    };
    if (event.key in moves) this.moveTo(moves[event.key] ?? current);
    else if (event.key === "Enter" || event.key === " ") this.onZoom(current.frame);
    else if (event.key === "Backspace") this.onZoom(zoomed.parent ?? zoomed);
    else return;
    event.preventDefault();
  }
}
