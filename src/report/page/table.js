import { paint, swatch } from "./colours.js";
import { byId, make, makeButton, makeLine, makeName, scrollWithin, stretch } from "./dom.js";
import { withCommas } from "./format.js";
/** @import { Tint } from "./colours.js" */
/** @import { Label } from "./data.js" */
/** @import { Content } from "./dom.js" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint] What it means.
 * @property {{id: string, key: (label: number) => number}} [sort] If the table can be sorted by it.
 * @property {"medium" | "wide"} [needs] A narrower table leaves it out.
 *
 * @typedef {{cells: Content[], rough?: boolean, tint: Tint, notes?: Content[], remark?: Content}} Row A remark stands in for the place.
 *
 * @typedef {object} Sheet A row is a label. Only rows that are shown get cells, which is where intervals are worked out.
 * @property {string} title
 * @property {string} note
 * @property {Column[]} columns A column of names is added.
 * @property {string} nameTitle
 * @property {string} notesTitle
 * @property {string} sortedBy The id of the column by which `labels` are sorted, if any.
 * @property {number[]} labels
 * @property {(label: number) => Row} row It takes any label, also one that is not in `labels`.
 */

/** @type {[string, string][]} The kinds of table, as the address and the buttons call them. */
export const TABLES = [["own", "Your code"], ["all", "All code"]];

const ROWS_AT_ONCE = 50;
const HEADER_PIXELS = 28;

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
   * @param {Label[]} labels
   * @param {(sort: string) => void} onSort
   * @param {(label: number, byKey: boolean) => void} onPick
   */
  constructor(labels, onSort, onPick) {
    this.labels = labels;
    this.onSort = onSort;
    this.onPick = onPick;
    /** @type {Sheet | null} */
    this.sheet = null;
    /** @type {number[]} */
    this.order = [];
    this.shown = ROWS_AT_ONCE;
    this.picked = -1;
    this.added = false;
    this.head = make("tr");
    this.body = make("tbody");
    byId("rows").replaceChildren(make("thead", "", this.head), this.body);
    byId("more").addEventListener("click", () => {
      this.shown *= 4;
      this.draw();
    });
  }

  /**
   * @param {Sheet} sheet
   * @param {string} sort A column's id, after "-" for the reverse of its usual order.
   */
  show(sheet, sort) {
    this.sheet = sheet;
    this.shown = ROWS_AT_ONCE;
    byId("table-title").textContent = sheet.title;
    const reversed = sort.startsWith("-");
    const wanted = sort.slice(reversed ? 1 : 0);
    /** @type {((label: number) => number | string) | undefined} */
    const key = wanted === "name" ? (label) => this.labels[label].name.toLowerCase() : sheet.columns.find((column) => column.sort?.id === wanted)?.sort?.key;
    const sign = (wanted === "name") === reversed ? -1 : 1;
    this.order = !key ? sheet.labels : sheet.labels
      .map((label) => ({ label, value: key(label) }))
      .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)))
      .map(({ label }) => label);
    this.drawHead(sheet, key ? sort : sheet.sortedBy);
    this.draw();
    byId("table-scroll").scrollTop = 0;
  }

  /**
   * @param {Sheet} sheet
   * @param {string} sort
   */
  drawHead(sheet, sort) {
    const focused = [...this.head.children].findIndex((header) => header.contains(document.activeElement));
    /** @type {(header: HTMLElement, title: string, id: string) => HTMLElement} */
    const sorter = (header, title, id) => {
      if (sort === id || sort === `-${id}`) header.setAttribute("aria-sort", (sort === id) === (id === "name") ? "ascending" : "descending");
      const next = sort === id ? `-${id}` : id;
      return makeButton(title, () => this.onSort(next === sheet.sortedBy ? "" : next));
    };
    const headers = sheet.columns.map((column) => {
      const header = make("th", column.needs);
      header.append(column.sort ? sorter(header, column.title, column.sort.id) : column.title);
      if (column.hint) header.title = column.hint;
      return header;
    });
    const names = make("th", "name");
    names.append(make("div", sheet.notesTitle && "noted", make("span", "", sorter(names, sheet.nameTitle, "name")), make("span", "notes", sheet.notesTitle)));
    this.head.replaceChildren(...headers, names);
    this.head.children[focused]?.querySelector("button")?.focus();
  }

  draw() {
    this.body.replaceChildren();
    for (const label of this.order.slice(0, this.shown)) this.body.append(this.drawRow(label));
    const hidden = this.order.length - this.shown;
    byId("more").hidden = hidden <= 0;
    byId("more").textContent = `${withCommas(hidden)} more`;
    const hasDrift = this.body.querySelector(".drift:not(:empty)") !== null;
    byId("table-note").textContent = [this.sheet?.note, hasDrift && "~ changes over the run"].filter(Boolean).join(" · ");
    this.mark(this.picked, this.added);
  }

  /** @param {number} label */
  drawRow(label) {
    const sheet = /** @type {Sheet} */ (this.sheet);
    const { cells, rough, tint, notes = [], remark } = sheet.row(label);
    const { name, full, place } = this.labels[label];
    const who = makeLine(make("span", "call", swatch(tint), makeName(name)), remark ?? make("span", "dim", place));
    who.title = (full ?? name) + (rough ? " (too few samples)" : "");
    const nameCell = make("td", "name", make("div", sheet.notesTitle && "noted", who, make("span", "notes", makeLine(...notes))));
    const row = make("tr", rough ? "rough" : "", ...cells.map((cell, i) => make("td", sheet.columns[i].needs, cell)), nameCell);
    row.dataset.label = String(label);
    row.addEventListener("click", () => this.onPick(label, false));
    row.addEventListener("keydown", (event) => {
      const next = { Enter: row, ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
      if (!(next instanceof HTMLElement)) return;
      event.preventDefault();
      this.onPick(Number(next.dataset.label), true);
      next.focus();
    });
    return row;
  }

  /**
   * Marks a label's row. The rows are one stop of the Tab key together: that one, or else the first.
   * @param {number} label
   * @param {boolean} add Add the row at the end if it is not among those shown.
   */
  mark(label, add) {
    this.picked = label;
    this.added = add;
    this.body.querySelector(add ? `.added:not([data-label="${label}"])` : ".added")?.remove();
    let marked = this.body.querySelector(`[data-label="${label}"]`);
    if (!marked && add) {
      marked = this.body.appendChild(this.drawRow(label));
      marked.classList.add("added");
    }
    for (const row of /** @type {HTMLElement[]} */ ([...this.body.children])) {
      row.removeAttribute("aria-current");
      row.tabIndex = row === (marked ?? this.body.firstChild) ? 0 : -1;
    }
    marked?.setAttribute("aria-current", "true");
  }

  revealMarked() {
    const marked = this.body.querySelector("[aria-current]");
    if (marked) scrollWithin(byId("table-scroll"), marked, HEADER_PIXELS);
  }
}
