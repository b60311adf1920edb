import { byId, make } from "./dom.js";
import { percent } from "./format.js";
/** @import { Label, Listing, Run } from "./data.js" */

const MOST_ASSEMBLY_LISTINGS = 3;

/**
 * @param {Run} run
 * @param {Listing} listing
 */
function drawAssembly(run, { instructions }) {
  const hottest = Math.max(...instructions.map(([, , , , share]) => share));
  const texts = new Map(run.files.flatMap(({ path, lines }) => (lines ?? []).map(([line, text]) => [`${path.split("/").at(-1)}:${line}`, text.trim()])));
  const body = make("tbody");
  let previous = "";
  for (const [address, text, file, line, share] of instructions) {
    const place = line === 0 ? "" : `${file}:${line}`;
    if (place !== "" && place !== previous) body.append(make("tr", "", make("td"), make("td"), make("td", "code dim", `${place}  ${texts.get(place) ?? ""}`)));
    previous = place;
    const row = make("tr", "", make("td", "", share > 0 ? percent(share) : ""), make("td", "", address), make("td", "code", text));
    if (share > 0) row.className = "heat";
    row.style.setProperty("--heat", String(0.07 + 0.4 * (share / hottest)));
    body.append(row);
  }
  return make("table", "", body);
}

/**
 * Adds a function's instructions to the source panel.
 * @param {Run} run
 * @param {Label} label
 */
export function showAssembly(run, { name, full }) {
  const listings = run.listings.filter(({ functions }) => functions.includes(full ?? name)).slice(0, MOST_ASSEMBLY_LISTINGS);
  if (listings.length === 0) return;
  const note = make("p", "", `The shares are of the whole run and all threads. ${run.skidNote}`);
  const section = make("details", "", make("summary", "", "Instructions"), note, ...listings.map((listing) => drawAssembly(run, listing)));
  section.id = "assembly";
  if (byId("source").hidden) byId("listing").replaceChildren();
  byId("source").hidden = false;
  byId("listing").append(section);
}
