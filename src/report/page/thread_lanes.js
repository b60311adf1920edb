import { paint, swatch } from "./colours.js";
import { byId, make, makeButton, makeLine, makeName, makeShape, makeSwitch, stretch } from "./dom.js";
import { percent, plural } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
/** @import { State } from "./address.js" */
/** @import { Tint } from "./colours.js" */
/** @import { Run } from "./data.js" */
/** @import { Model } from "./model.js" */
/** @import { Range, TimeScale } from "./time_scale.js" */

/** @typedef {{title: string, name: string, tracks: number[]}} Group One thread, or a pool. `name` is for the address. */

/** From the bottom of a lane to its top. Each is also a class of the style sheet. */
const THREAD_STATES = ["running", "waiting", "blocked"];
const STATE_WORDS = ["running", "waiting for a CPU", "blocked"];
const MOST_LANE_COLUMNS = 400;
const MOST_THREAD_LANES = 24;

/**
 * The pools that have several threads.
 * @param {Run} run
 * @returns {Group[]}
 */
export function poolsOf(run) {
  /** @type {Map<string, number[]>} */
  const tracks = new Map();
  run.threads.forEach(({ pool }, track) => tracks.set(pool, [...(tracks.get(pool) ?? []), track]));
  return [...tracks].filter(([, all]) => all.length > 1).map(([name, all]) => ({ name, title: `${name} · ${plural(all.length, "thread")}`, tracks: all }));
}

/**
 * A long name is cut. The thread's id, or the size of the pool, is left out whole if it does not fit.
 * @param {Group} group
 */
function makeLaneTitle({ title }) {
  const [, name = title, number = ""] = /^(.+) (\(\d+\)|· [\d,]+ threads)$/s.exec(title) ?? [];
  return makeLine(makeName(name), number);
}

/** A lane for each thread: what it did over time, in the colours of its own functions, and its stalls. */
export class ThreadLanes {
  /**
   * @param {Model} model
   * @param {Run} run
   * @param {TimeScale} scale
   * @param {(changes: Partial<State>) => void} change
   */
  constructor(model, run, scale, change) {
    this.model = model;
    this.run = run;
    this.scale = scale;
    this.change = change;
    this.pools = poolsOf(run);
    this.columns = Math.max(Math.min(MOST_LANE_COLUMNS, Math.floor(run.ticks / 2), model.steps), 1);
    this.drawnFor = "";
    this.window = make("div", "window");
    /** @type {[string, string][]} */
    const kinds = [["", "Pools"], ["threads", "Each thread"]];
    this.showKind = makeSwitch("lane-kinds", this.pools.length > 0 ? kinds : [], (lanes) => change({ lanes }));
    byId("threads").hidden = false;
    const shown = run.blocked ? THREAD_STATES : [];
    byId("states").append(...shown.map((state, i) => make("li", "", swatch({ kind: "own hot", hue: 58, light: 0 }, state), STATE_WORDS[i])));
    if (run.stalls.length > 0) byId("states").append(make("li", "", make("span", "swatch stall"), "stall"));
    byId("lanes").addEventListener("pointerleave", hideTooltip);
  }

  /**
   * Those with stalls come first, and idle ones last.
   * @param {boolean} pooled
   */
  groups(pooled) {
    const { run, model } = this;
    const pools = pooled ? this.pools : [];
    const inPools = new Set(pools.flatMap((pool) => pool.tracks));
    const alone = model.data.tracks.map((name, track) => ({ name, title: name, tracks: [track] })).filter(({ tracks }) => !inPools.has(tracks[0]));
    const running = model.data.tracks.map(() => 0);
    model.cellTrack.forEach((track, cell) => (running[track >> 1] += track & 1 ? 0 : model.cellWeight[cell]));
    const stalled = new Set(run.stalls.map((stall) => stall.track));
    return [...pools, ...alone]
      .map((group) => ({
        group,
        rank: group.tracks.some((track) => stalled.has(track)) ? 0 : group.tracks.every((track) => run.threads[track].idle) ? 2 : 1,
        running: group.tracks.reduce((sum, track) => sum + running[track], 0),
      }))
      .sort((a, b) => a.rank - b.rank || b.running - a.running)
      .map(({ group }) => group);
  }

  /**
   * For each group, column and state: the weight of each own function.
   * @param {Group[]} groups
   */
  addUp(groups) {
    const { model, columns } = this;
    const groupOf = new Map(groups.flatMap((group, i) => group.tracks.map((track) => [track, i])));
    const sums = groups.map(() => Array.from({ length: columns }, () => THREAD_STATES.map(() => /** @type {Map<number, number>} */ (new Map()))));
    model.charged.forEach(({ nodes }, label) => {
      for (const node of nodes) {
        for (let cell = model.firstCell[node]; cell < model.firstCell[node + 1]; cell++) {
          const states = sums[groupOf.get(model.cellTrack[cell] >> 1) ?? -1]?.[Math.floor((model.cellTime[cell] * columns) / model.steps)];
          const [weight, waiting] = [model.cellWeight[cell], model.cellWaiting[cell]];
          const parts = model.cellTrack[cell] & 1 ? [0, 0, weight] : [weight - waiting, waiting, 0];
          parts.forEach((part, state) => part > 0 && states?.[state].set(label, (states[state].get(label) ?? 0) + part));
        }
      }
    });
    return sums;
  }

  /**
   * @param {Group} group
   * @param {Map<number, number>[][]} sums
   * @param {(label: number) => Tint} tintOf
   */
  drawLane(group, sums, tintOf) {
    const { run, model, columns } = this;
    /** @param {Map<number, number>} weights */
    const totalOf = (weights) => [...weights.values()].reduce((sum, weight) => sum + weight, 0);
    const oneThread = (run.duration * run.unit) / columns;
    /** @type {Map<string, string>} */
    const shapes = new Map();
    sums.forEach((states, column) => {
      const all = states.reduce((sum, weights) => sum + totalOf(weights), 0);
      let top = 1;
      states.forEach((weights, state) => {
        for (const [label, weight] of weights) {
          const height = weight / (run.blocked ? all : Math.max(all, oneThread));
          top -= height;
          const key = `${state} ${label}`;
          shapes.set(key, `${shapes.get(key) ?? ""}M${column} ${top.toFixed(3)}h1v${height.toFixed(3)}h-1Z`);
        }
      });
    });
    const picture = makeShape("svg", { viewBox: `0 0 ${columns} 1`, preserveAspectRatio: "none", "aria-hidden": "true" });
    for (const [key, d] of shapes) {
      const [state, label] = key.split(" ").map(Number);
      picture.append(paint(makeShape("path", { d, class: THREAD_STATES[state] }), tintOf(label)));
    }
    picture.addEventListener("pointermove", (event) => {
      const { left, width } = picture.getBoundingClientRect();
      const states = sums[Math.min(Math.max(Math.floor(((event.clientX - left) / width) * columns), 0), columns - 1)];
      const parts = states.flatMap((weights, state) => [...weights].map(([label, weight]) => ({ label, weight, state }))).sort((a, b) => b.weight - a.weight);
      const all = parts.reduce((sum, { weight }) => sum + weight, 0);
      const lines = parts.slice(0, 4).map(({ label, weight, state }) =>
        make("div", "", swatch(tintOf(label)), `${percent(weight / all, 0)} ${STATE_WORDS[state]} in `, make("code", "", model.data.labels[label].name)));
      showTooltip(event, [make("strong", "", group.title), ...(lines.length > 0 ? lines : [make("div", "dim", "No samples.")])]);
    });
    return make("div", "thread-lane", picture, ...run.stalls.filter(({ track }) => group.tracks.includes(track)).map((stall) => this.drawStall(stall)));
  }

  /** @param {Run["stalls"][number]} stall */
  drawStall({ from, to, lines }) {
    const { scale } = this;
    const mark = stretch(makeButton("", () => this.change({ thread: "", ...scale.fieldsOf(scale.fitted(from, to)) })), from / scale.steps, to / scale.steps);
    mark.className = "stall";
    mark.setAttribute("aria-label", `Stall at ${scale.textOf(from)} s: ${lines[0]}`);
    const content = () => [make("strong", "", `Stall: ${lines[0]}`), ...lines.slice(1).map((line) => make("div", "", line)), make("div", "dim", "Click to choose its range.")];
    mark.addEventListener("pointermove", (event) => showTooltip(event, content()));
    return mark;
  }

  /**
   * @param {State} state
   * @param {Range} range
   * @param {(label: number) => Tint} tintOf It may differ for another thread or table.
   */
  show(state, range, tintOf) {
    const pooled = state.lanes !== "threads";
    this.showKind(pooled ? "" : "threads");
    const key = JSON.stringify([pooled, state.thread, state.table]);
    if (key !== this.drawnFor) {
      this.drawnFor = key;
      const all = this.groups(pooled);
      const groups = all.slice(0, MOST_THREAD_LANES);
      const sums = this.addUp(groups);
      const rows = groups.map((group, i) => {
        const chosen = group.name === state.thread;
        const title = makeButton(makeLaneTitle(group), () => this.change({ thread: chosen ? "" : group.name }));
        title.title = title.ariaLabel = group.title;
        title.setAttribute("aria-pressed", String(chosen));
        return make("div", "thread-row", title, this.drawLane(group, sums[i], tintOf));
      });
      const more = all.length > groups.length ? make("p", "dim", `${plural(all.length - groups.length, "more thread")} are in the menu above.`) : "";
      byId("lanes").replaceChildren(...rows, make("div", "windows", this.window), more);
    }
    stretch(this.window, range.from / this.scale.steps, range.to / this.scale.steps).hidden = this.scale.isWhole(range);
  }
}
