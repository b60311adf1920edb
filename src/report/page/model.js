/** @import { Data } from "./data.js" */

/** @typedef {{nodes: number[], deep: boolean}} Part The samples that end at these nodes, and if deep, below them. */

/** @type {Part} */
export const EVERYTHING = { nodes: [0], deep: true };

/**
 * The call tree. Its nodes are in depth-first order, so a node and all below it are one stretch of numbers. A cell has
 * the samples of one node, track and step of time; cells are in the order of their nodes.
 */
export class Model {
  /**
   * @param {Data} data
   * @param {Float64Array[]} columns
   */
  constructor(data, columns) {
    const [siteLabel, siteFile, siteLine, rises, sites, cellCounts, ownDepths, tracks, times, counts, weights, spreads, others, waiting] = columns;
    this.data = data;
    this.steps = (data.run ?? data.diff)?.steps ?? 1;
    this.siteFile = siteFile;
    this.siteLine = siteLine;
    /** Twice the track, plus 1 if the thread was blocked. */
    this.cellTrack = new Int32Array(tracks);
    this.cellTime = new Int32Array(times);
    this.cellCount = counts;
    this.cellWeight = weights;
    /** The root of the sum of squares by which its samples' weights differ from their mean. */
    this.cellSpread = spreads;
    /** The weight that other threads have in the ticks of its samples, on average. */
    this.cellOthers = others;
    /** The part of its weight in which the thread waited for a CPU. */
    this.cellWaiting = waiting;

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
    /** @type {Part[]} A function's self time, with that of the library code for which it is the nearest own function. */
    this.charged = data.labels.map(() => ({ nodes: [], deep: false }));
    /** For a node of `charged` that is library code, the label of the library function that own code called, or -1. */
    this.libraryCall = new Int32Array(this.size).fill(-1);
    /** @type {Int32Array | null} */
    this.ownCallers = null;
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
      if (cellCounts[node - 1] > 0) this.charge(node, ownDepths[node - 1]);
    }
  }

  /**
   * @param {number} node One at which samples end.
   * @param {number} ownDepth How many callers further up the function is that they count for.
   */
  charge(node, ownDepth) {
    this.self[this.label[node]].nodes.push(node);
    let owner = node;
    for (let i = 0; i < ownDepth; i++, owner = this.parent[owner]) this.libraryCall[node] = this.label[owner];
    this.charged[this.label[owner]].nodes.push(node);
  }

  /**
   * The sum of the squared weights of a cell's samples.
   * @param {number} cell
   */
  squaresOf(cell) {
    return this.cellWeight[cell] ** 2 / this.cellCount[cell] + this.cellSpread[cell] ** 2;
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

  /**
   * The nearest of a node's callers that is the user's own code, or 0.
   * @param {number} node
   */
  ownCallerOf(node) {
    if (!this.ownCallers) {
      this.ownCallers = new Int32Array(this.size);
      for (let each = 1; each < this.size; each++) {
        const parent = this.parent[each];
        const isOwn = parent > 0 && this.data.labels[this.label[parent]].own;
        this.ownCallers[each] = isOwn ? parent : this.ownCallers[parent];
      }
    }
    return this.ownCallers[node];
  }

  /** @param {(label: number) => boolean} isWanted */
  nodesWith(isWanted) {
    const nodes = [];
    for (let node = 1; node < this.size; node++) if (isWanted(this.label[node])) nodes.push(node);
    return nodes;
  }
}
