import { paint, swatch } from "./colours.js";
import { byId, make, showTopics } from "./dom.js";
import { duration, percent, points } from "./format.js";
import { Choice } from "./model.js";
import { errorBar } from "./table.js";
/** @import { Content } from "./dom.js" */
/** @import { Look } from "./flame.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Change, Diff, Model, Part } from "./model.js" */
/** @import { Column, Row } from "./table.js" */

/** @param {Change | undefined} change */
function isReal(change) {
  return change?.verdict === "more" || change?.verdict === "less";
}

/** The page of a comparison. Its verdicts are those of `pmp diff`, and only a real change has a colour. */
export class DiffView {
  /**
   * @param {Model} model
   * @param {Diff} diff
   */
  constructor(model, diff) {
    this.diff = diff;
    this.sides = [new Choice(model, 0), new Choice(model, 1)];
    this.changes = new Map(diff.rows.map((change) => [change.label, change]));
    this.firstPick = -1;
    this.sortedBy = -1;
    /** @param {Change} change */
    const reach = (change) => (diff.intervals ? Math.max(-change.low, change.high) : Math.abs(change.after - change.before));
    this.largest = diff.rows.reduce((most, change) => Math.max(most, reach(change)), 0.001);
    showTopics("sides", [...diff.sides, ...model.data.topics]);
    byId("topics").hidden = true;
    byId("rows").className = "forest";
    byId("track").setAttribute("aria-label", "Widths");
    const kind = diff.byTotal ? "total" : "own";
    byId("key").append(
      make("li", "", swatch({ kind: "more" }), `▲ its ${kind} share grew`),
      make("li", "", swatch({ kind: "less" }), "▼ it shrank"),
      make("li", "", swatch({ kind: "plain" }), "the same, or undecided"),
    );
  }

  /** @returns {[number, string][]} */
  tracks() {
    return [
      [1, "Widths after"],
      [0, "Widths before"],
    ];
  }

  /** @param {number} side */
  choose(side) {
    return this.sides[side];
  }

  /**
   * A function's verdict, at those of its frames that moved the same way.
   * @param {Frame} frame
   */
  verdictAt(frame) {
    const change = this.changes.get(frame.label);
    if (!change || !isReal(change)) return "plain";
    const [before, after] = this.sides.map((side) => side.share(this.diff.byTotal ? frame.part : frame.own()));
    // In an inverted graph, only the top row has time of its own.
    const counts = this.diff.byTotal || frame.part.deep || frame.parent?.parent === null;
    return counts && Math.sign(after - before) === Math.sign(change.after - change.before) ? change.verdict : "plain";
  }

  /**
   * @param {Part} part
   * @returns {Content[]}
   */
  describeFound(part) {
    const [before, after] = this.sides.map((side) => percent(side.share(part)));
    return [make("strong", "", `${before} → ${after}`)];
  }

  /** @returns {Look} */
  look() {
    return {
      tint: (frame) => ({ kind: this.verdictAt(frame) }),
      estimate: () => null,
      caption: (frame) => {
        const mark = { more: "▲ ", less: "▼ " }[this.verdictAt(frame)];
        return mark ? mark + this.sides.map((side) => percent(side.share(frame.part))).join(" → ") : percent(frame.share);
      },
      describe: (frame) => {
        const content = [...this.describeFound(frame.part), " here"];
        const change = this.changes.get(frame.label);
        if (!change) return content;
        const interval = this.diff.intervals ? ` (${points(change.low)} to ${points(change.high)})` : "";
        const size = `${points(change.after - change.before)} points${interval}`;
        return [...content, ` · its ${this.diff.byTotal ? "total" : "own"} share in all: ${size}, ${change.verdict}`];
      },
    };
  }

  labels() {
    return [...this.changes.keys()];
  }

  /** @param {number} label */
  changeOf(label) {
    return /** @type {Change} */ (this.changes.get(label));
  }

  /** @returns {Column[]} */
  columns() {
    return [
      { title: "before", key: (label) => this.changeOf(label).before },
      { title: "after", key: (label) => this.changeOf(label).after },
      { title: "change", key: (label) => this.changeOf(label).after - this.changeOf(label).before },
      { title: "" },
      { title: this.diff.intervals ? "95% interval" : "" },
      { title: this.diff.seconds.includes(null) ? "" : "time" },
      { title: "verdict", key: (label) => ["same", "undecided", "less", "more"].indexOf(this.changeOf(label).verdict) },
    ];
  }

  /**
   * @param {number} label
   * @returns {Row}
   */
  row(label) {
    const change = this.changeOf(label);
    const { before, after, low, high, verdict } = change;
    const { intervals, seconds } = this.diff;
    const tint = { kind: isReal(change) ? verdict : "plain" };
    /** @param {number} value */
    const scaled = (value) => 0.5 + value / this.largest / 2;
    const bar = errorBar(tint, [0.5, scaled(after - before)], intervals ? [scaled(low), scaled(high)] : null);
    bar.prepend(make("div", "zero"));
    const times = [before, after].map((share, side) => duration(share * (seconds[side] ?? 0)));
    const cells = [
      percent(before),
      percent(after),
      points(after - before),
      bar,
      make("span", "dim", intervals ? `${points(low)} to ${points(high)}` : ""),
      seconds.includes(null) ? "" : times.join(" → "),
      paint(make("span", "verdict", verdict), tint),
    ];
    return { cells, tint };
  }
}
