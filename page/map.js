// Draws the latest cells where they lie in the present view, with the axes, the pins and the value under the pointer.

import { Cells } from "./cells.js";
import { make, part, same, written } from "./dom.js";
import { blank, dot, Frame } from "./frame.js";
import { listenOn } from "./gestures.js";
import { cellWords, showLegend } from "./legend.js";
import { apart } from "./numbers.js";
import { inputOf, moved, scalesOf, whole } from "./plane.js";
import { color } from "./theme.js";

/** @typedef {import("./plane.js").Scale} Scale */

/**
 * @typedef {object} Picture
 * @property {Outline} outline
 * @property {Plane} plane What it was asked for.
 * @property {Legend} legend
 * @property {Cells} cells
 * @property {Cells | null} sharp The view's own cells, as they come in over a preview.
 * @property {boolean} isPreview
 */

/** @param {Plane} plane */
const inputsOf = (plane) => plane.sides.map((side) => side.input);

export class MapView {
  /**
   * @param {Change} change
   * @param {(cell: [number, number], isKept: boolean) => void} onPick
   */
  constructor(change, onPick) {
    /** @type {{ outline: Outline, plane: Plane, pins: Pin[] } | null} */
    this.present = null;
    /** @type {Picture | null} */
    this.picture = null;
    /** @type {number[] | null} */
    this.pointer = null;
    this.isStale = false;
    this.frame = new Frame(
      part("map-frame"),
      "Map. The arrows pan, plus and minus zoom, and Enter replays the middle cell.",
      () => this.draw(),
    );
    const { canvas } = this.frame;
    canvas.role = "application";
    canvas.tabIndex = 0;

    /** @type {import("./gestures.js").Target} */
    const target = {
      move: (move, gesture) =>
        this.present && change({ plane: moved(this.present.outline, this.present.plane, move) }, gesture),
      showWhole: () => this.present && change({ plane: whole(this.present.outline, this.present.plane) }),
      points: () => this.present?.plane.sides.map((side) => side.points) ?? [1, 1],
      hover: (place) => {
        this.pointer = place;
        this.draw();
      },
      pick: (place, isKept) => {
        const [column, row] = target
          .points()
          .map((points, k) => Math.min(points - 1, Math.max(0, Math.floor((place ?? this.middle())[k] * points))));
        onPick([column, row], isKept);
      },
    };
    listenOn(canvas, target);
    part("zoom-in").addEventListener("click", () => target.move({ factor: 0.5 }, ""));
    part("zoom-out").addEventListener("click", () => target.move({ factor: 2 }, ""));
    part("zoom-home").addEventListener("click", target.showWhole);
    for (const name of ["focus", "blur"]) canvas.addEventListener(name, () => this.draw());
  }

  /** The middle of the middle cell. */
  middle() {
    return this.present?.plane.sides.map(({ points }) => (Math.floor(points / 2) + 0.5) / points) ?? [0.5, 0.5];
  }

  /**
   * @param {Outline} outline
   * @param {Plane} plane
   * @param {Pin[]} pins
   */
  render(outline, plane, pins) {
    this.present = { outline, plane, pins };
    this.draw();
  }

  clear() {
    this.picture = null;
    this.present = null;
    showLegend(null);
  }

  /**
   * @param {MapMessage | CellsMessage} message
   * @param {ArrayBuffer} payload
   * @param {Outline} outline
   * @param {Plane} plane
   */
  receive(message, payload, outline, plane) {
    if (message.kind === "map") {
      const cells = new Cells(message.sides);
      cells.add(message, payload);
      this.picture = { outline, plane, legend: message.legend, cells, sharp: null, isPreview: message.is_preview };
      this.isStale = false;
      showLegend(message.legend);
    } else if (this.picture) {
      this.picture.sharp ??= new Cells(message.sides);
      this.picture.sharp.add(message, payload);
    }
    this.draw();
  }

  draw() {
    if (!this.present) return;
    const { picture, frame } = this;
    // A picture of other inputs keeps its own axes until the new one comes.
    const { outline, plane } =
      picture && !same(inputsOf(picture.plane), inputsOf(this.present.plane)) ? picture : this.present;
    const scales = scalesOf(outline, plane);
    const labels = picture?.legend.axes ?? plane.sides.map((side) => inputOf(outline, side.input)?.name ?? "");
    for (const [k, scale] of scales.entries()) {
      frame.setAxis(
        k,
        labels[k],
        [0, 1].map((share) => scale.value(scale.positionAt(share))),
        scale.isLog,
      );
    }
    const { context, width, height } = blank(frame.canvas);
    /** @type {(positions: number[]) => [number, number]} */
    const pixel = ([x, y]) => [scales[0].share(x) * width, (1 - scales[1].share(y)) * height];
    if (picture) {
      for (const cells of [picture.cells, picture.sharp ?? []].flat()) {
        const own = scalesOf(picture.outline, picture.plane, cells.sides);
        const [left, top] = pixel([own[0].positionAt(0), own[1].positionAt(1)]);
        const [right, bottom] = pixel([own[0].positionAt(1), own[1].positionAt(0)]);
        // Cells that are smaller than a pixel are averaged, and larger ones keep their edges.
        context.imageSmoothingEnabled = Math.abs(right - left) * devicePixelRatio < cells.sides[0].points;
        context.save();
        context.transform(right - left, 0, 0, bottom - top, left, top);
        context.drawImage(cells.canvas, 0, 0, 1, 1);
        context.restore();
      }
      drawLayers(context, picture.legend, (values) => pixel(values.map((value, k) => scales[k].position(value))));
    }
    for (const { map, cell, slot } of this.present.pins) {
      if (!map || !cell || !same(inputsOf(map), inputsOf(plane))) continue;
      const [x, y] = pixel(scalesOf(outline, map).map((scale, k) => scale.middle(cell[k])));
      dot(context, x, y, 6.5, "#fff", "#000");
      dot(context, x, y, 4.5, color(`pin-${slot}`), "#fff");
    }
    const middle = this.middle();
    const isByKeys = !this.pointer && frame.canvas.matches(":focus-visible");
    if (isByKeys) drawCross(context, middle[0] * width, (1 - middle[1]) * height);
    // A screen reader says the value once the view is finished.
    part("readout").ariaLive = isByKeys && !this.isStale && !picture?.isPreview ? "polite" : "off";
    part("readout").replaceChildren(...this.readout(scales, this.pointer ?? middle));
  }

  /**
   * @param {Scale[]} scales
   * @param {number[]} place
   */
  readout(scales, place) {
    const { picture } = this;
    if (!picture) return [];
    for (const cells of [picture.sharp ?? [], picture.cells].flat()) {
      const own = scalesOf(picture.outline, picture.plane, cells.sides);
      const [column, row] = own.map((scale, k) => scale.cellAt(scales[k], place[k]));
      const cell = column !== null && row !== null && cells.get(column, row);
      if (!cell) continue;
      const inputs = [column, row].map((point, k) => {
        const value = apart(own[k].value(own[k].middle(point)), own[k].gap(point));
        return make("span", "", ...written(picture.legend.axes[k]), ` = ${value}`);
      });
      const state = this.isStale
        ? "of the last view"
        : picture.isPreview
          ? "not yet checked"
          : this.pointer
            ? ""
            : "in the middle";
      return [...inputs, make("strong", "", ...cellWords(picture.legend, cell)), make("span", "muted", state)];
    }
    return [];
  }
}

/**
 * Draws a path with a white edge, which keeps it in sight on any colour.
 * @param {CanvasRenderingContext2D} context
 * @param {string} stroke
 */
function strokeWithHalo(context, stroke) {
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 3.5 }).stroke();
  Object.assign(context, { strokeStyle: stroke, lineWidth: 1.5 }).stroke();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 */
function drawCross(context, x, y) {
  context.beginPath();
  for (const [across, down] of [
    [1, 0],
    [-1, 0],
    [0, 1],
    [0, -1],
  ]) {
    context.moveTo(x + 4 * across, y + 4 * down);
    context.lineTo(x + 12 * across, y + 12 * down);
  }
  strokeWithHalo(context, "#000");
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Legend} legend
 * @param {(values: number[]) => [number, number]} pixel
 */
function drawLayers(context, legend, pixel) {
  for (const { style, color, points } of legend.layers) {
    const pixels = points.map(([x, y]) => (x === null || y === null ? null : pixel([x, y])));
    if (typeof style !== "string") {
      const [fill, edge] = "open" in style ? ["#fff", color] : [color, "#fff"];
      for (const at of pixels) if (at) dot(context, ...at, 3.5, fill, edge);
      continue;
    }
    context.beginPath();
    for (const [k, at] of pixels.entries()) if (at) context[pixels[k - 1] ? "lineTo" : "moveTo"](...at);
    context.setLineDash(style === "dashed" ? [7, 7] : []);
    strokeWithHalo(context, color);
    context.setLineDash([]);
  }
}
