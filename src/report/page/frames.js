import { EVERYTHING } from "./model.js";
/** @import { LabelKeys } from "./address.js" */
/** @import { Choice } from "./choice.js" */
/** @import { Part } from "./model.js" */

/** The root, and a group of frames too narrow to draw, have no label. */
export const NO_LABEL = -1;

/** A frame of the flame graph. Its children are worked out only when they are wanted, as most are never drawn. */
export class Frame {
  /**
   * @param {Choice} choice
   * @param {Frame | null} parent
   * @param {number} label
   * @param {Part} part Deep from callers to callees; in an inverted graph, the nodes at which the samples end.
   * @param {number[]} reached In an inverted graph, the caller up to which each of those has been followed.
   */
  constructor(choice, parent, label, part, reached) {
    this.choice = choice;
    this.parent = parent;
    this.label = label;
    this.part = part;
    this.reached = reached;
    this.share = choice.share(part);
    /** @type {Frame[] | null} */
    this.known = null;
    /** Of a group: how many of its parent's children come before it. */
    this.skipped = 0;
  }

  /**
   * @param {Choice} choice
   * @param {boolean} inverted
   */
  static root(choice, inverted) {
    const root = new Frame(choice, null, NO_LABEL, EVERYTHING, []);
    if (inverted) {
      const leaves = choice.model.self.map((part, label) => new Frame(choice, root, label, part, part.nodes));
      root.known = leaves.filter((leaf) => leaf.share > 0).sort((a, b) => b.share - a.share);
    }
    return root;
  }

  /** By falling share. */
  children() {
    if (this.known) return this.known;
    const { parent, end, label } = this.choice.model;
    const { nodes, deep } = this.part;
    /** @type {Map<number, {nodes: number[], reached: number[]}>} */
    const groups = new Map();
    /** @type {(node: number, reached: number) => void} */
    const add = (node, reached) => {
      const group = groups.get(label[reached]) ?? { nodes: [], reached: [] };
      groups.set(label[reached], group);
      group.nodes.push(node);
      group.reached.push(reached);
    };
    nodes.forEach((node, i) => {
      if (deep) for (let child = node + 1; child < end[node]; child = end[child]) add(child, child);
      else if (parent[this.reached[i]] !== 0) add(node, parent[this.reached[i]]);
    });
    this.known = [...groups]
      .map(([id, group]) => new Frame(this.choice, this, id, { nodes: group.nodes, deep }, group.reached))
      .filter((child) => child.share > 0)
      .sort((a, b) => b.share - a.share || a.label - b.label);
    return this.known;
  }

  /**
   * One frame that stands for the children from `first` on, and has them as its own.
   * @param {number} first
   */
  group(first) {
    const members = this.children().slice(first);
    const part = { nodes: members.flatMap((member) => member.part.nodes), deep: members[0].part.deep };
    const group = new Frame(this.choice, this, NO_LABEL, part, []);
    group.known = members;
    group.skipped = first;
    return group;
  }

  /** The samples in which it is the innermost frame. Only from callers to callees does that differ from its part. */
  own() {
    return { nodes: this.part.nodes, deep: false };
  }

  /** From the root to this one. */
  chain() {
    const chain = [];
    for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent) chain.push(frame);
    return chain.reverse();
  }

  /**
   * The way from the root to this frame, for the address. A group is "+" and the number of frames before it.
   * @param {LabelKeys} keys
   */
  path(keys) {
    const steps = this.chain().slice(1);
    return steps.map((frame) => (frame.label === NO_LABEL ? `+${frame.skipped}` : keys.of(frame.label))).join(";");
  }

  /**
   * As far down from here as a path can be followed. It may be from a graph of other samples.
   * @param {string} path
   * @param {LabelKeys} keys
   */
  follow(path, keys) {
    let frame = /** @type {Frame} */ (this);
    for (const step of path ? path.split(";") : []) {
      if (/^\+\d+$/.test(step)) {
        if (Number(step) < frame.children().length) frame = frame.group(Number(step));
        continue;
      }
      const label = keys.find(step);
      const next = frame.children().find((child) => child.label === label);
      if (!next) break;
      frame = next;
    }
    return frame;
  }
}
