// The pictures of a replay: two columns against each other, and the mechanism.

import { make } from "./dom.js";
import { blank, dot, Frame } from "./frame.js";
import { extent } from "./path.js";
import { color, onThemeChange } from "./theme.js";

/** @typedef {{ path: import("./path.js").Path, slot: number }} Played */

/** The share of a path that trails behind a mechanism's last point. */
const TRAIL = 0.06;
/** More iterates than this get smaller dots. */
const MANY_ITERATES = 500;

/**
 * Joins points, but for those that would add nothing within a pixel. A point that is not finite breaks the line.
 * @param {CanvasRenderingContext2D} context
 * @param {number} first
 * @param {number} last
 * @param {(row: number) => [number, number]} pixel
 */
function trace(context, first, last, pixel) {
  context.beginPath();
  /** @type {[number, number] | null} */
  let before = null;
  for (let row = first; row <= last; row++) {
    const at = pixel(row);
    if (!Number.isFinite(at[0] + at[1])) before = null;
    else if (!before || row === last || Math.abs(at[0] - before[0]) + Math.abs(at[1] - before[1]) > 0.7) {
      context[before ? "lineTo" : "moveTo"](...at);
      before = at;
    }
  }
  context.stroke();
}

export class CurvePlot {
  /**
   * @param {HTMLElement} host
   * @param {string} name
   */
  constructor(host, name) {
    this.frame = new Frame(host, name, () => this.drawCurves());
    /** The curves are drawn once, and copied under each frame's dots. */
    this.curves = make("canvas");
    /** @type {(Played & { columns: Float64Array[] })[]} */
    this.shown = [];
    /** @type {(Label | string)[]} */
    this.labels = ["", ""];
    /** @type {number[][]} */
    this.ends = [];
    this.time = 0;
  }

  /**
   * @param {Played[]} played
   * @param {(number | null)[]} components Across and up. `null` is the time.
   */
  show(played, components) {
    const columnsOf = (/** @type {Played} */ { path }) =>
      components.map((k) => (k === null ? path.times : path.components[k]));
    this.shown = played.map((one) => ({ ...one, columns: columnsOf(one) }));
    this.labels = components.map((k) =>
      k === null ? [["t", { is_italic: true, level: "base" }]] : played[0].path.about.names[k][1],
    );
    this.ends = components.map((k, side) =>
      extent(
        this.shown.map(({ columns }) => columns[side]),
        k === null ? 0 : 0.06,
      ),
    );
    this.drawCurves();
  }

  /** @param {Float64Array[]} columns */
  pixels([xs, ys]) {
    const { clientWidth, clientHeight } = this.frame.canvas;
    const [[left, right], [bottom, top]] = this.ends;
    /** @type {(row: number) => [number, number]} */
    return (row) => [
      ((xs[row] - left) / (right - left)) * clientWidth,
      ((top - ys[row]) / (top - bottom)) * clientHeight,
    ];
  }

  drawCurves() {
    if (this.shown.length === 0) return;
    for (const side of [0, 1]) this.frame.setAxis(side, this.labels[side], this.ends[side]);
    const { context } = blank(this.curves, this.frame.canvas);
    for (const { path, slot, columns } of this.shown) {
      const pixel = this.pixels(columns);
      Object.assign(context, { strokeStyle: color(`pin-${slot}`), fillStyle: color(`pin-${slot}`), lineWidth: 1 });
      if (!path.about.is_discrete) trace(context, 0, path.times.length - 1, pixel);
      else {
        const size = path.times.length > MANY_ITERATES ? 1.5 : 3.5;
        for (const row of path.times.keys()) {
          const [x, y] = pixel(row);
          context.fillRect(x - size / 2, y - size / 2, size, size);
        }
      }
    }
    this.draw(this.time);
  }

  /** @param {number} time */
  draw(time) {
    this.time = time;
    const { context, width, height } = blank(this.frame.canvas);
    context.drawImage(this.curves, 0, 0, width, height);
    for (const { path, slot, columns } of this.shown) {
      dot(context, ...this.pixels(columns)(path.rowAt(time)), 4, color(`pin-${slot}`), color("panel"));
    }
  }
}

export class MechanismPlot {
  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    /** @type {Played[]} */
    this.shown = [];
    /** @type {number[][]} */
    this.ends = [];
    this.time = 0;
    new ResizeObserver(() => this.draw(this.time)).observe(canvas);
    onThemeChange(() => this.draw(this.time));
  }

  /** @param {Played[]} played */
  show(played) {
    this.shown = played.filter(({ path }) => path.points.length > 0);
    this.canvas.hidden = this.shown.length === 0;
    this.ends = [0, 1].map((side) =>
      extent(
        this.shown.flatMap(({ path }) => path.points.filter((_, k) => k % 2 === side)),
        0,
      ),
    );
  }

  /** @param {number} time */
  draw(time) {
    this.time = time;
    if (this.shown.length === 0) return;
    const { context, width, height } = blank(this.canvas);
    const [[left, right], [bottom, top]] = this.ends;
    const scale = Math.min((width - 28) / (right - left), (height - 28) / (top - bottom));
    for (const { path, slot } of this.shown) {
      /** @type {(point: number, row: number) => [number, number]} */
      const pixel = (point, row) => [
        width / 2 + scale * (path.points[2 * point][row] - (left + right) / 2),
        height / 2 - scale * (path.points[2 * point + 1][row] - (bottom + top) / 2),
      ];
      const now = path.rowAt(time);
      const last = path.points.length / 2 - 1;
      const own = color(`pin-${slot}`);
      Object.assign(context, { strokeStyle: own, lineWidth: 1, globalAlpha: 0.4 });
      trace(context, Math.max(0, now - Math.ceil(TRAIL * path.times.length)), now, (row) => pixel(last, row));
      Object.assign(context, { lineWidth: 2.5, globalAlpha: 1 });
      for (const rod of path.about.rods) trace(context, 0, 1, (end) => pixel(rod[end], now));
      dot(context, ...pixel(0, now), 3, color("muted"), color("ground"));
      for (let point = 1; point <= last; point++)
        dot(context, ...pixel(point, now), last > 8 ? 3.5 : 6, own, color("ground"));
    }
  }
}
