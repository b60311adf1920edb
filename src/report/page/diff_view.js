import { Choice } from "./choice.js";
import { paint, swatch } from "./colours.js";
import { byId, make, makeSwitch, showTopics } from "./dom.js";
import { duration, percent, points } from "./format.js";
import { errorBar } from "./table.js";
/** @import { State } from "./address.js" */
/** @import { Change, Diff } from "./data.js" */
/** @import { FrameStyle } from "./flame.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Model, Part } from "./model.js" */
/** @import { Row, Sheet } from "./table.js" */

/** @param {Change | undefined} change */
function isReal(change) {
  return change?.verdict === "more" || change?.verdict === "less";
}

/** The page of a comparison. Its verdicts are those of `pmp diff`, and only a real change has a colour. */
export class DiffView {
  /**
   * @param {Model} model
   * @param {Diff} diff
   * @param {(changes: Partial<State>) => void} changeState
   */
  constructor(model, diff, changeState) {
    this.diff = diff;
    this.sides = [new Choice(model, { track: 0 }), new Choice(model, { track: 1 })];
    this.changes = new Map(diff.rows.map((change) => [change.label, change]));
    /** @param {Change} change */
    const reach = (change) => (diff.intervals ? Math.max(-change.low, change.high) : Math.abs(change.after - change.before));
    this.largest = diff.rows.reduce((most, change) => Math.max(most, reach(change)), 0.001);
    showTopics("sides", [...diff.sides, ...model.data.topics]);
    byId("topics").hidden = true;
    byId("rows").className = "forest";
    this.showWidths = makeSwitch("widths", [["before", "Before"], ["", "After"]], (widths) => changeState({ widths }));
    const kind = diff.byTotal ? "total" : "own";
    byId("key").append(
      make("li", "", swatch({ kind: "more" }), `▲ its ${kind} share grew`),
      make("li", "", swatch({ kind: "less" }), "▼ it shrank"),
      make("li", "", swatch({ kind: "plain" }), "the same, or undecided"),
    );
  }

  /** @returns {[string, string][]} */
  threads() {
    return [["", "All threads"]];
  }

  /** @param {State} state */
  choose({ widths }) {
    this.showWidths(widths === "before" ? widths : "");
    return this.sides[widths === "before" ? 0 : 1];
  }

  firstPick() {
    return this.diff.rows[0]?.label ?? -1;
  }

  /** @param {number} label */
  tintOf(label) {
    const change = this.changes.get(label);
    return { kind: change && isReal(change) ? change.verdict : "plain" };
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

  /** @param {Part} part */
  sizeOf(part) {
    return Math.max(...this.sides.map((side) => side.share(part)));
  }

  /** @param {Part} part */
  figureOf(part) {
    return this.sides.map((side) => percent(side.share(part))).join(" → ");
  }

  /** @param {number} label */
  sharesOf(label) {
    const { model } = this.sides[0];
    return [["total", this.figureOf(model.total[label])], ["self", this.figureOf(model.self[label])]];
  }

  showSource() {
    byId("source").hidden = true;
  }

  /** @returns {FrameStyle} */
  frameStyle() {
    return {
      tint: (frame) => ({ kind: this.verdictAt(frame) }),
      estimate: () => null,
      caption: (frame) => {
        const mark = { more: "▲ ", less: "▼ " }[this.verdictAt(frame)];
        return [mark ? mark + this.figureOf(frame.part) : percent(frame.share)];
      },
      describe: (frame) => {
        const content = [make("strong", "", this.figureOf(frame.part)), " here"];
        const change = this.changes.get(frame.label);
        if (!change) return content;
        const interval = this.diff.intervals ? ` (${points(change.low)} to ${points(change.high)})` : "";
        const size = `${points(change.after - change.before)} points${interval}`;
        return [...content, ` · its ${this.diff.byTotal ? "total" : "own"} share in all: ${size}, ${change.verdict}`];
      },
    };
  }

  /** @param {number} label */
  changeOf(label) {
    return this.changes.get(label) ?? { label, before: 0, after: 0, low: 0, high: 0, verdict: "same" };
  }

  /**
   * @param {Set<number> | null} found
   * @returns {Sheet}
   */
  sheet(found) {
    /** @type {(id: string, key: (change: Change) => number) => {id: string, key: (label: number) => number}} */
    const by = (id, key) => ({ id, key: (label) => key(this.changeOf(label)) });
    return {
      title: "Changes",
      note: "",
      columns: [
        { title: "before", needs: "medium", sort: by("before", (change) => change.before) },
        { title: "after", needs: "medium", sort: by("after", (change) => change.after) },
        { title: "change", sort: by("change", (change) => change.after - change.before) },
        { title: "", needs: "medium" },
        { title: this.diff.intervals ? "95% interval" : "", needs: "medium" },
        { title: this.diff.seconds.includes(null) ? "" : "time", needs: "wide" },
        { title: "verdict", sort: by("verdict", (change) => ["same", "undecided", "less", "more"].indexOf(change.verdict)) },
      ],
      nameTitle: "name",
      notesTitle: "",
      sortedBy: "",
      labels: [...this.changes.keys()].filter((label) => !found || found.has(label)),
      row: (label) => this.row(label),
    };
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
