// A canvas with an axis along two of its edges.

import { make, written } from "./dom.js";
import { onThemeChange } from "./theme.js";
import { ticksBetween } from "./ticks.js";

/** The pixels that a tick's label needs, across and up. */
const TICK_ROOM = [64, 32];

/**
 * Clears a canvas, and gives it the screen's resolution. The context then counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLCanvasElement} sized The canvas whose size it takes.
 */
export function blank(canvas, sized = canvas) {
  const size = [sized.clientWidth, sized.clientHeight];
  const [width, height] = size.map((length) => Math.max(1, Math.round(length * devicePixelRatio)));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = contextOf(canvas);
  context.resetTransform();
  context.clearRect(0, 0, width, height);
  context.scale(width / Math.max(1, size[0]), height / Math.max(1, size[1]));
  context.lineJoin = "round";
  context.lineCap = "round";
  return { context, width: size[0], height: size[1] };
}

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw");
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 * @param {string} fill
 * @param {string} edge
 */
export function dot(context, x, y, radius, fill, edge) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: fill, strokeStyle: edge, lineWidth: 1.5 });
  context.fill();
  context.stroke();
}

/** @param {Tick[]} ticks */
export function tickMarks(ticks) {
  return ticks.map(({ at, label }) => {
    const mark = make("span", "", ...written(label));
    mark.style.setProperty("--at", `${100 * at}%`);
    return mark;
  });
}

export class Frame {
  /**
   * @param {HTMLElement} host
   * @param {string} name What a screen reader calls the canvas.
   * @param {() => void} redraw
   */
  constructor(host, name, redraw) {
    this.canvas = make("canvas");
    this.canvas.role = "img";
    this.canvas.ariaLabel = name;
    this.ticks = ["across", "up"].map((side) => make("div", `${side} ticks`));
    this.labels = ["across", "up"].map((side) => make("div", `${side} axis-label`));
    host.classList.add("frame");
    host.append(this.canvas, ...this.ticks, ...this.labels);
    new ResizeObserver(redraw).observe(this.canvas);
    onThemeChange(redraw);
  }

  /**
   * @param {number} side 0 across, and 1 up.
   * @param {Label | string} label
   * @param {number[]} ends
   * @param {boolean} isLog
   */
  setAxis(side, label, ends, isLog = false) {
    const length = side === 0 ? this.canvas.clientWidth : this.canvas.clientHeight;
    const { ticks, note } = ticksBetween(ends, isLog, Math.min(10, Math.max(4, length / TICK_ROOM[side])));
    if (side === 1) {
      // The count here is fixed, or the room for the labels would change the labels.
      const isLong = ticksBetween(ends, isLog, 10).ticks.some((tick) => tick.label.length > 6);
      this.canvas.parentElement?.classList.toggle("has-long-ticks", isLong);
    }
    this.ticks[side].replaceChildren(...tickMarks(ticks));
    this.labels[side].replaceChildren(...written(label), note);
  }
}
