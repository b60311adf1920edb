// All that the reader has chosen is in the address, after its "#", so that reload, Back and a sent link keep it.

/** @import { Label } from "./data.js" */

/** Each field is text, and empty unless the reader has changed it. */
const UNCHANGED = {
  thread: "",
  from: "", // in seconds
  to: "",
  phase: "", // of a diff, where its range differs between the runs
  search: "",
  lanes: "", // "threads" for a lane for each thread of a pool
  table: "",
  sort: "", // a column's id, after "-" for the reverse order
  inverted: "",
  widths: "", // the side of a diff that the graph shows
  zoom: "", // the names from the root to a bar, with ";" between them
  function: "", // the one that the panel is about
  theme: "",
};

/** @typedef {typeof UNCHANGED} State */

/** @param {State} state */
function fragmentOf(state) {
  const fields = new URLSearchParams(Object.entries(state).filter(([, value]) => value !== ""));
  return fields.toString().replaceAll("%3A", ":").replaceAll("%3B", ";");
}

export class Address {
  /** @param {(state: State) => void} show Is called after each change, also one by Back or Forward. */
  constructor(show) {
    this.show = show;
    this.gesture = "";
    window.addEventListener("popstate", () => {
      this.gesture = "";
      show(this.state());
    });
  }

  /** @returns {State} */
  state() {
    const fields = new URLSearchParams(location.hash.slice(1));
    return /** @type {State} */ (Object.fromEntries(Object.keys(UNCHANGED).map((name) => [name, fields.get(name) ?? ""])));
  }

  /**
   * @param {Partial<State>} changes
   * @param {string} gesture Changes in a row that have the same, such as the letters of a search, are one step of Back.
   */
  change(changes, gesture = "") {
    const state = { ...this.state(), ...changes };
    const fragment = fragmentOf(state);
    if (fragment !== fragmentOf(this.state())) {
      const url = location.href.split("#")[0] + (fragment && `#${fragment}`);
      if (gesture !== "" && gesture === this.gesture) history.replaceState(null, "", url);
      else history.pushState(null, "", url);
      this.gesture = gesture;
    }
    this.show(state);
  }

  reset() {
    this.change(UNCHANGED);
  }
}

/** Labels are in the address by name, so that it still holds when the page is written again from a new run. */
export class LabelKeys {
  /** @param {Pick<Label, "name">[]} labels */
  constructor(labels) {
    /** @type {Map<string, number>} */
    this.labels = new Map();
    /** @type {Map<string, number>} */
    const uses = new Map();
    this.keys = labels.map(({ name }, label) => {
      // These three characters have a meaning of their own in a path.
      const plain = name.replace(/[;#]|^\+/g, "_") || "_";
      const use = (uses.get(plain) ?? 0) + 1;
      uses.set(plain, use);
      const key = use === 1 ? plain : `${plain}#${use}`;
      this.labels.set(key, label);
      return key;
    });
  }

  /** @param {number} label */
  of(label) {
    return this.keys[label];
  }

  /**
   * The label, or -1.
   * @param {string} key
   */
  find(key) {
    return this.labels.get(key) ?? -1;
  }
}
