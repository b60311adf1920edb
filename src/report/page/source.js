import { byId, make } from "./dom.js";
import { lowToHigh, percent, plural } from "./format.js";
/** @import { Choice } from "./choice.js" */
/** @import { Run } from "./data.js" */

/** @typedef {Map<number, Map<number, number[]>>} Places Nodes by file and line. */

/**
 * Those of some nodes that have chosen samples, by the file and line of another node.
 * @param {Choice} choice
 * @param {number[]} nodes
 * @param {(node: number) => number} placeOf
 */
function nodesByLine(choice, nodes, placeOf) {
  const { site, siteFile, siteLine } = choice.model;
  /** @type {Places} */
  const files = new Map();
  for (const node of nodes) {
    const place = placeOf(node);
    const [file, line] = [siteFile[site[place]], siteLine[site[place]]];
    if (place === 0 || file === 0 || line === 0 || choice.countOf({ nodes: [node], deep: true }) === 0) continue;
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
 * @param {number} head The line on which the function begins, or 0 if that is not known.
 */
function linesToShow(sampled, texts, head) {
  const shown = new Set(sampled);
  const first = Math.min(...sampled);
  /** @param {number} line */
  const isEnd = (line) => (line === head ? /};?\s*$/ : /^}|^\S.*};?\s*$/).test(texts.get(line) ?? "");
  for (const line of sampled) {
    for (let above = line - 1; texts.has(above) && !shown.has(above); above--) {
      if (above < first && (above < head || isEnd(above))) break;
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
 * @param {number[]} lines Those to show.
 * @param {boolean} withSelf
 */
function drawListing(choice, nodes, texts, lines, withSelf) {
  const totals = new Map([...nodes].map(([line, own]) => [line, choice.model.under(own)]));
  const hottest = Math.max(...[...totals.values()].map((part) => choice.share(part)));
  const titles = [withSelf ? "self" : "", "total", "line", ""].map((title) => make("th", "", title));
  const indent = Math.min(...lines.map((line) => texts.get(line)?.search(/\S/) ?? -1).filter((column) => column >= 0));
  const body = make("tbody");
  let previous = 0;
  for (const line of lines) {
    if (previous > 0 && line > previous + 1) {
      body.append(make("tr", "", make("td"), make("td"), make("td", "", "⋮"), make("td")));
    }
    previous = line;
    const self = withSelf ? choice.share({ nodes: nodes.get(line) ?? [], deep: false }) : 0;
    const total = choice.estimate(totals.get(line) ?? { nodes: [], deep: true });
    const shares = [self, total.share].map((share) => make("td", "", share > 0 ? percent(share) : ""));
    const row = make("tr", "", ...shares, make("td", "", String(line)), make("td", "code", texts.get(line)?.slice(indent) ?? ""));
    body.append(row);
    if (total.count === 0) continue;
    row.className = total.share === hottest ? "heat hottest" : "heat";
    row.style.setProperty("--heat", String(0.07 + 0.4 * (total.share / hottest)));
    if (choice.independent > 0) row.title = `95% interval ${lowToHigh(total)} · ${plural(total.count, "sample")}`;
  }
  return make("table", "", make("thead", "", make("tr", "", ...titles)), body);
}

/**
 * @param {Run} run
 * @param {number} file
 * @param {string} lead
 */
function drawFileName(run, file, lead) {
  const { path, newer, lines } = run.files[file];
  let remark = newer ? " has been modified since the run, so its lines may have moved." : "";
  if (!lines) remark = run.noSource ? " was left out, with --no-source." : " was not found. To see it, write this page again with --source-dir.";
  const heading = make("p", "", lead + (lines ? path.split("/").slice(-2).join("/") : path) + remark);
  heading.title = path;
  return heading;
}

/**
 * Shows a function's lines as a heat map. Before those of a library function come the user's lines that lead to it.
 * @param {Choice} choice
 * @param {Run} run
 * @param {number} label
 */
export function showSource(choice, run, label) {
  const { model } = choice;
  const listing = byId("listing");
  byId("source").hidden = run.files.length === 1;
  if (run.files.length === 1) return;
  listing.replaceChildren();
  const { own, line: head = 0 } = model.data.labels[label];
  const calls = own ? [] : model.total[label].nodes;
  for (const [file, nodes] of nodesByLine(choice, calls, (node) => model.ownCallerOf(node))) {
    const lines = [...nodes.keys()].sort((a, b) => a - b);
    listing.append(drawFileName(run, file, "Reached from "), drawListing(choice, nodes, new Map(run.files[file].lines), lines, false));
  }
  const hasCalls = listing.firstChild !== null;
  for (const [file, nodes] of nodesByLine(choice, model.nodesWith((each) => each === label), (node) => node)) {
    const texts = new Map(run.files[file].lines);
    // The bare line numbers of a library say nothing beside the user's lines.
    if (texts.size === 0 && hasCalls) continue;
    listing.append(drawFileName(run, file, ""), drawListing(choice, nodes, texts, linesToShow([...nodes.keys()], texts, head), true));
  }
  if (choice.countOf(model.total[label]) === 0) listing.append(make("p", "", "It has no samples in this thread or range."));
  if (!listing.firstChild) listing.append(make("p", "", "It has no line numbers. They come with debug information (-g)."));
  const hottest = listing.querySelector(".hottest")?.getBoundingClientRect();
  if (hottest) listing.scrollTop += hottest.top - listing.getBoundingClientRect().top - listing.clientHeight * 0.5;
}
