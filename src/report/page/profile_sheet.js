// The table of one profile.

import { libraryCallsOf } from "./calls.js";
import { make, makeName } from "./dom.js";
import { duration, lowToHigh, percent, withCommas } from "./format.js";
import { errorBar } from "./table.js";
/** @import { Choice, Estimate } from "./choice.js" */
/** @import { Tint } from "./colours.js" */
/** @import { Run } from "./data.js" */
/** @import { Column, Sheet } from "./table.js" */

const MOST_CALLS_SHOWN = 3;
/** As a part of the row's share. */
const LEAST_CALL_SHOWN = 0.05;

/**
 * A share as time, or in the unit of an imported file.
 * @param {Choice} choice
 * @param {Run} run
 * @param {number} share
 */
export function amountOf(choice, run, share) {
  const amount = (share * choice.weight) / run.unit;
  return run.amount === "time" ? duration(amount) : withCommas(amount);
}

/** @param {Estimate} estimate */
export function driftOf({ wide }) {
  return `It changes over the run, so another run could show ${lowToHigh(wide)}.`;
}

/** @param {Estimate} estimate */
export function intervalOf(estimate) {
  const mark = make("span", "drift", estimate.drifts ? "~" : "");
  const interval = make("span", "dim", lowToHigh(estimate), mark);
  if (estimate.drifts) interval.title = driftOf(estimate);
  return interval;
}

/**
 * The library functions in which an own function spent most of its time.
 * @param {Choice} choice
 * @param {number} label
 */
function largestLibraryCalls(choice, label) {
  const least = choice.shares[label] * LEAST_CALL_SHOWN;
  return [...libraryCallsOf(choice.model, label)]
    .map(([name, part]) => ({ name, share: choice.share(part) }))
    .filter(({ share }) => share > least)
    .sort((a, b) => b.share - a.share)
    .slice(0, MOST_CALLS_SHOWN)
    .map(({ name, share }) => {
      const call = make("span", "call", makeName(name), make("span", "", percent(share)));
      call.title = name;
      return call;
    });
}

/**
 * A row for each function, by the samples that count for it.
 * @param {Choice} choice
 * @param {Run} run
 * @param {(label: number) => Tint} tintOf
 * @param {Set<number> | null} found
 * @returns {Sheet}
 */
export function profileSheet(choice, run, tintOf, found) {
  const { model } = choice;
  // Library code has no share of its own among own code, so a search that finds some gets the flat table.
  const byOwn = choice.byOwn && [...(found ?? [])].every((label) => model.data.labels[label].own);
  const parts = byOwn ? model.charged : model.self;
  const shares = byOwn === choice.byOwn ? choice.shares : parts.map((part) => choice.share(part));
  const totals = model.total.map((part) => choice.share(part));
  /** @param {number} label Library code has a row among own code only for its stacks that have none. */
  const hasRow = (label) => !byOwn || model.data.labels[label].own || shares[label] > 0;
  const labels = [...totals.keys()]
    .filter((label) => totals[label] > 0 && (found?.has(label) ?? hasRow(label)))
    .sort((a, b) => shares[b] - shares[a] || totals[b] - totals[a]);
  const top = shares[labels[0]] > 0 ? choice.estimate(parts[labels[0]]) : null;
  const largest = top ? Math.min(run.weights ? top.share : top.high * 1.05, top.share * 2, 1) : 1;
  /** @param {number} share */
  const scaled = (share) => Math.min(share / largest, 1);
  /** @param {number} label */
  const blockedPart = (label) => choice.blockedShare(model.total[label]) / totals[label] || 0;

  /** @type {(Column & {cell: (label: number, share: Estimate, total: Estimate) => string | Node, when?: boolean})[]} */
  const all = [
    {
      title: byOwn ? "share" : "self",
      hint: byOwn ? "In the function's instructions, and in the library code that it calls" : "In the function's instructions",
      sort: { id: "share", key: (label) => shares[label] },
      cell: (label, { share }) => (hasRow(label) ? percent(share) : "–"),
    },
    {
      title: "",
      needs: "medium",
      cell: (label, { share, low, high, count }) => errorBar(tintOf(label), [0, scaled(share)], run.weights || count === 0 ? null : [scaled(low), scaled(high)]),
    },
    { title: "95% interval", hint: "For this run", when: !run.weights, cell: (label, share) => (hasRow(label) ? intervalOf(share) : "") },
    { title: "total", needs: byOwn ? "medium" : undefined, hint: "With all that the function calls", sort: { id: "total", key: (label) => totals[label] }, cell: (_, __, { share }) => percent(share) },
    { title: "interval", needs: "wide", when: !run.weights && !byOwn, cell: (_, __, total) => intervalOf(total) },
    {
      title: run.amount,
      needs: "medium",
      cell: (_, { count, rough, share }) => (count === 0 ? "–" : rough && run.amount === "time" ? "?" : amountOf(choice, run, share)),
    },
    {
      title: "blocked",
      needs: "medium",
      when: run.blocked,
      sort: { id: "blocked", key: blockedPart },
      hint: "The part of its total in which the thread was blocked",
      cell: (label) => percent(blockedPart(label), 0),
    },
  ];
  const columns = all.filter((column) => column.when ?? true);
  return {
    title: byOwn ? "Your code" : `By ${model.data.by}`,
    note: byOwn ? "with the library code that it calls" : "",
    columns,
    nameTitle: model.data.by,
    notesTitle: byOwn ? "of which" : "",
    sortedBy: "share",
    labels,
    row: (label) => {
      const [share, total] = [parts[label], model.total[label]].map((part) => choice.estimate(part));
      const cells = columns.map((column) => column.cell(label, share, total));
      return { cells, tint: tintOf(label), rough: total.rough, notes: byOwn ? largestLibraryCalls(choice, label) : [] };
    },
  };
}
