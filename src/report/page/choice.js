import { FEWEST_FOR_SHARE, allowFor, drifts, effectiveSamples, runEffectiveSamples, wilson } from "./stats.js";
/** @import { Model, Part } from "./model.js" */
/** @import { Range } from "./time_scale.js" */

/**
 * @typedef {object} Estimate
 * @property {number} count
 * @property {number} share
 * @property {number} low The interval for this run.
 * @property {number} high
 * @property {{low: number, high: number}} wide The interval for another run, which allows for drift.
 * @property {number} effective The number of independent samples behind `wide`.
 * @property {boolean} drifts
 * @property {boolean} rough It has too few samples.
 */

const MOST_BINS = 256;
const LARGEST_JUDGED = 8;

/**
 * Some of the samples, and their shares and intervals. It estimates as src/report/model/summary.cpp does, so that it
 * agrees with `pmp report --thread --from --to`.
 */
export class Choice {
  /**
   * @param {Model} model
   * @param {object} which
   * @param {number} [which.track] Only this track.
   * @param {Range} [which.range]
   * @param {(Range | null)[]} [which.trackRanges] In place of those two: for each track its range, if it is chosen.
   * @param {boolean} [which.byOwn] Charge library time to the nearest function of the user's own code.
   */
  constructor(model, { track = -1, range = { from: 0, to: model.steps }, trackRanges, byOwn = false }) {
    this.model = model;
    this.track = track;
    this.range = range;
    this.byOwn = byOwn;
    /** For each label, the samples that count for it. */
    this.parts = byOwn ? model.charged : model.self;
    const length = range.to - range.from;
    const ticks = Math.round(((model.data.run?.ticks ?? 1) * length) / model.steps);
    /** The weight in each bin of time. */
    this.whole = new Float64Array(Math.min(Math.max(ticks, 1), MOST_BINS, length));
    /** Each cell's bin, or -1 if it is not chosen. */
    this.cellBin = new Int16Array(model.cellTime.length).fill(-1);
    this.weightBefore = new Float64Array(model.size + 1);
    this.countBefore = new Float64Array(model.size + 1);
    this.weight = 0;
    this.count = 0;
    this.products = 0;
    this.sampledTicks = 0;
    const squares = this.addUp(trackRanges ? (each) => trackRanges[each] : (each) => (track < 0 || each === track ? range : null));
    this.shares = this.parts.map((part) => this.share(part));
    /** The labels that have samples in `parts`, by falling share. */
    this.ranking = [...this.shares.keys()].filter((label) => this.shares[label] > 0).sort((a, b) => this.shares[b] - this.shares[a]);
    this.independent = this.count === 0 || model.data.run?.weights ? 0 : Math.min(this.weight ** 2 / squares, this.count);
    this.effective = this.judge();
  }

  /**
   * Returns the sum of the samples' squared weights.
   * @param {(track: number) => Range | null} rangeOf
   */
  addUp(rangeOf) {
    const { model, whole, cellBin } = this;
    const { firstCell, cellTrack, cellTime, cellCount, cellWeight } = model;
    let squares = 0;
    for (let node = 0; node < model.size; node++) {
      for (let cell = firstCell[node]; cell < firstCell[node + 1]; cell++) {
        const range = rangeOf(cellTrack[cell] >> 1);
        if (!range || cellTime[cell] < range.from || cellTime[cell] >= range.to) continue;
        cellBin[cell] = Math.floor(((cellTime[cell] + 0.5 - range.from) * whole.length) / (range.to - range.from));
        whole[cellBin[cell]] += cellWeight[cell];
        this.weight += cellWeight[cell];
        this.count += cellCount[cell];
        const product = this.productOf(cell);
        this.products += product;
        this.sampledTicks += cellWeight[cell] ** 2 / product;
        squares += model.squaresOf(cell);
      }
      this.weightBefore[node + 1] = this.weight;
      this.countBefore[node + 1] = this.count;
    }
    return squares;
  }

  /**
   * Over a cell's samples: each one's weight, times that of all chosen samples of its tick.
   * @param {number} cell
   */
  productOf(cell) {
    const { model } = this;
    return model.squaresOf(cell) + (this.track < 0 ? model.cellWeight[cell] * model.cellOthers[cell] : 0);
  }

  /** What the samples are worth as a whole, by the largest functions. */
  judge() {
    if (!this.model.data.run?.ordered) return this.independent;
    if (this.ranking.length <= 1) return Math.min(this.independent, Math.round(this.sampledTicks));
    const { shares, whole, independent } = this;
    let spread = 0;
    let variance = 0;
    // Of equal shares, the later is taken, as in the report.
    for (const label of this.ranking.toSorted((a, b) => shares[b] - shares[a] || b - a).slice(0, LARGEST_JUDGED)) {
      const own = shares[label] * (1 - shares[label]);
      spread += own;
      variance += own / effectiveSamples(this.seriesOf(this.parts[label]).weights, whole, independent, this.model.data.run.quantiles);
    }
    return Math.min(spread / variance, independent);
  }

  /**
   * @param {Part} part
   * @param {Float64Array} before
   */
  sum({ nodes, deep }, before) {
    let sum = 0;
    for (const node of nodes) sum += before[deep ? this.model.end[node] : node + 1] - before[node];
    return sum;
  }

  /** @param {Part} part */
  share(part) {
    return this.weight > 0 ? this.sum(part, this.weightBefore) / this.weight : 0;
  }

  /** @param {Part} part */
  countOf(part) {
    return this.sum(part, this.countBefore);
  }

  /**
   * @param {Part} part
   * @param {(cell: number) => void} visit
   */
  forEachCell({ nodes, deep }, visit) {
    const { firstCell, end } = this.model;
    for (const node of nodes) {
      const stop = firstCell[deep ? end[node] : node + 1];
      for (let cell = firstCell[node]; cell < stop; cell++) if (this.cellBin[cell] >= 0) visit(cell);
    }
  }

  /**
   * The share of all time in which a part's thread was not runnable.
   * @param {Part} part
   */
  blockedShare(part) {
    let blocked = 0;
    this.forEachCell(part, (cell) => (blocked += (this.model.cellTrack[cell] & 1) * this.model.cellWeight[cell]));
    return blocked / this.weight;
  }

  /**
   * A part's weight in each bin, and the sum of its productOf().
   * @param {Part} part
   */
  seriesOf(part) {
    const weights = new Float64Array(this.whole.length);
    let products = 0;
    this.forEachCell(part, (cell) => {
      weights[this.cellBin[cell]] += this.model.cellWeight[cell];
      products += this.productOf(cell);
    });
    return { weights, products };
  }

  /**
   * @param {Part} part
   * @returns {Estimate}
   */
  estimate(part) {
    const { whole, independent } = this;
    const { run } = this.model.data;
    const count = this.countOf(part);
    const share = Math.min(this.share(part), 1);
    const rarer = Math.min(count, this.count - count);
    let effective = rarer < FEWEST_FOR_SHARE ? this.effective : independent;
    let runEffective = effective;
    if (run?.ordered) {
      const series = this.seriesOf(part);
      if (rarer > 1) effective = effectiveSamples(series.weights, whole, effective, run.quantiles);
      const products = { part: count === this.count ? this.products : series.products, whole: this.products };
      runEffective = Math.max(runEffectiveSamples(series.weights, whole, products, independent, rarer >= FEWEST_FOR_SHARE), effective);
    }
    const [missing, misplaced] = run?.doubts[this.track + 1] ?? [0, 0];
    const wide = allowFor(wilson(share, effective), { missing, misplaced });
    const narrow = allowFor(wilson(share, runEffective), { missing, misplaced });
    const rough = independent > 0 && count < FEWEST_FOR_SHARE;
    return { count, share, ...narrow, wide, effective, drifts: drifts(count, share, wide, effective, runEffective), rough };
  }
}
