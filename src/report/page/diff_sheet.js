// The table of a diff.

import { paint } from "./colours.js";
import { isReal, mainChangeOf } from "./comparison.js";
import { make, makeName } from "./dom.js";
import { duration, percent } from "./format.js";
import { errorBar } from "./table.js";
/** @import { Tint } from "./colours.js" */
/** @import { Comparison } from "./comparison.js" */
/** @import { Change, DiffRow } from "./data.js" */
/** @import { Content } from "./dom.js" */
/** @import { Column, Sheet } from "./table.js" */

const VERDICTS = ["", "same", "undecided", "less", "more"];

/** @param {Change} change */
export function verdictOf(change) {
  return paint(make("span", "verdict", change.verdict || "–"), { kind: isReal(change) ? change.verdict : "plain" });
}

/**
 * @param {Comparison} comparison
 * @param {Change} change
 */
export function changeInterval(comparison, { low, high, verdict }) {
  return verdict === "" ? "" : `${comparison.textOf(low)} to ${comparison.textOf(high)}`;
}

/**
 * A row for each function, with its total before and after.
 * @param {Comparison} comparison
 * @param {boolean} intervals
 * @param {(label: number) => Tint} tintOf
 * @param {Set<number> | null} found
 * @returns {Sheet}
 */
export function diffSheet(comparison, intervals, tintOf, found) {
  const { model, judged } = comparison;
  const labels = comparison.labels(found);
  const hasVerdicts = labels.some((label) => comparison.rows.has(label));
  /** @param {Change} change */
  const hasInterval = (change) => intervals && change.verdict !== "";
  /** @param {Change} change */
  const reachOf = (change) => (hasInterval(change) ? Math.max(-change.low, change.high) : Math.abs(change.change));
  const largest = labels.reduce((most, label) => Math.max(most, reachOf(comparison.rowOf(label).total)), 0.001);
  /** @param {number} value */
  const scaled = (value) => 0.5 + Math.min(Math.max(value / largest, -1), 1) / 2;
  /** @type {(id: string, key: (row: DiffRow) => number) => Column["sort"]} */
  const by = (id, key) => ({ id, key: (label) => key(comparison.rowOf(label)) });
  /** @param {DiffRow} row */
  const drawBar = ({ label, total }) => {
    const bar = errorBar(tintOf(label), [0.5, scaled(total.change)], hasInterval(total) ? [scaled(total.low), scaled(total.high)] : null);
    bar.prepend(make("div", "zero"));
    return bar;
  };
  const seconds = judged?.seconds;

  /** @type {(Column & {cell: (row: DiffRow) => Content, when?: boolean})[]} */
  const all = [
    { title: "before", sort: by("before", (row) => row.total.before), cell: (row) => percent(row.total.before) },
    { title: "after", sort: by("after", (row) => row.total.after), cell: (row) => percent(row.total.after) },
    {
      title: "change",
      needs: "medium",
      hint: `In ${judged?.byTime ? "seconds" : "points"}`,
      sort: by("change", (row) => row.total.change),
      cell: (row) => comparison.textOf(row.total.change) + (judged?.byTime ? " s" : ""),
    },
    { title: "", needs: "medium", cell: drawBar },
    { title: "95% interval", needs: "medium", when: intervals && hasVerdicts, cell: (row) => make("span", "dim", changeInterval(comparison, row.total)) },
    {
      title: "time",
      needs: "wide",
      when: Boolean(seconds),
      cell: ({ total }) => [total.before, total.after].map((share, side) => duration(share * (seconds?.[side] ?? 0))).join(" → "),
    },
    { title: "verdict", when: hasVerdicts, sort: by("verdict", (row) => VERDICTS.indexOf(row.total.verdict)), cell: (row) => verdictOf(row.total) },
  ];
  const columns = all.filter((column) => column.when ?? true);
  const basis = judged?.byTime ? "verdicts are on time, and not on shares" : "when one share grows, the others shrink";
  return {
    title: judged?.phase ? "Changes in the phase" : "Changes",
    note: `totals, with all that a function calls · ${hasVerdicts ? basis : "no verdicts here"}`,
    columns,
    nameTitle: model.data.by,
    notesTitle: "",
    sortedBy: "",
    labels,
    row: (label) => {
      const row = comparison.rowOf(label);
      let remark = mainChangeOf(row) === row.self ? make("span", "dim", `self: ${row.self.verdict}`) : undefined;
      if (row.cause !== undefined) remark = make("span", "dim call", "see\u00a0", makeName(model.data.labels[row.cause].name));
      return { cells: columns.map((column) => column.cell(row)), tint: tintOf(label), remark };
    },
  };
}
