// Round numbers along an axis.

import { brief, roundStep } from "./numbers.js";

/** Labels that would need more digits count from an offset. */
const MAX_DIGITS = 5;

/**
 * @param {number} low
 * @param {number} high
 * @param {number} count
 */
function logarithmic(low, high, count) {
  const first = Math.floor(Math.log10(low));
  const last = Math.ceil(Math.log10(high));
  const decades = Math.log10(high / low);
  const multiples = 3 * decades <= count ? [1, 2, 5] : [1];
  const stride = Math.ceil(decades / count);
  const values = [];
  for (let exponent = Math.ceil(first / stride) * stride; exponent <= last; exponent += stride) {
    values.push(...multiples.map((multiple) => Number(`${multiple}e${exponent}`)));
  }
  return values.filter((value) => value >= low && value <= high);
}

/**
 * `note` goes after the axis's label, and says what the ticks count from.
 * @param {number[]} ends The values at the two edges.
 * @param {boolean} isLog
 * @param {number} count The most ticks that there is room for.
 * @returns {{ ticks: Tick[], note: string }}
 */
export function ticksBetween([first, last], isLog, count) {
  const [low, high] = [Math.min(first, last), Math.max(first, last)];
  if (!(high > low && Number.isFinite(high - low))) return { ticks: [], note: "" };
  const share = (/** @type {number} */ value) =>
    isLog ? Math.log(value / first) / Math.log(last / first) : (value - first) / (last - first);
  if (isLog && Math.max(high / low, low / high) > 8) {
    const sizes = [Math.abs(low), Math.abs(high)];
    const values = logarithmic(Math.min(...sizes), Math.max(...sizes), count).map((size) => size * Math.sign(low));
    return { ticks: values.map((value) => ({ at: share(value), label: brief(value, 1) })), note: "" };
  }
  const step = roundStep((high - low) / count);
  const size = Math.max(Math.abs(low), Math.abs(high));
  const unit = 10 ** Math.ceil(Math.log10(high - low));
  const offsetDigits = Math.ceil(Math.log10(size / unit)) + 1;
  const isLong = Math.log10(size / step) > MAX_DIGITS - 1;
  const offset = isLong
    ? Number((Math.round((low + high) / 2 / unit) * unit).toPrecision(Math.min(17, offsetDigits)))
    : 0;
  const ticks = [];
  for (let k = Math.ceil((low - offset) / step); k * step <= high - offset; k++) {
    ticks.push({ at: share(offset + k * step), label: brief(k * step, MAX_DIGITS) });
  }
  return { ticks, note: offset === 0 ? "" : ` ${offset > 0 ? "−" : "+"} ${brief(Math.abs(offset), offsetDigits)}` };
}
