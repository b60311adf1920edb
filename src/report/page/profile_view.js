import { HOT_HUES, swatch, tintsFor } from "./colours.js";
import { byId, make } from "./dom.js";
import { duration, lowToHigh, percent, plural, withCommas } from "./format.js";
import { Choice } from "./model.js";
import { showSource } from "./source.js";
import { showStops } from "./stops.js";
import { errorBar } from "./table.js";
import { Timeline } from "./timeline.js";
/** @import { Content } from "./dom.js" */
/** @import { Look } from "./flame.js" */
/** @import { Estimate, Model, Part, Run } from "./model.js" */
/** @import { Column, Row } from "./table.js" */

/** The page of one profile. main.js says what a view has to offer. */
export class ProfileView {
  /**
   * @param {Model} model
   * @param {Run} run
   * @param {() => void} onChange
   */
  constructor(model, run, onChange) {
    this.model = model;
    this.run = run;
    this.choice = new Choice(model, -1);
    const hottest = this.choice.ranking.slice(0, HOT_HUES.length);
    this.tintOf = tintsFor(model.data, hottest);
    this.timeline = new Timeline(model, run, hottest, this.tintOf, onChange);
    if (run.ordered) this.timeline.show(-1);
    this.firstPick = this.choice.ranking.slice(0, 20).find((label) => this.hasLines(label)) ?? hottest[0] ?? -1;
    this.largest = 1;
    this.sortedBy = 0;
    showStops(run.stops);
    if (run.weights) return;
    const example = { kind: "hot", hue: HOT_HUES[0] };
    byId("key").append(
      make("li", "", swatch(example, "fading"), "underlined: within its 95% interval"),
      make("li", "", swatch(example, "rough"), "under 10 samples"),
    );
  }

  /** @param {number} label */
  hasLines(label) {
    return this.model.self[label].nodes.some((node) => this.run.files[this.model.siteFile[this.model.site[node]]].lines);
  }

  /** @returns {[number, string][]} */
  tracks() {
    const { cellTrack, cellWeight, data } = this.model;
    const weights = data.tracks.map(() => 0);
    cellTrack.forEach((track, cell) => (weights[track >> 1] += cellWeight[cell]));
    const busiestFirst = [...weights.keys()].sort((a, b) => weights[b] - weights[a]);
    /** @type {(track: number) => [number, string]} */
    const option = (track) => [track, `${data.tracks[track]} · ${percent(weights[track] / this.choice.weight)}`];
    return [[-1, `All ${plural(weights.length, "thread")}`], ...(weights.length > 1 ? busiestFirst.map(option) : [])];
  }

  /** @param {number} track */
  choose(track) {
    const { from, to } = this.timeline;
    const old = this.choice;
    if (track !== old.track && this.run.ordered) this.timeline.show(track);
    if (track !== old.track || from !== old.from || to !== old.to) this.choice = new Choice(this.model, track, from, to);
    const { choice } = this;
    const top = choice.ranking.length > 0 ? choice.estimate(this.model.self[choice.ranking[0]]) : null;
    this.largest = top ? Math.min(this.run.weights ? top.share : top.high * 1.05, top.share * 2, 1) : 1;
    const size = this.run.weights ? this.amountOf(1) : plural(choice.count, "sample");
    const worth = this.run.ordered ? `, ${withCommas(Math.round(choice.effective))} effective` : "";
    const range = `${duration(this.timeline.timeOf(from))} to ${duration(this.timeline.timeOf(to))} · `;
    const isPart = to - from < this.model.bins;
    byId("chosen").textContent = isPart || track >= 0 ? (isPart ? range : "") + size + worth : "";
    return choice;
  }

  reset() {
    this.timeline.mark(0, this.model.bins);
  }

  /** @param {number} label */
  pick(label) {
    showSource(this.choice, this.run, label);
  }

  /** @param {number} share */
  amountOf(share) {
    const amount = (share * this.choice.weight) / this.run.unit;
    return this.run.amount === "time" ? duration(amount) : withCommas(amount);
  }

  /**
   * @param {Estimate} estimate
   * @returns {Content[]}
   */
  describe(estimate) {
    const facts = [];
    if (!this.run.weights) facts.push(`95% interval ${lowToHigh(estimate)}`, plural(estimate.count, "sample"));
    if (estimate.rough) facts.push("too few to trust");
    else if (this.run.amount !== "samples") facts.push(this.amountOf(estimate.share));
    return [make("strong", "", percent(estimate.share)), ...facts.map((fact) => ` · ${fact}`)];
  }

  /** @param {Part} part */
  describeFound(part) {
    return this.describe(this.choice.estimate(part));
  }

  /** @returns {Look} */
  look() {
    return {
      tint: (frame) => this.tintOf(frame.label),
      estimate: (frame) => (this.run.weights ? null : frame.choice.estimate(frame.part)),
      caption: (frame, estimate) => percent(frame.share) + (estimate ? ` (${lowToHigh(estimate).replaceAll(" ", "")})` : ""),
      describe: ({ choice, part, label }, estimate) => {
        const content = this.describe(estimate ?? choice.estimate(part));
        if (part.deep && label >= 0) content.push(` · self ${percent(choice.share({ ...part, deep: false }))}`);
        if (this.run.blocked) content.push(` · ${percent(choice.blockedShare(part) / choice.share(part))} of it blocked`);
        return content;
      },
    };
  }

  /** By falling self share, and then callers by falling total. */
  labels() {
    const { choice, model } = this;
    const totals = model.total.map((part) => choice.share(part));
    return [...totals.keys()]
      .filter((label) => totals[label] > 0)
      .sort((a, b) => choice.selfShares[b] - choice.selfShares[a] || totals[b] - totals[a]);
  }

  /** @returns {Column[]} */
  columns() {
    const { model, run } = this;
    /** @type {(title: string) => Column[]} */
    const interval = (title) => (run.weights ? [] : [{ title }]);
    return [
      { title: "self", key: (label) => this.choice.selfShares[label] },
      { title: "" },
      ...interval("95% interval"),
      { title: "total", key: (label) => this.choice.share(model.total[label]) },
      ...interval("interval"),
      { title: run.amount },
      ...(run.blocked ? [{ title: "blocked", key: (/** @type {number} */ label) => this.blockedPart(label) }] : []),
    ];
  }

  /** @param {number} label */
  blockedPart(label) {
    return this.choice.blockedShare(this.model.self[label]) / this.choice.selfShares[label] || 0;
  }

  /**
   * @param {number} label
   * @returns {Row}
   */
  row(label) {
    const { choice, model, run } = this;
    const self = choice.estimate(model.self[label]);
    const total = choice.estimate(model.total[label]);
    const tint = this.tintOf(label);
    /** @param {number} share */
    const scaled = (share) => Math.min(share / this.largest, 1);
    /** @param {Estimate} estimate */
    const interval = (estimate) => (run.weights ? [] : [make("span", "dim", lowToHigh(estimate))]);
    const amount = self.rough && run.amount === "time" ? "?" : this.amountOf(self.share);
    const cells = [
      percent(self.share),
      errorBar(tint, [0, scaled(self.share)], run.weights || self.count === 0 ? null : [scaled(self.low), scaled(self.high)]),
      ...interval(self),
      percent(total.share),
      ...interval(total),
      self.count === 0 ? "–" : amount,
    ];
    if (run.blocked) cells.push(self.count === 0 ? "–" : `${Math.round(this.blockedPart(label) * 100)}%`);
    return { cells, tint, rough: self.count > 0 ? self.rough : total.rough };
  }
}
