// A map's cells, as far as they have come. `src/explore/cells.rs` has their form.

import { make } from "./dom.js";
import { contextOf } from "./frame.js";

export const VALUE = 0;
export const EMPTY = 1;
export const FAILED = 2;
export const FORBIDDEN = 3;
export const FIRST_BASIN = 4;

export class Cells {
  /** @param {[Stretch, Stretch]} sides */
  constructor(sides) {
    this.sides = sides;
    const [width, height] = sides.map((side) => side.points);
    /** These three go row by row from the top. A cell that has not come is transparent. */
    this.image = new ImageData(width, height);
    this.values = new Float64Array(width * height);
    this.classes = new Uint8Array(width * height);
    this.canvas = Object.assign(make("canvas"), { width, height });
  }

  /**
   * @param {CellsMessage | MapMessage} message
   * @param {ArrayBuffer} payload
   */
  add({ are_columns, first }, payload) {
    const { width, height, data } = this.image;
    const count = payload.byteLength / 12;
    const values = new Float64Array(payload, 0, count);
    const colors = new Uint8Array(payload, 8 * count);
    const length = are_columns ? height : width;
    for (let k = 0; k < count; k++) {
      const line = Math.floor((first + k) / length);
      const along = first + k - line * length;
      const at = are_columns ? (height - 1 - along) * width + line : (height - 1 - line) * width + along;
      this.values[at] = values[k];
      this.classes[at] = colors[4 * k + 3];
      for (let channel = 0; channel < 3; channel++) data[4 * at + channel] = colors[4 * k + channel];
      data[4 * at + 3] = 255;
    }
    contextOf(this.canvas).putImageData(this.image, 0, 0);
  }

  /**
   * @param {number} column
   * @param {number} row From the bottom.
   */
  get(column, row) {
    const at = (this.image.height - 1 - row) * this.image.width + column;
    return this.image.data[4 * at + 3] === 0 ? null : { value: this.values[at], kind: this.classes[at] };
  }
}
