// Numbers, written as pmp's text reports write them.

/** @param {number} share */
export function percent(share, decimals = 1) {
  return `${(share * 100).toFixed(decimals)}%`;
}

/** @param {{low: number, high: number}} interval */
export function lowToHigh({ low, high }) {
  return `${(low * 100).toFixed(1)} – ${(high * 100).toFixed(1)}`;
}

/** @param {number} number */
export function withCommas(number) {
  return number.toLocaleString("en-US", { maximumFractionDigits: number < 10 ? 3 : 0 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {(value: number, unit: string, decimalsBelow?: number) => string} */
  const rounded = (value, unit, decimalsBelow = 9.95) => `${value.toFixed(value < decimalsBelow ? 1 : 0)} ${unit}`;
  if (seconds === 0) return "0 s";
  if (seconds < 0.9995e-3) return rounded(seconds * 1e6, "µs");
  if (seconds < 0.9995) return rounded(seconds * 1e3, "ms");
  if (seconds < 120) return rounded(seconds, "s", 99.95);
  return seconds < 7200 ? rounded(seconds / 60, "min") : rounded(seconds / 3600, "h");
}

/**
 * Where a function's own name begins, after its namespaces and classes.
 * @param {string} name
 */
export function endOfScope(name) {
  // Template arguments are blanked, so that a "::" among them is not taken for the end of the scope.
  let depth = 0;
  const outside = name.replace(/[^]/g, (letter) => {
    depth = Math.max(depth + Number(letter === "<") - Number(letter === ">"), 0);
    return depth > 0 ? " " : letter;
  });
  const last = outside.replace(/::(operator\(\)|\{\{?closure.*)$/, "").lastIndexOf("::");
  return last < 0 ? 0 : last + 2;
}
