// Where a map's cells lie, and how its sides move. A position is a value or, on a logarithmic side, its logarithm.

/** Cells stay this many of f64's rounding errors apart. */
const FINEST = 16 * 2 ** -53;
const LARGEST = 1e100;
/** A map of inputs that the study does not sweep starts with no more samples and cells than these. */
const USUAL_SAMPLES = 16;
const POINTS_WITH_SAMPLES = 96;

export class Scale {
  /**
   * @param {Stretch} stretch
   * @param {boolean} isLog
   */
  constructor(stretch, isLog) {
    this.stretch = stretch;
    this.isLog = isLog;
    this.first = this.position(stretch.from);
    this.last = this.position(stretch.to);
    this.step = (this.last - this.first) / (stretch.points - 1);
  }

  /** @param {number} value */
  position(value) {
    return this.isLog ? Math.log(value * Math.sign(this.stretch.from)) : value;
  }

  /** @param {number} position */
  value(position) {
    return this.isLog ? Math.sign(this.stretch.from) * Math.exp(position) : position;
  }

  /**
   * From 0 at the outer edge of the first cell to 1 at that of the last.
   * @param {number} position
   */
  share(position) {
    return ((position - this.first) / this.step + 0.5) / this.stretch.points;
  }

  /** @param {number} share */
  positionAt(share) {
    return this.first + (share * this.stretch.points - 0.5) * this.step;
  }

  /**
   * The cell at a share of the way along another scale. `null` beyond the ends.
   * @param {Scale} other
   * @param {number} share
   */
  cellAt(other, share) {
    const offset = other.first - this.first + (share * other.stretch.points - 0.5) * other.step;
    const cell = Math.floor(offset / this.step + 0.5);
    return cell >= 0 && cell < this.stretch.points ? cell : null;
  }

  /** @param {number} cell */
  middle(cell) {
    return this.first + cell * this.step;
  }

  /**
   * The distance from a cell's value to its neighbour's.
   * @param {number} cell
   */
  gap(cell) {
    return this.isLog ? this.value(this.middle(cell)) * this.step : this.step;
  }
}

/**
 * @param {Outline} outline
 * @param {string} key
 */
export const inputOf = (outline, key) => outline.inputs.find((input) => input.key === key);

/**
 * @param {Outline} outline
 * @param {Plane} plane
 * @param {Stretch[]} stretches By default the plane's own.
 */
export function scalesOf(outline, plane, stretches = plane.sides) {
  return plane.sides.map((side, k) => new Scale(stretches[k], inputOf(outline, side.input)?.is_log ?? false));
}

/**
 * The plane stretched by `factor` about the shares in `pivot`, and then shifted by those in `shift`.
 * @param {Outline} outline
 * @param {Plane} plane
 * @param {{ factor?: number, pivot?: number[], shift?: number[] }} move
 * @returns {Plane}
 */
export function moved(outline, plane, { factor = 1, pivot = [0.5, 0.5], shift = [0, 0] }) {
  const scales = scalesOf(outline, plane);
  const least = scales.map((scale, k) => {
    const own = inputOf(outline, plane.sides[k].input)?.side ?? scale.stretch;
    const sizes = [scale.first, scale.last, ...(scale.isLog ? [1] : [own.from, own.to])];
    return (FINEST * Math.max(...sizes.map(Math.abs))) / Math.abs(scale.step);
  });
  const allowed = Math.max(factor, Math.min(1, Math.max(...least)));
  const [across, up] = scales.map((scale, k) => {
    const fixed = scale.positionAt(pivot[k]);
    const by = shift[k] * scale.stretch.points * scale.step * allowed;
    const end = (/** @type {number} */ position) => scale.value(position + ((position - fixed) * (allowed - 1) + by));
    return { ...plane.sides[k], from: end(scale.first), to: end(scale.last) };
  });
  const isHeld = (/** @type {Side} */ side, /** @type {number} */ k) =>
    [side.from, side.to].every((end) => Math.abs(end) < LARGEST && (!scales[k].isLog || Math.abs(end) > 1 / LARGEST));
  return [across, up].every(isHeld) ? { ...plane, sides: [across, up] } : plane;
}

/**
 * The study's own map, or else one of its first inputs.
 * @param {Outline} outline
 * @returns {Plane}
 */
export function firstPlane(outline) {
  const rank = (/** @type {Input} */ input) => (input.is_swept ? 0 : input.key.startsWith("initial.") ? 1 : 2);
  const likeliest = outline.inputs.toSorted((one, other) => rank(one) - rank(other));
  const inputs = outline.plane?.flatMap((key) => inputOf(outline, key) ?? []) ?? likeliest;
  const samples = outline.plane || outline.samples === null ? null : Math.min(outline.samples, USUAL_SAMPLES);
  const [across, up] = inputs.map(({ side }) => (samples ? { ...side, points: POINTS_WITH_SAMPLES } : side));
  return { sides: [across, up], column: outline.columns[0], log: null, samples };
}

/**
 * The plane over the whole ranges of its inputs.
 * @param {Outline} outline
 * @param {Plane} plane
 * @returns {Plane}
 */
export function whole(outline, plane) {
  const [across, up] = plane.sides.map((side) => ({
    ...(inputOf(outline, side.input)?.side ?? side),
    points: side.points,
  }));
  return { ...plane, sides: [across, up] };
}

/**
 * In each cell. `null` if the study has none, or if the map's axes take the place of all that is random.
 * @param {Outline} outline
 * @param {Plane} plane
 */
export function samplesOf(outline, plane) {
  const isRandom = outline.draws.some((key) => plane.sides.every((side) => side.input !== key));
  return isRandom ? (plane.samples ?? outline.samples) : null;
}
