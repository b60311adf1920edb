import { Choice } from "./choice.js";
/** @import { Case, Change, Diff, DiffRow } from "./data.js" */
/** @import { Model, Part } from "./model.js" */
/** @import { Range } from "./time_scale.js" */

/** @param {Change} change */
export function isReal({ verdict }) {
  return verdict === "more" || verdict === "less";
}

/**
 * The change that people are told of: that of the total, unless only self has changed.
 * @param {DiffRow} row
 */
export function mainChangeOf({ total, self }) {
  return !isReal(total) && isReal(self) ? self : total;
}

/** The two sides of a diff in one thread or all, and in some stretch of time. */
export class Comparison {
  /**
   * @param {Model} model
   * @param {Diff} diff
   * @param {number} thread Or -1.
   * @param {Range[]} ranges For each run.
   * @param {Case | null} judged What `pmp diff` says of just these samples, if the page has that.
   * @param {boolean} byOwn
   */
  constructor(model, diff, thread, ranges, judged, byOwn) {
    const runs = ranges.length;
    this.model = model;
    this.judged = judged;
    this.byOwn = byOwn;
    this.sides = [false, true].map((isAfter) => {
      const trackRanges = Array.from({ length: model.data.tracks.length * runs }, (_, track) => {
        const isChosen = track % runs >= diff.runs[0] === isAfter && (thread < 0 || Math.floor(track / runs) === thread);
        return isChosen ? ranges[track % runs] : null;
      });
      return new Choice(model, { trackRanges, byOwn });
    });
    /** Those of the table that is shown, in the order of `pmp diff`. */
    this.listed = (byOwn ? judged?.own : judged?.all) ?? [];
    // Among own code, the row of a library function has only its stacks without own code.
    const ownRows = byOwn ? this.listed.filter((row) => model.data.labels[row.label].own) : [];
    this.rows = new Map([...(judged?.all ?? []), ...ownRows].map((row) => [row.label, row]));
  }

  /**
   * A change that has no verdict.
   * @param {Part} part
   * @returns {Change}
   */
  changeOf(part) {
    const [before, after] = this.sides.map((side) => side.share(part));
    const [timeBefore, timeAfter] = this.judged?.byTime && this.judged.seconds ? this.judged.seconds : [1, 1];
    return { before, after, change: (after * timeAfter) / timeBefore - before, low: NaN, high: NaN, verdict: "" };
  }

  /**
   * @param {number} label
   * @returns {DiffRow}
   */
  rowOf(label) {
    const { model } = this;
    const self = this.byOwn && model.data.labels[label].own ? model.charged[label] : model.self[label];
    return this.rows.get(label) ?? { label, total: this.changeOf(model.total[label]), self: this.changeOf(self) };
  }

  /**
   * Those that have a verdict first, and then the rest by the size of their change.
   * @param {Set<number> | null} found Only these.
   */
  labels(found) {
    const first = new Set(this.listed.map((row) => row.label).filter((label) => found?.has(label) ?? true));
    /** @param {number} label */
    const isWanted = (label) => found?.has(label) ?? (!this.byOwn || this.model.data.labels[label].own);
    const rest = [...this.model.total.keys()]
      .filter((label) => isWanted(label) && !first.has(label))
      .map((label) => this.rowOf(label))
      .filter(({ total }) => total.before + total.after > 0)
      .sort((a, b) => Math.abs(b.self.change) - Math.abs(a.self.change) || Math.abs(b.total.change) - Math.abs(a.total.change));
    return [...first, ...rest.map((row) => row.label)];
  }

  /**
   * In points, or in seconds where verdicts are on time.
   * @param {number} change
   */
  textOf(change) {
    const seconds = this.judged?.byTime ? this.judged.seconds : null;
    const decimals = seconds ? Math.min(Math.max(2 - Math.floor(Math.log10(Math.max(...seconds))), 0), 3) : 1;
    return (change < 0 ? "−" : "+") + Math.abs(change * (seconds?.[0] ?? 100)).toFixed(decimals);
  }

  unit() {
    return this.judged?.byTime ? "s" : "points";
  }
}
