// The search of the page and of the SVG.

import { make } from "./dom.js";
import { plural, withCommas } from "./format.js";
/** @import { Label } from "./data.js" */
/** @import { Content } from "./dom.js" */
/** @import { Model, Part } from "./model.js" */

const MOST_MATCHES_NAMED = 4;

/**
 * A field is searched only if those before it have no match. So "malloc" does not find `free` for being in malloc.c,
 * nor "string" every template that has a string among its arguments.
 * @type {[remark: string, textOf: (label: Label) => string][]}
 */
const SEARCHED_FIELDS = [
  ["", (label) => label.name],
  [", by place", (label) => label.place],
  [", by module", (label) => label.module],
  [", by full name", (label) => label.full ?? ""],
];

/**
 * Text matches in any case, and /this/ is a regular expression. Throws if that is malformed.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
function matcherFor(query) {
  const [, source, flags] = /^\/(.+)\/(i?)$/.exec(query) ?? [];
  if (source === undefined) return (text) => text.toLowerCase().includes(query.toLowerCase());
  const pattern = new RegExp(source, flags);
  return (text) => text !== "" && pattern.test(text);
}

export class Search {
  /**
   * @param {Model} model
   * @param {string} query
   */
  constructor(model, query) {
    this.model = model;
    this.query = query.trim();
    /** @type {Set<number>} */
    this.found = new Set();
    this.remark = "";
    /** What is wrong with the pattern. */
    this.problem = "";
    if (this.query === "") return;
    try {
      const matches = matcherFor(this.query);
      for (const [remark, textOf] of SEARCHED_FIELDS) {
        if (this.found.size > 0) break;
        model.data.labels.forEach((label, id) => matches(textOf(label)) && this.found.add(id));
        this.remark = remark;
      }
    } catch (error) {
      // Some browsers repeat the pattern before the reason.
      this.problem = /** @type {Error} */ (error).message.replace(/^.*: /, "").toLowerCase();
    }
  }

  /** Whether the table should keep only the matches. */
  filters() {
    return this.query !== "" && this.problem === "";
  }

  /**
   * The share of the samples that have any match on their stack, and then the largest matches.
   * @param {{sizeOf: (part: Part) => number, figureOf: (part: Part) => string}} measure
   * @returns {Content[]}
   */
  describe(measure) {
    const { model, query, found } = this;
    if (query === "") return [];
    if (this.problem) return [make("span", "problem", `Bad pattern: ${this.problem}.`)];
    if (found.size === 0) {
      const hint = /[|*^$\\]|^\//.test(query) && !/^\/.+\/i?$/.test(query) ? " A regular expression goes between slashes: /a|b/." : "";
      return [`Nothing matches.${hint}`];
    }
    const sampled = [...found]
      .map((label) => ({ label, size: measure.sizeOf(model.total[label]) }))
      .filter(({ size }) => size > 0)
      .sort((a, b) => b.size - a.size || a.label - b.label);
    if (sampled.length === 0) return ["What matches has no samples in this thread or range."];
    const named = sampled.slice(0, MOST_MATCHES_NAMED).flatMap(({ label }, i) => [
      i === 0 ? "" : ", ",
      make("code", "", model.data.labels[label].name),
      sampled.length === 1 ? "" : ` ${measure.figureOf(model.total[label])}`,
    ]);
    const rest = sampled.length > MOST_MATCHES_NAMED ? ` and ${withCommas(sampled.length - MOST_MATCHES_NAMED)} more` : "";
    const together = model.under(model.nodesWith((label) => found.has(label)));
    const count = plural(sampled.length, model.data.by);
    return [make("strong", "", measure.figureOf(together)), ` in or under ${count}${this.remark}: `, ...named, rest];
  }
}
