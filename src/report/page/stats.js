// The estimators of src/stats/interval.cpp, which has the reasons. A test holds the two to the same results.

const Z95 = 1.959963984540054;
export const FEWEST_FOR_SHARE = 10;
const FEWEST_BINS_FOR_DIFFERENCES = 20;
const LEAST_DRIFT = 0.02;

/** @param {Float64Array} numbers */
function sumOf(numbers) {
  let sum = 0;
  for (let i = 0; i < numbers.length; i++) sum += numbers[i];
  return sum;
}

/**
 * @param {number} share
 * @param {number} samples
 */
export function wilson(share, samples) {
  if (samples <= 0) return { low: 0, high: 1 };
  const k = (Z95 * Z95) / samples;
  const centre = (share + k / 2) / (1 + k);
  const half = (Z95 * Math.sqrt((share * (1 - share)) / samples + k / (4 * samples))) / (1 + k);
  return { low: Math.max(Math.min(centre - half, share), 0), high: Math.min(Math.max(centre + half, share), 1) };
}

/**
 * @param {{low: number, high: number}} interval
 * @param {{missing: number, misplaced: number}} doubts
 */
export function allowFor({ low, high }, { missing, misplaced }) {
  return { low: Math.max(low - misplaced, 0) * (1 - missing), high: Math.min(high + misplaced, 1) * (1 - missing) + missing };
}

/** @param {number[]} series */
function varianceOfSum(series) {
  const count = series.length;
  /** @param {number} lag */
  const product = (lag) => {
    let sum = 0;
    for (let i = lag; i < count; i++) sum += series[i] * series[i - lag];
    return sum;
  };
  if (count < 2) return { variance: 0, freedom: 1 };
  const squares = product(0);
  if (product(1) <= squares / Math.sqrt(count)) return { variance: (squares * count) / (count - 1), freedom: count - 1 };
  let sum = -squares;
  let previous = Infinity;
  let lags = 0;
  for (; lags + 1 < Math.floor(count / 2); lags += 2) {
    previous = Math.min(previous, product(lags) + product(lags + 1));
    if (previous <= 0) break;
    sum += 2 * previous;
  }
  const width = Math.min(Math.max(2 * lags - 1, 1), count / 2);
  return { variance: (Math.max(sum, squares) * count) / (count - width), freedom: count / width };
}

/**
 * @param {number[]} quantiles Student's t, at even steps of 1 / freedom from 0 to 1.
 * @param {number} freedom
 */
function criticalValue(quantiles, freedom) {
  const place = (quantiles.length - 1) / Math.max(freedom, 1);
  const below = Math.min(Math.floor(place), quantiles.length - 2);
  return quantiles[below] * (quantiles[below + 1] / quantiles[below]) ** (place - below);
}

/**
 * The number of independent samples that a share is worth, from its weight and all weight in each bin of time.
 * @param {Float64Array} part
 * @param {Float64Array} whole
 * @param {number} limit
 * @param {number[]} quantiles
 */
export function effectiveSamples(part, whole, limit, quantiles) {
  const total = sumOf(whole);
  const share = sumOf(part) / total;
  /** @type {number[]} */
  const residuals = [];
  whole.forEach((weight, bin) => {
    if (weight > 0) residuals.push((part[bin] - share * weight) / total);
  });
  const { variance, freedom } = varianceOfSum(residuals);
  if (!(variance > 0 && share > 0 && share < 1)) return limit;
  const widening = criticalValue(quantiles, freedom) / Z95;
  return Math.min(Math.max((share * (1 - share)) / (variance * widening * widening), 1), limit);
}

/**
 * The number of independent samples that a share is worth as an estimate for this run alone.
 * @param {Float64Array} part
 * @param {Float64Array} whole
 * @param {{part: number, whole: number}} products Over samples: each one's weight, times that of all samples of its tick.
 * @param {number} limit
 * @param {boolean} useBins
 */
export function runEffectiveSamples(part, whole, products, limit, useBins) {
  const total = sumOf(whole);
  if (total <= 0 || products.whole <= 0) return 0;
  const share = sumOf(part) / total;
  if (share <= 0 || share >= 1 || products.part <= 0 || products.part >= products.whole) return Math.min(total ** 2 / products.whole, limit);
  let variance = (1 - share) ** 2 * products.part + share ** 2 * (products.whole - products.part);
  const bins = whole.length;
  if (useBins && bins >= FEWEST_BINS_FOR_DIFFERENCES) {
    let squares = 0;
    for (let i = 1; i < bins; i++) squares += (part[i] - part[i - 1] - share * (whole[i] - whole[i - 1])) ** 2;
    variance = Math.min(variance, (((squares / 2) * bins) / (bins - 1)) * (1 + Math.sqrt(3 / bins)));
  }
  return variance <= 0 ? limit : Math.min((share * (1 - share) * total ** 2) / variance, limit);
}

/**
 * As Estimate::drifts() in src/report/model/summary.h.
 * @param {number} count
 * @param {number} share
 * @param {{low: number, high: number}} wide
 * @param {number} effective
 * @param {number} runEffective
 */
export function drifts(count, share, wide, effective, runEffective) {
  const outside = (count / share) * (1 - share);
  return count >= FEWEST_FOR_SHARE && outside >= FEWEST_FOR_SHARE && 4 * effective < runEffective && (wide.high - wide.low) / 2 > LEAST_DRIFT;
}
