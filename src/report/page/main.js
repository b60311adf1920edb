import { Address, LabelKeys } from "./address.js";
import { unpack } from "./data.js";
import { DiffView } from "./diff_view.js";
import { byId, inputById, make, showTopics } from "./dom.js";
import { Flame } from "./flame.js";
import { NO_LABEL } from "./frames.js";
import { Model } from "./model.js";
import { Panel } from "./panel.js";
import { ProfileView } from "./profile_view.js";
import { Search } from "./search.js";
import { Table } from "./table.js";
import { hideTooltip } from "./tooltip.js";
/** @import { State } from "./address.js" */
/** @import { Data, Diff } from "./data.js" */
/** @import { Frame } from "./frames.js" */
/** @import { View } from "./view.js" */

/** Controls only change the address, and `show` draws the page from it. */
class Page {
  /** @param {Model} model */
  constructor(model) {
    const { data } = model;
    this.model = model;
    this.keys = new LabelKeys(data.labels);
    this.address = new Address((state) => this.show(state));
    /** @type {State | null} */
    this.shown = null;
    this.search = new Search(model, "");
    const change = this.address.change.bind(this.address);
    /** @type {View} */
    this.view = data.run ? new ProfileView(model, data.run, change) : new DiffView(model, /** @type {Diff} */ (data.diff), change);
    this.flame = new Flame(this.view.frameStyle(), this.keys, (frame) => this.zoom(frame));
    this.table = new Table(data.labels, (sort) => change({ sort }), (label, byKey) => this.pick(label, byKey ? "rows" : ""));
    this.panel = new Panel(model, this.view, (label) => this.pick(label));
    byId("panel").hidden = model.size === 1;

    this.menu = /** @type {HTMLSelectElement} */ (byId("thread"));
    for (const [value, title] of this.view.threads()) this.menu.add(new Option(title, value));
    this.menu.hidden = this.menu.length === 1;
    this.menu.addEventListener("change", () => this.chooseThread(this.menu.value));
    byId("search").addEventListener("input", () => change({ search: inputById("search").value }, "search"));
    byId("invert").addEventListener("click", () => this.invert());
    byId("reset").addEventListener("click", () => this.address.reset());
    byId("theme").addEventListener("click", () => this.switchTheme());
    document.addEventListener("keydown", (event) => this.onKey(event));
    document.addEventListener("wheel", hideTooltip, { passive: true });
    this.show(this.address.state());
  }

  /** @param {State} state */
  show(state) {
    const { model, view, shown } = this;
    this.shown = state;
    /** @param {(keyof State)[]} fields */
    const changed = (...fields) => fields.some((field) => shown?.[field] !== state[field]);
    const inverted = model.data.inverted !== (state.inverted !== "");
    document.documentElement.dataset.theme = state.theme;
    if (inputById("search").value !== state.search) inputById("search").value = state.search;
    this.menu.value = state.thread;
    if (this.menu.selectedIndex < 0) this.menu.selectedIndex = 0;
    byId("invert").setAttribute("aria-pressed", String(inverted));
    byId("flame-title").textContent = inverted ? "Functions, then their callers" : "Flame graph";

    const choice = view.choose(state);
    const hasOtherNumbers = changed("thread", "from", "to", "phase", "table");
    if (changed("search")) this.search = new Search(model, state.search);
    const { search } = this;
    if (hasOtherNumbers || changed("search")) byId("matches").replaceChildren(...search.describe(view));
    byId("search").setAttribute("aria-invalid", String(search.problem !== ""));
    if (hasOtherNumbers || changed("search", "sort")) this.table.show(view.sheet(search.filters() ? search.found : null), state.sort);

    const picked = this.keys.find(state.function);
    const subject = picked >= 0 ? picked : view.firstPick();
    this.table.mark(subject, picked >= 0);
    if (picked >= 0 && (hasOtherNumbers || changed("function", "zoom"))) this.table.revealMarked();
    if (hasOtherNumbers || changed("function")) this.panel.show(subject, picked >= 0);
    this.flame.show(choice, { inverted, zoom: state.zoom, found: search.found, picked });
  }

  /** @param {Frame} frame */
  zoom(frame) {
    const zoom = frame.path(this.keys);
    this.address.change(frame.label === NO_LABEL ? { zoom } : { zoom, function: this.keys.of(frame.label) });
    this.flame.revealZoomed();
  }

  /** @param {number} label Or -1. */
  pick(label, gesture = "") {
    this.address.change({ function: label < 0 ? "" : this.keys.of(label) }, gesture);
  }

  /**
   * A function that the thread never ran gives way to the thread's own hottest.
   * @param {string} thread
   */
  chooseThread(thread) {
    const state = { ...this.address.state(), thread };
    this.view.choose(state);
    const picked = this.keys.find(state.function);
    const isGone = picked >= 0 && this.view.sizeOf(this.model.total[picked]) === 0;
    this.address.change(isGone ? { thread, function: "", zoom: "" } : { thread });
  }

  invert() {
    this.address.change({ inverted: this.address.state().inverted ? "" : "1", zoom: "" });
  }

  switchTheme() {
    const now = this.address.state().theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    this.address.change({ theme: now === "dark" ? "light" : "dark" });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) {
      const isSearch = event.target.id === "search";
      if (event.key !== "Escape" && !(event.key === "Enter" && isSearch)) return;
      event.preventDefault();
      if (event.key === "Escape" && isSearch) this.address.change({ search: "" });
      byId("flame").focus({ preventScroll: true });
      return;
    }
    const act = {
      "/": () => inputById("search").select(),
      f: () => byId("flame").focus(),
      i: () => this.invert(),
      t: () => this.switchTheme(),
      Escape: () => this.address.reset(),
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
