import { byId, make } from "./dom.js";
import { lowToHigh, percent, plural } from "./format.js";
/** @import { Choice, Run } from "./model.js" */

/**
 * The nodes of a label, by file and line.
 * @param {Choice} choice
 * @param {number} label
 */
function nodesByLine({ model }, label) {
  /** @type {Map<number, Map<number, number[]>>} */
  const files = new Map();
  for (const node of model.nodesWith((each) => each === label)) {
    const file = model.siteFile[model.site[node]];
    const line = model.siteLine[model.site[node]];
    if (file === 0 || line === 0) continue;
    const lines = files.get(file) ?? new Map();
    files.set(file, lines);
    if (!lines.has(line)) lines.set(line, []);
    lines.get(line).push(node);
  }
  return files;
}

/**
 * The sampled lines, and the text that runs on from them: back to the head of the function, and a little forward.
 * @param {number[]} sampled
 * @param {Map<number, string>} texts
 */
function linesToShow(sampled, texts) {
  const shown = new Set(sampled);
  const first = Math.min(...sampled);
  /** @param {number} line */
  const isEnd = (line) => texts.get(line)?.startsWith("}");
  for (const line of sampled) {
    for (let above = line - 1; texts.has(above) && !shown.has(above); above--) {
      if (above < first && isEnd(above)) break;
      shown.add(above);
      if (above < first && /^[A-Za-z_].*\(/.test(texts.get(above) ?? "")) break;
    }
    for (let below = line + 1; below <= line + 3 && texts.has(below) && !isEnd(below - 1); below++) shown.add(below);
  }
  return [...shown].sort((a, b) => a - b);
}

/**
 * @param {Choice} choice
 * @param {Map<number, number[]>} nodes By line.
 * @param {Map<number, string>} texts
 */
function drawListing(choice, nodes, texts) {
  const totals = new Map([...nodes].map(([line, own]) => [line, choice.model.under(own)]));
  const hottest = Math.max(...[...totals.values()].map((part) => choice.share(part)));
  const titles = ["self", "total", "line", ""].map((title) => make("th", "", title));
  const body = make("tbody");
  let previous = 0;
  for (const line of linesToShow([...nodes.keys()], texts)) {
    if (previous > 0 && line > previous + 1) {
      body.append(make("tr", "", make("td"), make("td"), make("td", "", "⋮"), make("td")));
    }
    previous = line;
    const self = choice.share({ nodes: nodes.get(line) ?? [], deep: false });
    const total = choice.estimate(totals.get(line) ?? { nodes: [], deep: true });
    const shares = [self, total.share].map((share) => make("td", "", share > 0 ? percent(share) : ""));
    const row = make("tr", "", ...shares, make("td", "", String(line)), make("td", "code", texts.get(line) ?? ""));
    body.append(row);
    if (total.count === 0) continue;
    row.className = total.share === hottest ? "heat hottest" : "heat";
    row.style.setProperty("--heat", String(0.07 + 0.5 * (total.share / hottest)));
    if (choice.independent > 0) row.title = `95% interval ${lowToHigh(total)} · ${plural(total.count, "sample")}`;
  }
  return make("table", "", make("thead", "", make("tr", "", ...titles)), body);
}

/**
 * Shows a function's lines as a heat map.
 * @param {Choice} choice
 * @param {Run} run
 * @param {number} label
 */
export function showSource(choice, run, label) {
  const listing = byId("listing");
  byId("source").hidden = run.files.length === 1 || label < 0;
  if (label < 0) return;
  byId("source-name").textContent = choice.model.data.labels[label][0];
  listing.replaceChildren();
  for (const [file, nodes] of nodesByLine(choice, label)) {
    const { path, newer, lines } = run.files[file];
    let remark = newer ? " has been modified since the run, so its lines may have moved." : "";
    if (!lines) remark = run.noSource ? " was left out, with --no-source." : " was not found; --source-dir says where it is.";
    const heading = make("p", "", (lines ? path.split("/").slice(-2).join("/") : path) + remark);
    heading.title = path;
    listing.append(heading, drawListing(choice, nodes, new Map(lines)));
  }
  if (!listing.firstChild) listing.append(make("p", "", "It has no line numbers. They come with debug information (-g)."));
  const hottest = listing.querySelector(".hottest")?.getBoundingClientRect();
  if (hottest) listing.scrollTop += hottest.top - listing.getBoundingClientRect().top - listing.clientHeight * 0.6;
}
