import { showAssembly } from "./assembly.js";
import { Choice } from "./choice.js";
import { hottestOf, swatch, tintsFor } from "./colours.js";
import { byId, make, makeSwitch } from "./dom.js";
import { duration, lowToHigh, percent, plural } from "./format.js";
import { Lane } from "./lane.js";
import { amountOf, driftOf, intervalOf, profileSheet } from "./profile_sheet.js";
import { showSource } from "./source.js";
import { showStops } from "./stops.js";
import { TABLES } from "./table.js";
import { ThreadLanes, poolsOf } from "./thread_lanes.js";
import { TimeScale } from "./time_scale.js";
import { Timeline } from "./timeline.js";
/** @import { State } from "./address.js" */
/** @import { Run } from "./data.js" */
/** @import { Content } from "./dom.js" */
/** @import { FrameStyle } from "./flame.js" */
/** @import { Model, Part } from "./model.js" */
/** @import { Range } from "./time_scale.js" */

/** The page of one profile. view.js says what its members do. */
export class ProfileView {
  /**
   * @param {Model} model
   * @param {Run} run
   * @param {(changes: Partial<State>, gesture?: string) => void} change
   */
  constructor(model, run, change) {
    this.model = model;
    this.run = run;
    this.scale = new TimeScale(run.from, run.duration, model.steps);
    this.timeline = run.ordered && run.duration > 0 && model.size > 1 ? new Timeline(this.scale, change) : null;
    const hasLanes = this.timeline && (model.data.tracks.length > 1 || run.blocked || run.stalls.length > 0);
    this.threadLanes = hasLanes ? new ThreadLanes(model, run, this.scale, change) : null;
    /** The sets of threads that can be chosen together. */
    this.groups = poolsOf(run);
    const active = run.threads.flatMap(({ idle }, track) => (idle ? [] : [track]));
    if (active.length < run.threads.length) this.groups.unshift({ name: "not idle", title: "All but the idle threads", tracks: active });
    /** The name of the thread or group that `ofThread` is of. */
    this.threadName = "";
    this.hasBothKinds = new Set(model.data.labels.map((label) => label.own)).size === 2;
    const tables = this.hasBothKinds ? TABLES : [];
    this.showTable = makeSwitch("table-kinds", tables, (table) => change({ table: table === this.usualTable() ? "" : table }));
    this.everything = new Choice(model, { byOwn: this.usualTable() === "own" });
    /** The chosen thread's samples of the whole run. */
    this.ofThread = this.everything;
    this.choice = this.everything;
    this.tintOf = tintsFor(model.data.labels, [], []);
    const edges = run.changes.length > 0 ? [0, ...run.changes, model.steps] : [];
    this.phases = edges.slice(1).map((to, i) => ({ from: edges[i], to, name: "" }));
    showStops(run.stops);
    this.showKey();
    this.showLanes();
  }

  usualTable() {
    return this.run.byOwn && this.hasBothKinds ? "own" : "all";
  }

  showKey() {
    const own = { kind: "own", hue: 64 };
    if (this.hasBothKinds) byId("key").append(make("li", "", swatch(own), "your code"), make("li", "", swatch({ kind: "library", hue: 235 }), "libraries"));
    if (this.run.blocked) byId("key").append(make("li", "", swatch(own, "waits"), "blocked"));
    if (this.run.weights) return;
    byId("key").append(make("li", "", swatch(own, "fading"), "within its 95% interval"), make("li", "", swatch(own, "rough"), "under 10 samples"));
  }

  /** @returns {[string, string][]} */
  threads() {
    const { cellTrack, cellWeight, data } = this.model;
    const weights = data.tracks.map(() => 0);
    cellTrack.forEach((track, cell) => (weights[track >> 1] += cellWeight[cell]));
    const busiestFirst = [...weights.keys()].sort((a, b) => weights[b] - weights[a]);
    /** @type {(track: number) => [string, string]} */
    const option = (track) => [data.tracks[track], `${data.tracks[track]} · ${percent(weights[track] / this.everything.weight)}`];
    /** @type {[string, string][]} */
    const groups = this.groups.map(({ name, title }) => [name, title]);
    return [["", `All ${plural(weights.length, "thread")}`], ...groups, ...(weights.length > 1 ? busiestFirst.map(option) : [])];
  }

  /** @param {State} state */
  choose(state) {
    const { model, scale } = this;
    const track = model.data.tracks.indexOf(state.thread);
    const range = this.timeline ? scale.rangeOf(state) : { from: 0, to: model.steps };
    const table = this.hasBothKinds && TABLES.some(([name]) => name === state.table) ? state.table : this.usualTable();
    const byOwn = table === "own";
    if (byOwn !== this.everything.byOwn) this.everything = new Choice(model, { byOwn });
    const group = this.groups.find(({ name }) => name === state.thread);
    const threadName = group || track >= 0 ? state.thread : "";
    /** @param {Range} part */
    const choiceOf = (part) =>
      new Choice(model, { track, range: part, byOwn, trackRanges: group && model.data.tracks.map((_, each) => (group.tracks.includes(each) ? part : null)) });
    const isOtherLane = threadName !== this.threadName || byOwn !== this.ofThread.byOwn;
    if (isOtherLane) {
      this.threadName = threadName;
      this.ofThread = threadName === "" ? this.everything : choiceOf({ from: 0, to: model.steps });
      this.showLanes();
    }
    if (isOtherLane || range.from !== this.choice.range.from || range.to !== this.choice.range.to) {
      this.choice = scale.isWhole(range) ? this.ofThread : choiceOf(range);
    }
    this.threadLanes?.show(state, range, this.tintOf);
    this.showTable(table);
    this.showRange(range);
    return this.choice;
  }

  showLanes() {
    const { model, ofThread } = this;
    const { labels } = model.data;
    const [hottest, usual] = [ofThread, this.everything].map((choice) => hottestOf(choice));
    this.tintOf = tintsFor(labels, hottest, usual);
    const layers = hottest.map((label) => ({ name: labels[label].name, tint: this.tintOf(label), part: ofThread.parts[label] }));
    this.timeline?.showLanes([new Lane("", ofThread, layers, this.run.changes)]);
    // The names of the phases are those of the whole program, which a single thread need not run.
    this.phases.forEach((phase, i) => {
      const own = ofThread.track < 0 ? null : new Choice(model, { track: ofThread.track, range: phase, byOwn: this.hasBothKinds });
      phase.name = own ? (labels[own.ranking[0]]?.name ?? "") : this.run.phaseNames[i];
    });
  }

  /** @param {Range} range */
  showRange(range) {
    const { choice, run, scale } = this;
    /** @param {Range} part */
    const textOf = ({ from, to }) => `${duration(scale.timeOf(from))} to ${duration(scale.timeOf(to))}`;
    const size = run.weights ? amountOf(choice, run, 1) : plural(choice.count, "sample");
    byId("chosen").textContent = choice === this.everything ? "" : (scale.isWhole(range) ? "" : `${textOf(range)} · `) + size;
    this.timeline?.showRanges([range]);
    this.timeline?.showPhases(
      this.phases.map((phase, i) => ({
        texts: [`Phase ${i + 1}`, phase.name, textOf(phase)],
        width: (phase.to - phase.from) / scale.steps,
        chosen: phase.from === range.from && phase.to === range.to,
        fields: scale.fieldsOf(phase),
      })),
    );
  }

  firstPick() {
    const { model, run } = this;
    const { ranking, byOwn } = this.choice;
    if (byOwn) return ranking[0] ?? -1;
    /** @param {number} label */
    const hasSource = (label) => model.self[label].nodes.some((node) => run.files[model.siteFile[model.site[node]]].lines);
    return ranking.slice(0, 20).find(hasSource) ?? ranking[0] ?? -1;
  }

  /** @param {Part} part */
  sizeOf(part) {
    return this.choice.share(part);
  }

  /** @param {Part} part */
  figureOf(part) {
    return percent(this.choice.share(part));
  }

  /** @param {number} label */
  sharesOf(label) {
    const { choice, model, run } = this;
    /** @type {(title: string, part: Part) => Content[]} */
    const row = (title, part) => {
      const estimate = choice.estimate(part);
      const amount = run.amount === "samples" || estimate.rough ? "" : amountOf(choice, run, estimate.share);
      const share = make("strong", "", percent(estimate.share));
      return run.weights ? [title, share, amount] : [title, share, intervalOf(estimate), amount, plural(estimate.count, "sample")];
    };
    const isCharged = choice.byOwn && choice.shares[label] > 0;
    return [...(isCharged ? [row("share", model.charged[label])] : []), row("total", model.total[label]), row("self", model.self[label])];
  }

  /** @param {number} label */
  showSource(label) {
    showSource(this.choice, this.run, label);
    showAssembly(this.run, this.model.data.labels[label]);
  }

  /** @param {Set<number> | null} found */
  sheet(found) {
    return profileSheet(this.choice, this.run, this.tintOf, found);
  }

  /** @returns {FrameStyle} */
  frameStyle() {
    const { run } = this;
    return {
      tint: (frame) => this.tintOf(frame.label),
      estimate: (frame) => (run.weights ? null : frame.choice.estimate(frame.part)),
      blocked: ({ choice, part, share }) => (run.blocked ? choice.blockedShare(part) / share : 0),
      caption: (frame, estimate) => [percent(frame.share), ...(estimate ? [`(${lowToHigh(estimate).replaceAll(" ", "")}${estimate.drifts ? " ~" : ""})`] : [])],
      describe: ({ choice, part, label, share }, estimate) => {
        const facts = estimate ? [plural(estimate.count, "sample")] : [];
        if (estimate?.rough) facts.push("too few to trust");
        else if (run.amount !== "samples") facts.push(amountOf(choice, run, share));
        if (part.deep && label >= 0) facts.push(`self ${percent(choice.share({ ...part, deep: false }))}`);
        if (run.blocked) facts.push(`${percent(choice.blockedShare(part) / share)} of it blocked`);
        const interval = estimate ? ` · 95% interval ${lowToHigh(estimate)}` : "";
        return [make("strong", "", percent(share)), interval, make("div", "", facts.join(" · ")), estimate?.drifts ? make("div", "dim", `~ ${driftOf(estimate)}`) : ""];
      },
    };
  }
}
