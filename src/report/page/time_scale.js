/** @typedef {{from: number, to: number}} Range In the model's steps of time. */

/** A range is at least this part of the run, and at least this many steps. */
const SHORTEST_RANGE = 0.001;
const FEWEST_STEPS = 4;

/** Converts between steps of time, and the seconds that the reader sees. */
export class TimeScale {
  /**
   * @param {number} start In seconds.
   * @param {number} length
   * @param {number} steps
   */
  constructor(start, length, steps) {
    this.start = start;
    this.length = length;
    this.steps = steps;
    /** As many as tell the pixels of the timeline apart. */
    this.decimals = Math.min(Math.max(Math.ceil(-Math.log10(length / 500)), 0), 9);
  }

  /** @param {number} step */
  timeOf(step) {
    return this.start + (step / this.steps) * this.length;
  }

  /** @param {number} seconds */
  stepOf(seconds) {
    return ((seconds - this.start) / this.length) * this.steps;
  }

  /**
   * In seconds.
   * @param {number} step
   */
  textOf(step, decimals = this.decimals + 1) {
    return String(Number(this.timeOf(step).toFixed(decimals)));
  }

  /**
   * The nearest range that is in the run and long enough.
   * @param {number} from
   * @param {number} to
   * @returns {Range}
   */
  fitted(from, to) {
    const { steps } = this;
    const [first, last] = [from, to].map((step) => Math.min(Math.max(Math.round(step), 0), steps)).sort((a, b) => a - b);
    const length = Math.min(Math.max(last - first, Math.round(steps * SHORTEST_RANGE), FEWEST_STEPS), steps);
    const start = Math.min(first, steps - length);
    return { from: start, to: start + length };
  }

  /**
   * The same, with ends that are short to write.
   * @param {number} from
   * @param {number} to
   */
  rounded(from, to) {
    /** @param {number} step */
    const round = (step) => (step <= 0 || step >= this.steps ? step : this.stepOf(Number(this.textOf(step, this.decimals))));
    return this.fitted(round(from), round(to));
  }

  /** @param {{from: string, to: string}} fields In seconds. What is no number stands for that end of the run. */
  rangeOf(fields) {
    const [from, to] = [fields.from, fields.to].map((text) => this.stepOf(parseFloat(text)));
    return this.fitted(Number.isFinite(from) ? from : 0, Number.isFinite(to) ? to : this.steps);
  }

  /**
   * With the fewest decimals from which rangeOf() gives the range back.
   * @param {Range} range
   */
  fieldsOf({ from, to }) {
    /** @param {number} step */
    const exact = (step) => {
      let decimals = 0;
      while (decimals < 9 && Math.round(this.stepOf(Number(this.textOf(step, decimals)))) !== step) decimals++;
      return this.textOf(step, decimals);
    };
    return { from: from === 0 ? "" : exact(from), to: to === this.steps ? "" : exact(to) };
  }

  /** @param {Range} range */
  isWhole({ from, to }) {
    return to - from === this.steps;
  }
}
