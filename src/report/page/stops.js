import { byId, make, makeLine } from "./dom.js";
import { plural, withCommas } from "./format.js";
/** @import { Run } from "./data.js" */

const HIGHEST_BAR_PIXELS = 54;

/** @param {Run["stops"]} stops */
export function showStops(stops) {
  if (!stops) return;
  byId("stops").hidden = false;
  for (const [name, value] of stops.figures) {
    byId("figures").append(make("div", "", make("dt", "", name), make("dd", "", value)));
  }
  const highest = Math.max(...stops.bars.map(([, , count]) => count));
  for (const [from, to, count] of stops.bars) {
    const bar = make("i");
    bar.style.height = `${Math.ceil((count / highest) * HIGHEST_BAR_PIXELS)}px`;
    const column = make("li", "", make("div", "count", makeLine("", count > 0 ? withCommas(count) : "")), bar, make("div", "edge", from));
    column.title = `${plural(count, "stop")} of ${from} to ${to}`;
    byId("histogram").append(column);
  }
}
