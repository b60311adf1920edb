// A function's callers and callees, merged over all its paths, as `pmp report --focus` gives them.

/** @import { Model, Part } from "./model.js" */

/** @typedef {Map<number, Part>} Split Parts by label, with no sample in two of them. The label -1 stands for none. */

/**
 * @template Key
 * @param {Map<Key, Part>} split
 * @param {Key} key
 * @param {number} node
 * @param {boolean} deep
 */
function addToSplit(split, key, node, deep) {
  const part = split.get(key);
  if (part) part.nodes.push(node);
  else split.set(key, { nodes: [node], deep });
}

/**
 * In a recursion, the caller is that of the outermost call.
 * @param {Model} model
 * @param {number} label
 * @param {boolean} own Go up to the nearest function of the user's own code, where there is one.
 */
export function callersOf(model, label, own) {
  /** @type {Split} */
  const split = new Map();
  for (const node of model.total[label].nodes) addToSplit(split, model.label[(own && model.ownCallerOf(node)) || model.parent[node]], node, true);
  return split;
}

/**
 * In a recursion, the callee is that of the innermost call. So callees and the function's self time add up to its total.
 * @param {Model} model
 * @param {number} label
 */
export function calleesOf(model, label) {
  /** @type {Split} */
  const split = new Map();
  const calleeAt = new Int32Array(model.size);
  for (const top of model.total[label].nodes) {
    for (let node = top + 1; node < model.end[top]; node++) {
      if (model.label[node] === label) continue;
      const parent = model.parent[node];
      calleeAt[node] = model.label[parent] === label ? model.label[node] : calleeAt[parent];
      if (model.firstCell[node + 1] > model.firstCell[node]) addToSplit(split, calleeAt[node], node, false);
    }
  }
  return split;
}

/**
 * The library functions in which the time that is charged to an own function was spent, by name.
 * @param {Model} model
 * @param {number} label
 */
export function libraryCallsOf(model, label) {
  /** @type {Map<string, Part>} */
  const split = new Map();
  for (const node of model.charged[label].nodes) {
    const called = model.data.labels[model.libraryCall[node]];
    if (called) addToSplit(split, called.call ?? called.name, node, false);
  }
  return split;
}
