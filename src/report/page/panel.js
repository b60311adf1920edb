import { calleesOf, callersOf } from "./calls.js";
import { swatch } from "./colours.js";
import { whereIs } from "./data.js";
import { byId, make, makeButton, makeName } from "./dom.js";
import { withCommas } from "./format.js";
/** @import { Split } from "./calls.js" */
/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

const CALLS_AT_FIRST = 4;
const MOST_CALLS = 200;

/** All about one function: its numbers, callers, callees and source. It stays in the window. */
export class Panel {
  /**
   * @param {Model} model
   * @param {View} view
   * @param {(label: number) => void} onPick
   */
  constructor(model, view, onPick) {
    this.model = model;
    this.view = view;
    this.onPick = onPick;
    byId("close").addEventListener("click", () => onPick(-1));
  }

  /**
   * @param {number} label Or -1.
   * @param {boolean} wasChosen By the reader. In a narrow window the panel covers the page, and so opens only then.
   */
  show(label, wasChosen) {
    const { model, view } = this;
    document.body.classList.toggle("chosen", wasChosen);
    if (label < 0) {
      for (const id of ["panel-name", "panel-shares", "calls"]) byId(id).replaceChildren();
      byId("panel-about").textContent = "There are no samples here.";
      byId("source").hidden = true;
      return;
    }
    const about = model.data.labels[label];
    byId("panel-name").replaceChildren(swatch(view.tintOf(label)), make("code", "", about.name));
    byId("panel-about").replaceChildren(make("p", "", whereIs(about)));
    if (about.full) byId("panel-about").append(make("details", "", make("summary", "", "Full name"), make("code", "", about.full)));
    const rows = view.sharesOf(label).map(([title, ...cells]) => make("tr", "", make("th", "", title), ...cells.map((cell) => make("td", "", cell))));
    byId("panel-shares").replaceChildren(...rows);

    const callers = callersOf(model, label, false);
    const ownCallers = callersOf(model, label, true);
    const addsAnything = [...ownCallers].some(([caller, part]) => callers.get(caller)?.nodes.length !== part.nodes.length);
    byId("calls").replaceChildren(
      addsAnything ? this.drawCalls("own-callers", "Reached from your code", ownCallers) : "",
      this.drawCalls("callers", "Called by", callers),
      this.drawCalls("callees", "Calls", calleesOf(model, label)),
    );
    byId("panel-scroll").scrollTop = 0;
    view.showSource(label);
  }

  /**
   * @param {string} id
   * @param {string} title
   * @param {Split} split
   */
  drawCalls(id, title, split) {
    const { model, view } = this;
    const calls = [...split]
      .map(([label, part]) => ({ label, part, size: view.sizeOf(part) }))
      .filter(({ label, size }) => label >= 0 && size > 0)
      .sort((a, b) => b.size - a.size || a.label - b.label);
    if (calls.length === 0) return "";
    const list = make("ol");
    /** @param {number} count */
    const fill = (count) => {
      const items = calls.slice(0, count).map(({ label, part }) => {
        const { name, full } = model.data.labels[label];
        const button = makeButton(makeName(name), () => this.onPick(label));
        button.title = full ?? name;
        return make("li", "", make("span", "figure", view.figureOf(part)), swatch(view.tintOf(label)), button);
      });
      list.replaceChildren(...items);
      if (calls.length > count) list.append(make("li", "more", makeButton(`${withCommas(calls.length - count)} more`, () => fill(count + MOST_CALLS))));
    };
    fill(calls.length === CALLS_AT_FIRST + 1 ? calls.length : CALLS_AT_FIRST);
    const section = make("section", "", make("h3", "", title), list);
    section.id = id;
    return section;
  }
}
