// One trajectory's rows. `src/explore/replay.rs` has their form.

export class Path {
  /**
   * @param {PathMessage} message
   * @param {ArrayBuffer} payload
   */
  constructor(message, payload) {
    this.about = message;
    const { rows, names } = message;
    const count = rows === 0 ? 1 + names.length : payload.byteLength / 8 / rows;
    const columns = Array.from({ length: count }, (_, k) => new Float64Array(payload, 8 * rows * k, rows));
    this.times = columns[0];
    this.components = columns.slice(1, 1 + names.length);
    /** x and y of each point of the mechanism in turn. */
    this.points = columns.slice(1 + names.length);
  }

  /**
   * The last row that is not after a time, or else the first. Time may run backwards.
   * @param {number} time
   */
  rowAt(time) {
    const { times } = this;
    const direction = Math.sign(times[times.length - 1] - times[0]);
    let [low, high] = [0, times.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((times[middle] - time) * direction <= 0) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}

/**
 * From the least finite value to the greatest, with a margin at each end.
 * @param {Float64Array[]} columns
 * @param {number} margin As a share of the range.
 */
export function extent(columns, margin) {
  let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const column of columns) {
    for (const value of column) {
      if (!Number.isFinite(value)) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  if (low > high) return [0, 1];
  const room = low === high ? Math.abs(low) / 10 || 1 : margin * (high - low);
  return [low - room, high + room];
}
