import { DiffView } from "./diff_view.js";
import { byId, inputById, make, showTopics } from "./dom.js";
import { Flame } from "./flame.js";
import { plural } from "./format.js";
import { NO_LABEL } from "./frames.js";
import { Model, unpack } from "./model.js";
import { ProfileView } from "./profile_view.js";
import { Table } from "./table.js";
/** @import { Look } from "./flame.js" */
/** @import { Content } from "./dom.js" */
/** @import { Choice, Data, Diff, Part } from "./model.js" */
/** @import { Column, Row } from "./table.js" */

/**
 * What differs between the page of a profile and that of a diff.
 * @typedef {object} View
 * @property {() => [number, string][]} tracks The options of the menu. The first is chosen at the start.
 * @property {(track: number) => Choice} choose
 * @property {() => Look} look
 * @property {() => number[]} labels The table's rows.
 * @property {() => Column[]} columns
 * @property {number} sortedBy The column by which `labels` are sorted, or -1.
 * @property {(label: number) => Row} row
 * @property {(part: Part) => Content[]} describeFound
 * @property {number} firstPick
 * @property {(label: number) => void} [pick]
 * @property {() => void} [reset]
 */

/**
 * Text matches in any case, and /this/ is a regular expression.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
function matcherFor(query) {
  if (!/^\/.+\/$/.test(query)) return (text) => text.toLowerCase().includes(query.toLowerCase());
  try {
    const pattern = new RegExp(query.slice(1, -1));
    return (text) => pattern.test(text);
  } catch {
    return () => false;
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const now = dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  dataset.theme = now === "dark" ? "light" : "dark";
}

/** Keeps the parts of the page in step with the controls. */
class Page {
  /** @param {Model} model */
  constructor(model) {
    const { data } = model;
    this.model = model;
    this.inverted = data.inverted;
    this.menu = /** @type {HTMLSelectElement} */ (byId("track"));
    /** @type {View} */
    this.view = data.run
      ? new ProfileView(model, data.run, () => this.update(true))
      : new DiffView(model, /** @type {Diff} */ (data.diff));
    this.flame = new Flame(this.view.look(), (label) => this.pick(label));
    this.table = new Table(data, this.view.columns(), (label) => this.view.row(label), (label) => this.pick(label));
    if (this.view.sortedBy >= 0) this.table.sortBy(this.view.sortedBy);
    this.table.picked = this.view.firstPick;
    for (const [track, title] of this.view.tracks()) this.menu.add(new Option(title, String(track)));
    this.menu.hidden = this.menu.length === 1;
    byId("table-title").textContent = data.diff ? "Changes" : `By ${data.by}`;

    this.menu.addEventListener("change", () => this.update(true));
    byId("search").addEventListener("input", () => this.update(true));
    byId("invert").addEventListener("click", () => this.invert());
    byId("reset").addEventListener("click", () => this.reset());
    byId("theme").addEventListener("click", switchTheme);
    document.addEventListener("keydown", (event) => this.onKey(event));
    this.update(false);
  }

  /** @param {boolean} keepZoom */
  update(keepZoom) {
    const { model, view, flame, table } = this;
    const choice = view.choose(Number(this.menu.value));
    const query = inputById("search").value;
    const matches = matcherFor(query);
    const found = new Set();
    model.data.labels.forEach(([name, , place], label) => query && (matches(name) || matches(place)) && found.add(label));
    const rows = view.labels().filter((label) => !query || found.has(label));
    const under = found.size > 0 ? view.describeFound(model.under(model.nodesWith((label) => found.has(label)))) : null;
    byId("matches").replaceChildren(...(under ? [`${plural(rows.length, "row")}: `, ...under] : [query && "No match"]));
    byId("invert").setAttribute("aria-pressed", String(this.inverted));
    byId("flame-title").textContent = this.inverted ? "Functions, then their callers" : "Flame graph";
    flame.found = found;
    flame.show(choice, this.inverted, keepZoom);
    table.show(rows);
    view.pick?.(table.picked);
  }

  /** @param {number} label */
  pick(label) {
    this.flame.picked = label;
    this.flame.draw();
    this.table.mark(label);
    this.view.pick?.(label);
  }

  invert() {
    this.inverted = !this.inverted;
    this.update(false);
  }

  reset() {
    inputById("search").value = "";
    this.menu.selectedIndex = 0;
    this.flame.picked = NO_LABEL;
    this.view.reset?.();
    this.update(false);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) {
      if (event.key !== "Escape" && !(event.key === "Enter" && event.target.id === "search")) return;
      event.preventDefault();
      if (event.key === "Escape") inputById("search").value = "";
      this.update(true);
      byId("flame").focus();
      return;
    }
    const act = {
      "/": () => inputById("search").select(),
      f: () => byId("flame").focus(),
      i: () => this.invert(),
      t: switchTheme,
      Escape: () => this.reset(),
    }[event.key];
    if (!act) return;
    event.preventDefault();
    if (event.key === "/") byId("search").focus();
    act();
  }
}

try {
  /** @type {Data} */
  const data = JSON.parse(byId("data").textContent ?? "");
  byId("title").textContent = data.title;
  byId("headline").textContent = data.headline.filter(Boolean).join(" · ");
  for (const [code, message] of data.warnings) byId("warnings").append(make("li", "", make("b", "", code), message));
  showTopics("topics", data.topics);
  new Page(new Model(data, await unpack(data.packed)));
  document.body.dataset.ready = String(Math.round(performance.now()));
} catch (error) {
  byId("failure").hidden = false;
  byId("failure").textContent = `This report is damaged, or the browser is older than 2024: ${error}`;
  throw error;
}
