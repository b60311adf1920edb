import { paint, swatch } from "./colours.js";
import { byId, make, makeButton, stretch } from "./dom.js";
import { withCommas } from "./format.js";
/** @import { Tint } from "./colours.js" */
/** @import { Content } from "./dom.js" */
/** @import { Data } from "./model.js" */

/**
 * A row is a label. Only the rows that are shown get cells, which is where intervals are worked out.
 * @typedef {{title: string, key?: (label: number) => number}} Column With a key, the table can be sorted by it.
 * @typedef {{cells: Content[], rough?: boolean, tint: Tint}} Row
 */

const ROWS_AT_ONCE = 50;

/**
 * A bar with its error bar. All four are fractions of the cell's width.
 * @param {Tint} tint
 * @param {[number, number]} ends
 * @param {[number, number] | null} interval
 */
export function errorBar(tint, ends, interval) {
  const bar = make("div", "bar", paint(stretch(make("div"), Math.min(...ends), Math.max(...ends)), tint));
  if (interval) bar.append(stretch(make("div", "whisker"), ...interval));
  return bar;
}

export class Table {
  /**
   * @param {Data} data
   * @param {Column[]} columns A column of names is added. Rows are at first in the order in which they are given.
   * @param {(label: number) => Row} rowOf
   * @param {(label: number) => void} onPick
   */
  constructor(data, columns, rowOf, onPick) {
    this.data = data;
    this.columns = columns;
    this.rowOf = rowOf;
    this.onPick = onPick;
    /** @type {number[]} */
    this.labels = [];
    this.sortedBy = -1;
    this.falling = true;
    this.shown = ROWS_AT_ONCE;
    this.picked = -1;
    this.body = make("tbody");
    this.headers = [...columns, { title: data.by }].map((column, i) => {
      const isName = i === columns.length;
      const content = isName || column.key ? makeButton(column.title, () => this.sortBy(i)) : column.title;
      return make("th", isName ? "name" : "", content);
    });
    byId("rows").replaceChildren(make("thead", "", make("tr", "", ...this.headers)), this.body);
    byId("more").addEventListener("click", () => {
      this.shown *= 4;
      this.draw();
    });
  }

  /** @param {number} column */
  sortBy(column) {
    this.falling = column === this.sortedBy ? !this.falling : column < this.columns.length;
    this.sortedBy = column;
    this.headers.forEach((header) => header.removeAttribute("aria-sort"));
    this.headers[column].setAttribute("aria-sort", this.falling ? "descending" : "ascending");
    this.draw();
  }

  /** @param {number[]} labels */
  show(labels) {
    this.labels = labels;
    this.draw();
  }

  sorted() {
    if (this.sortedBy < 0) return this.labels;
    const key = this.columns[this.sortedBy]?.key ?? ((label) => this.data.labels[label][0].toLowerCase());
    const sign = this.falling ? -1 : 1;
    return this.labels
      .map((label) => ({ label, value: key(label) }))
      .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)))
      .map(({ label }) => label);
  }

  draw() {
    this.body.replaceChildren();
    for (const label of this.sorted().slice(0, this.shown)) this.body.append(this.drawRow(label));
    const hidden = this.labels.length - this.shown;
    byId("more").hidden = hidden <= 0;
    byId("more").textContent = `${withCommas(hidden)} more`;
    this.mark(this.picked);
  }

  /** @param {number} label */
  drawRow(label) {
    const { cells, rough, tint } = this.rowOf(label);
    const [name, , place] = this.data.labels[label];
    const nameCell = make("td", "name", swatch(tint), make("span", "label", name), make("span", "dim", place));
    nameCell.title = rough ? `${name} (too few samples)` : name;
    const row = make("tr", rough ? "rough" : "", ...cells.map((cell) => make("td", "", cell)), nameCell);
    row.dataset.label = String(label);
    row.addEventListener("click", () => this.onPick(label));
    row.addEventListener("keydown", (event) => {
      const next = { Enter: row, ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
      if (!(next instanceof HTMLElement)) return;
      event.preventDefault();
      next.click();
      next.focus();
    });
    return row;
  }

  /**
   * The rows are one stop of the Tab key together: the picked one, or else the first.
   * @param {number} label
   */
  mark(label) {
    this.picked = label;
    const rows = /** @type {HTMLElement[]} */ ([...this.body.children]);
    const marked = rows.find((row) => row.dataset.label === String(label));
    for (const row of rows) {
      row.removeAttribute("aria-current");
      row.tabIndex = row === (marked ?? rows[0]) ? 0 : -1;
    }
    marked?.setAttribute("aria-current", "true");
  }
}
