// What page.cpp has put into the page, and the shares of any part of it.

import { FEWEST_FOR_SHARE, effectiveSamples, wilson } from "./stats.js";

/**
 * @typedef {object} Run
 * @property {"time" | "samples" | "weight"} amount What weights measure.
 * @property {number} unit The weight of a second, or of 1 in an imported file.
 * @property {boolean} ordered
 * @property {boolean} weights The counts are no samples, so there are no intervals.
 * @property {boolean} blocked It has samples of blocked threads too.
 * @property {number} from In seconds.
 * @property {number} duration
 * @property {number[]} ticks Those with samples, in each bin of time.
 * @property {number[]} changes The bins at which a new phase begins.
 * @property {number[]} quantiles
 * @property {boolean} noSource
 * @property {{path: string, newer: boolean, lines: [number, string][] | null}[]} files
 * @property {{figures: string[][], bars: [string, string, number][]} | null} stops
 *
 * @typedef {{label: number, before: number, after: number, low: number, high: number, verdict: string}} Change
 * @typedef {{sides: string[][], byTotal: boolean, intervals: boolean, seconds: (number | null)[], rows: Change[]}} Diff
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string[]} headline
 * @property {string[][]} warnings
 * @property {string[][]} topics
 * @property {string[]} programs The modules that are no libraries.
 * @property {[name: string, module: string, place: string][]} labels
 * @property {string[]} tracks Threads, or the two sides of a diff.
 * @property {string} by What a label is.
 * @property {boolean} inverted
 * @property {Run} [run]
 * @property {Diff} [diff]
 * @property {string} packed
 *
 * @typedef {{nodes: number[], deep: boolean}} Part The samples that end at these nodes, and if deep, below them.
 * @typedef {{count: number, share: number, low: number, high: number, rough: boolean}} Estimate
 */

// As in src/report/summary.cpp.
const MOST_BINS = 256;
const LARGEST_JUDGED = 8;

/** @param {string} packed Columns of LEB128 numbers, each after its length, in gzip and base64. */
export async function unpack(packed) {
  const text = atob(packed);
  const zipped = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) zipped[i] = text.charCodeAt(i);
  const stream = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const columns = [];
  /** @type {Float64Array | null} */
  let column = null;
  for (let at = 0, filled = 0; at < bytes.length; ) {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    if (column && filled < column.length) {
      column[filled++] = value;
    } else {
      column = new Float64Array(value);
      columns.push(column);
      filled = 0;
    }
  }
  return columns;
}

/**
 * The call tree. Its nodes are in depth-first order, so a node and all below it are one stretch of numbers. A cell has
 * the samples of one node, track and bin of time; cells are in the order of their nodes.
 */
export class Model {
  /**
   * @param {Data} data
   * @param {Float64Array[]} columns
   */
  constructor(data, columns) {
    const [siteLabel, siteFile, siteLine, rises, sites, cellCounts, tracks, bins, counts, weights, spreads] = columns;
    this.data = data;
    this.bins = data.run?.ticks.length ?? 1;
    this.siteFile = siteFile;
    this.siteLine = siteLine;
    /** Twice the track, plus 1 if the thread was blocked. */
    this.cellTrack = new Int32Array(tracks);
    this.cellBin = new Int32Array(bins);
    this.cellCount = counts;
    this.cellWeight = weights;
    /** The root of the sum of squares by which its samples' weights differ from their mean. */
    this.cellSpread = spreads;

    this.size = sites.length + 1;
    this.parent = new Int32Array(this.size);
    this.end = new Int32Array(this.size).fill(this.size);
    this.site = new Int32Array(this.size);
    this.label = new Int32Array(this.size).fill(-1);
    this.firstCell = new Int32Array(this.size + 1);
    /** @type {Part[]} */
    this.self = data.labels.map(() => ({ nodes: [], deep: false }));
    /** @type {Part[]} */
    this.total = data.labels.map(() => ({ nodes: [], deep: true }));
    const open = new Int32Array(data.labels.length);
    for (let node = 1; node < this.size; node++) {
      let parent = node - 1;
      for (let rise = rises[node - 1]; rise > 0; rise--, parent = this.parent[parent]) {
        this.end[parent] = node;
        open[this.label[parent]]--;
      }
      this.parent[node] = parent;
      this.site[node] = sites[node - 1];
      this.label[node] = siteLabel[this.site[node]];
      this.firstCell[node + 1] = this.firstCell[node] + cellCounts[node - 1];
      const label = this.label[node];
      if (open[label]++ === 0) this.total[label].nodes.push(node);
      if (cellCounts[node - 1] > 0) this.self[label].nodes.push(node);
    }
  }

  /**
   * The samples that have any of these nodes on their stack, each once.
   * @param {Iterable<number>} nodes In rising order.
   * @returns {Part}
   */
  under(nodes) {
    const outermost = [];
    let covered = 0;
    for (const node of nodes) {
      if (node < covered) continue;
      outermost.push(node);
      covered = this.end[node];
    }
    return { nodes: outermost, deep: true };
  }

  /** @param {(label: number) => boolean} isWanted */
  nodesWith(isWanted) {
    const nodes = [];
    for (let node = 1; node < this.size; node++) if (isWanted(this.label[node])) nodes.push(node);
    return nodes;
  }
}

/** The samples of one track or all (-1), in a range of bins. It estimates as src/report/summary.cpp does. */
export class Choice {
  /**
   * @param {Model} model
   * @param {number} track
   */
  constructor(model, track, from = 0, to = model.bins) {
    const { firstCell, cellTrack, cellBin, cellCount, cellWeight, cellSpread } = model;
    this.model = model;
    this.track = track;
    this.from = from;
    this.to = to;
    const joined = Math.ceil((to - from) / MOST_BINS);
    this.whole = new Float64Array(Math.ceil((to - from) / joined));
    /** Each cell's place in `whole`, or -1 if it is not chosen. */
    this.cellPlace = new Int16Array(cellBin.length).fill(-1);
    this.weightBefore = new Float64Array(model.size + 1);
    this.countBefore = new Float64Array(model.size + 1);
    let weight = 0;
    let count = 0;
    let squares = 0;
    for (let node = 0; node < model.size; node++) {
      for (let cell = firstCell[node]; cell < firstCell[node + 1]; cell++) {
        if ((track >= 0 && cellTrack[cell] >> 1 !== track) || cellBin[cell] < from || cellBin[cell] >= to) continue;
        this.cellPlace[cell] = Math.floor((cellBin[cell] - from) / joined);
        this.whole[this.cellPlace[cell]] += cellWeight[cell];
        weight += cellWeight[cell];
        count += cellCount[cell];
        squares += cellWeight[cell] ** 2 / cellCount[cell] + cellSpread[cell] ** 2;
      }
      this.weightBefore[node + 1] = weight;
      this.countBefore[node + 1] = count;
    }
    this.weight = weight;
    this.count = count;
    this.selfShares = model.self.map((part) => this.share(part));
    /** The labels that have time of their own, by falling share. */
    this.ranking = [...this.selfShares.keys()]
      .filter((label) => this.selfShares[label] > 0)
      .sort((a, b) => this.selfShares[b] - this.selfShares[a]);
    this.independent = count === 0 || model.data.run?.weights ? 0 : Math.min((weight * weight) / squares, count);
    this.effective = this.judge();
  }

  /** What the samples are worth as a whole, by the largest functions. */
  judge() {
    const run = this.model.data.run;
    if (!run?.ordered) return this.independent;
    if (this.ranking.length <= 1) {
      return Math.min(this.independent, run.ticks.slice(this.from, this.to).reduce((sum, ticks) => sum + ticks, 0));
    }
    let spread = 0;
    let variance = 0;
    // Of equal shares, the later is taken, as in the report.
    const largest = this.ranking.toSorted((a, b) => this.selfShares[b] - this.selfShares[a] || b - a).slice(0, LARGEST_JUDGED);
    for (const label of largest) {
      const own = this.selfShares[label] * (1 - this.selfShares[label]);
      spread += own;
      variance += own / this.worth(this.model.self[label], this.independent);
    }
    return Math.min(spread / variance, this.independent);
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
      for (let cell = firstCell[node]; cell < stop; cell++) if (this.cellPlace[cell] >= 0) visit(cell);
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
   * @param {Part} part
   * @param {number} limit
   */
  worth(part, limit) {
    const run = this.model.data.run;
    if (!run?.ordered) return limit;
    const series = new Float64Array(this.whole.length);
    this.forEachCell(part, (cell) => (series[this.cellPlace[cell]] += this.model.cellWeight[cell]));
    return effectiveSamples(series, this.whole, limit, run.quantiles);
  }

  /**
   * @param {Part} part
   * @returns {Estimate}
   */
  estimate(part) {
    const count = this.countOf(part);
    const share = Math.min(this.share(part), 1);
    const rarer = Math.min(count, this.count - count);
    const limit = rarer < FEWEST_FOR_SHARE ? this.effective : this.independent;
    const interval = wilson(share, rarer <= 1 ? limit : this.worth(part, limit));
    return { count, share, ...interval, rough: this.independent > 0 && count < FEWEST_FOR_SHARE };
  }
}
