import { hottestOf, swatch, tintsFor } from "./colours.js";
import { Comparison, isReal, mainChangeOf } from "./comparison.js";
import { changeInterval, diffSheet, verdictOf } from "./diff_sheet.js";
import { byId, make, makeSwitch, showTopics } from "./dom.js";
import { duration, percent, withCommas } from "./format.js";
import { Lane } from "./lane.js";
import { TABLES } from "./table.js";
import { TimeScale } from "./time_scale.js";
import { Timeline } from "./timeline.js";
/** @import { State } from "./address.js" */
/** @import { Case, Change, Diff } from "./data.js" */
/** @import { Content } from "./dom.js" */
/** @import { FrameStyle } from "./flame.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Model, Part } from "./model.js" */
/** @import { Range } from "./time_scale.js" */

/** In the address. Without it, the page starts in the phase that has the largest change. */
const NO_PHASE = "-";

/** @param {string} name */
function threadTitle(name) {
  return name || "[no name]";
}

/**
 * The page of a comparison. Its verdicts are those of `pmp diff`, and only a real change has a strong colour. view.js
 * says what its members do.
 */
export class DiffView {
  /**
   * @param {Model} model
   * @param {Diff} diff
   * @param {(changes: Partial<State>, gesture?: string) => void} change
   */
  constructor(model, diff, change) {
    this.model = model;
    this.diff = diff;
    this.scale = new TimeScale(diff.from, diff.duration, model.steps);
    this.timeline = model.steps > 1 ? new Timeline(this.scale, (changes, gesture) => change({ phase: NO_PHASE, ...changes }, gesture)) : null;
    this.hasOwnTable = diff.cases[0].own.length > 0 && new Set(model.data.labels.map((label) => label.own)).size === 2;
    this.showTable = makeSwitch("table-kinds", this.hasOwnTable ? TABLES : [], (table) => change({ table: table === "own" ? "" : table }));
    this.showWidths = makeSwitch("widths", [["before", "Before"], ["", "After"]], (widths) => change({ widths }));
    this.comparison = this.compare(-1, null, diff.cases[0], this.hasOwnTable);
    /** The threads and ranges that `comparison` and the lanes are of. */
    this.shown = { comparison: "", lanes: "" };
    document.body.classList.add("diff");
    showTopics("topics", [...diff.sides, ...model.data.topics]);
    byId("key").append(
      make("li", "", swatch({ kind: "more" }), "▲ more"),
      make("li", "", swatch({ kind: "less" }), "▼ less"),
      make("li", "", swatch({ kind: "calm" }), "your other code"),
    );
  }

  /**
   * @param {number} thread
   * @param {Range | null} range Of all runs. Without one, those of the case.
   * @param {Case | null} judged
   * @param {boolean} byOwn
   */
  compare(thread, range, judged, byOwn) {
    const { model, diff } = this;
    const same = Array(diff.runs[0] + diff.runs[1]).fill(range ?? { from: 0, to: model.steps });
    return new Comparison(model, diff, thread, judged?.ranges ?? same, judged, byOwn);
  }

  /** @returns {[string, string][]} */
  threads() {
    const { cellTrack, cellWeight, data } = this.model;
    const [before, after] = this.diff.runs;
    const weights = data.tracks.map(() => [0, 0]);
    cellTrack.forEach((doubled, cell) => {
      const track = doubled >> 1;
      weights[Math.floor(track / (before + after))][Number(track % (before + after) >= before)] += cellWeight[cell];
    });
    const shares = weights.map((pair) => pair.map((weight, side) => weight / this.comparison.sides[side].weight));
    const busiestFirst = [...shares.keys()].sort((a, b) => Math.max(...shares[b]) - Math.max(...shares[a]));
    /** @type {(thread: number) => [string, string]} */
    const option = (thread) => {
      const title = threadTitle(data.tracks[thread]);
      return [title, `${title} · ${shares[thread].map((share) => percent(share)).join(" → ")}`];
    };
    return [["", "All threads"], ...(shares.length > 1 ? busiestFirst.map(option) : [])];
  }

  /** @param {State} state */
  choose(state) {
    const { model, diff, scale } = this;
    const thread = model.data.tracks.findIndex((name) => threadTitle(name) === state.thread);
    const [whole = null, ...phases] = diff.cases.filter((each) => each.thread === (model.data.tracks[thread] ?? null));
    const keys = phases.map(({ phase }, i) => (phases.findIndex((each) => each.phase === phase) === i ? phase : `${phase}#${i + 1}`));
    const range = this.timeline ? scale.rangeOf(state) : { from: 0, to: model.steps };
    const leading = state.phase === "" ? phases.find((phase) => phase.leads) : null;
    const judged = phases[keys.indexOf(state.phase)] ?? (scale.isWhole(range) ? (leading ?? whole) : null);
    const byOwn = this.hasOwnTable && state.table !== "all";
    const wanted = { comparison: [thread, byOwn, state.phase, range.from, range.to].join(), lanes: [thread, byOwn].join() };
    if (wanted.comparison !== this.shown.comparison) this.comparison = this.compare(thread, range, judged, byOwn);
    if (wanted.lanes !== this.shown.lanes) this.showLanes(thread, phases);
    this.shown = wanted;

    const ranges = judged?.ranges ? this.rangesOfSides(judged) : [range, range];
    this.timeline?.showRanges(ranges);
    this.showPhases(phases, keys, judged);
    this.showFindings(judged, thread, range, ranges);
    this.showTable(byOwn ? "own" : "all");
    this.showWidths(state.widths === "before" ? "before" : "");
    return this.comparison.sides[state.widths === "before" ? 0 : 1];
  }

  /**
   * Of the first run of each side.
   * @param {Case} phase
   */
  rangesOfSides({ ranges }) {
    return [0, this.diff.runs[0]].map((run) => ranges?.[run] ?? { from: 0, to: this.model.steps });
  }

  /**
   * @param {number} thread
   * @param {Case[]} phases
   */
  showLanes(thread, phases) {
    if (!this.timeline) return;
    const { labels } = this.model.data;
    const { sides } = this.compare(thread, null, null, this.comparison.byOwn);
    const shares = sides[0].shares.map((share, label) => Math.max(share, sides[1].shares[label]));
    const hottest = hottestOf({ shares, ranking: [...shares.keys()].sort((a, b) => shares[b] - shares[a]) });
    const tintOf = tintsFor(labels, hottest, hottest);
    const layers = hottest.map((label) => ({ name: labels[label].name, tint: tintOf(label), part: sides[0].parts[label] }));
    /** @param {number} side */
    const changesOf = (side) => phases.map((phase) => this.rangesOfSides(phase)[side].from).filter((step) => step > 0);
    this.timeline.showLanes(["before", "after"].map((title, side) => new Lane(title, sides[side], layers, changesOf(side))));
  }

  /**
   * @param {Case[]} phases
   * @param {string[]} keys Their names in the address.
   * @param {Case | null} chosen
   */
  showPhases(phases, keys, chosen) {
    const { scale } = this;
    const starts = [...phases.map((phase) => this.rangesOfSides(phase)[0].from), scale.steps];
    this.timeline?.showPhases(
      phases.map((phase, i) => ({
        texts: [`Phase ${i + 1}`, phase.phase],
        width: (starts[i + 1] - (i === 0 ? 0 : starts[i])) / scale.steps,
        chosen: phase === chosen,
        fields: { phase: keys[i], ...scale.fieldsOf(this.rangesOfSides(phase)[0]) },
      })),
    );
  }

  /**
   * @param {Case | null} judged
   * @param {number} thread
   * @param {Range} range
   * @param {Range[]} ranges Of the two sides.
   */
  showFindings(judged, thread, range, ranges) {
    const { scale } = this;
    const counts = this.comparison.sides.map((side) => withCommas(side.count));
    const times = new Set(ranges.map(({ from, to }) => `${duration(scale.timeOf(from))} to ${duration(scale.timeOf(to))}`));
    const isWhole = ranges.every((each) => scale.isWhole(each));
    byId("chosen").textContent = isWhole && thread < 0 ? "" : `${isWhole ? "" : `${[...times].join(" → ")} · `}${counts.join(" → ")} samples`;
    if (judged) {
      showTopics("findings", judged.findings);
      return;
    }
    const { from, to } = scale.fieldsOf(range);
    const quoted = this.model.data.tracks[thread]?.replaceAll("'", "'\\''");
    const flags = [thread >= 0 && `--thread '${quoted}'`, from && `--from ${from}s`, to && `--to ${to}s`];
    const cure = counts.includes("0") ? "One side has no samples here." : `For verdicts on it, run pmp diff with ${flags.filter(Boolean).join(" ")}.`;
    showTopics("findings", [["change", `This part has shares, but no verdicts. The page has those for the whole runs, each phase and the busiest threads. ${cure}`]]);
  }

  firstPick() {
    return this.comparison.labels(null)[0] ?? -1;
  }

  /** @param {number} label */
  calmTintOf(label) {
    return { kind: this.model.data.labels[label].own ? "calm" : "plain" };
  }

  /** @param {number} label */
  tintOf(label) {
    const change = mainChangeOf(this.comparison.rowOf(label));
    return isReal(change) ? { kind: change.verdict } : this.calmTintOf(label);
  }

  /**
   * A function's verdict, at those of its frames that moved the same way.
   * @param {Frame} frame
   */
  verdictAt(frame) {
    const row = this.comparison.rows.get(frame.label);
    if (!row) return "";
    // In an inverted graph, the top row is self time, and the others are neither self nor total.
    if (!frame.part.deep) return frame.parent?.parent === null && isReal(row.self) && !this.comparison.byOwn ? row.self.verdict : "";
    const change = mainChangeOf(row);
    if (!isReal(change)) return "";
    const here = this.comparison.changeOf(change === row.total ? frame.part : frame.own()).change;
    return Math.sign(here) === Math.sign(change.change) ? change.verdict : "";
  }

  /** @param {Part} part */
  sizeOf(part) {
    return Math.max(...this.comparison.sides.map((side) => side.share(part)));
  }

  /** @param {Part} part */
  figureOf(part) {
    return this.comparison.sides.map((side) => percent(side.share(part))).join(" → ");
  }

  /** @param {number} label */
  sharesOf(label) {
    const { comparison } = this;
    /** @type {(title: string, change: Change) => Content[]} */
    const row = (title, change) => [
      title,
      make("strong", "", `${percent(change.before)} → ${percent(change.after)}`),
      make("span", "dim", this.diff.intervals ? changeInterval(comparison, change) : ""),
      change.verdict && verdictOf(change),
    ];
    const { total, self } = comparison.rowOf(label);
    return [row("total", total), row(comparison.byOwn && this.model.data.labels[label].own ? "share" : "self", self)];
  }

  showSource() {
    byId("source").hidden = true;
  }

  /** @param {Set<number> | null} found */
  sheet(found) {
    return diffSheet(this.comparison, this.diff.intervals, (label) => this.tintOf(label), found);
  }

  /** @returns {FrameStyle} */
  frameStyle() {
    return {
      tint: (frame) => (this.verdictAt(frame) ? { kind: this.verdictAt(frame) } : this.calmTintOf(frame.label)),
      estimate: () => null,
      caption: (frame) => {
        const mark = { more: "▲", less: "▼" }[this.verdictAt(frame)];
        return [...(mark ? [mark] : []), this.figureOf(frame.part)];
      },
      describe: (frame) => {
        const { comparison } = this;
        const here = [make("strong", "", this.figureOf(frame.part)), " here"];
        const row = comparison.rows.get(frame.label);
        if (!row) return here;
        const change = mainChangeOf(row);
        const interval = this.diff.intervals ? ` (${changeInterval(comparison, change)})` : "";
        const size = `${comparison.textOf(change.change)} ${comparison.unit()}${interval}`;
        return [...here, make("div", "", `Its ${change === row.total ? "total" : "self time"} over all paths: ${size}, ${change.verdict}`)];
      },
    };
  }
}
