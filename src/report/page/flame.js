import { paint } from "./colours.js";
import { byId, make, stretch } from "./dom.js";
import { withCommas } from "./format.js";
import { Frame, NO_LABEL } from "./frames.js";
/** @import { Tint } from "./colours.js" */
/** @import { Content } from "./dom.js" */
/** @import { Choice, Estimate } from "./model.js" */

/**
 * How a kind of page shows its frames.
 * @typedef {object} Look
 * @property {(frame: Frame) => Tint} tint
 * @property {(frame: Frame) => Estimate | null} estimate
 * @property {(frame: Frame, estimate: Estimate | null) => string} caption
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
// For the fonts of page.css.
const NAME_LETTER_PIXELS = 7;
const CAPTION_LETTER_PIXELS = 6.4;
const TEXT_MARGIN_PIXELS = 18;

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
   * @param {Look} look
   * @param {(label: number) => void} onPick
   */
  constructor(look, onPick) {
    this.look = look;
    this.onPick = onPick;
    this.element = byId("flame");
    this.whisker = make("div", "whisker");
    /** @type {Frame | null} */
    this.zoomed = null;
    /** @type {Box[]} */
    this.boxes = [];
    /** @type {Box | null} */
    this.current = null;
    /** @type {Set<number>} */
    this.found = new Set();
    this.picked = NO_LABEL;

    /** @type {(event: Event, act: (box: Box) => void) => void} */
    const withBox = (event, act) => {
      const element = /** @type {HTMLElement} */ (event.target).closest(".frame");
      const box = this.boxes.find((each) => each.element === element);
      if (box) act(box);
    };
    this.element.addEventListener("mousemove", (event) => withBox(event, (box) => box === this.current || this.point(box)));
    this.element.addEventListener("click", (event) => withBox(event, (box) => this.zoom(box.frame)));
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("resize", () => this.draw());
  }

  /**
   * @param {Choice} choice
   * @param {boolean} inverted
   * @param {boolean} keepZoom
   */
  show(choice, inverted, keepZoom) {
    const root = Frame.root(choice, inverted);
    this.zoomed = keepZoom && this.zoomed ? root.follow(this.zoomed) : root;
    this.draw();
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = frame;
    if (frame.label === NO_LABEL) this.draw();
    else this.onPick(frame.label);
    this.current?.element?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    if (frame.label !== NO_LABEL) return frame.choice.model.data.labels[frame.label][0];
    return frame.parent ? `${withCommas(frame.children().length)} more` : "all";
  }

  draw() {
    if (!this.zoomed) return;
    if (this.zoomed.share === 0) {
      this.boxes = [];
      this.current = null;
      this.element.replaceChildren(make("p", "dim", "No samples."));
      this.element.style.height = "";
      byId("details").replaceChildren();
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
    this.point(top);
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
    paint(element, isPlain ? { kind: this.found.has(frame.label) ? "found" : "plain" } : this.look.tint(frame));
    const estimate = frame.parent ? this.look.estimate(frame) : null;
    element.classList.toggle("rough", Boolean(estimate?.rough));
    element.classList.toggle("above", isAbove);
    element.classList.toggle("picked", frame.label === this.picked && frame.label !== NO_LABEL);
    if (estimate && !isAbove) element.style.setProperty("--sure", `${(estimate.low / estimate.share) * 100}%`);
    if (pixels < NARROWEST_NAMED_PIXELS) return element;
    const name = this.nameOf(frame);
    const caption = frame.parent ? this.look.caption(frame, estimate) : "";
    element.append(make("span", "", name));
    const room = pixels - name.length * NAME_LETTER_PIXELS - TEXT_MARGIN_PIXELS;
    const fitting = [caption, caption.replace(/ \(.*/, "")].find((text) => room > text.length * CAPTION_LETTER_PIXELS);
    if (fitting) element.append(make("small", "", fitting));
    return element;
  }

  /**
   * Marks a frame, draws its whole interval across its right edge, and describes it.
   * @param {Box} box
   */
  point(box) {
    const { frame } = box;
    this.current?.element?.classList.remove("current");
    this.current = box;
    this.whisker.hidden = true;
    if (!frame.parent) {
      byId("details").replaceChildren("Point at a frame for its numbers, and click it to zoom.");
      return;
    }
    box.element?.classList.add("current");
    const estimate = this.look.estimate(frame);
    if (estimate && box.width < 1) {
      const scale = box.width / frame.share;
      stretch(this.whisker, box.left + estimate.low * scale, Math.min(box.left + estimate.high * scale, 1));
      this.whisker.style.top = `${box.row * ROW_PIXELS}px`;
      this.whisker.hidden = false;
    }
    const [, module = "", place = ""] = frame.choice.model.data.labels[frame.label] ?? [];
    const where = place === module ? place : `${place}  ${module}`;
    const numbers = this.look.describe(frame, estimate);
    byId("details").replaceChildren(make("b", "", this.nameOf(frame)), where, make("br"), ...numbers);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { current, boxes, zoomed } = this;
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
    const target = moves[event.key];
    if (target) {
      this.point(target);
      target.element?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || event.key === " ") {
      this.zoom(current.frame);
    } else if (event.key === "Backspace") {
      this.zoom(zoomed.parent ?? zoomed);
    } else if (!(event.key in moves)) {
      return;
    }
    event.preventDefault();
  }
}
