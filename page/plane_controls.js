// The controls that choose a map's inputs, their ranges, its column and its cells.

import { find, offer, part } from "./dom.js";
import { apart, fill, typed } from "./numbers.js";
import { firstPlane, inputOf, samplesOf, scalesOf } from "./plane.js";

const SIDES = ["across", "up"];
const ENDS = /** @type {const} */ (["from", "to"]);
const POINTS = [64, 128, 256, 512, 1024, 2048];

/** @param {Input} input */
export const nameOf = (input) => (input.key.startsWith("initial.") ? `initial ${input.name}` : input.name);

/** @param {string} id */
const select = (id) => find(id, HTMLSelectElement);
/** @param {string} id */
const field = (id) => find(id, HTMLInputElement);

export class PlaneControls {
  /** @param {Change} change */
  constructor(change) {
    /** @type {{ outline: Outline, plane: Plane } | null} */
    this.present = null;
    /** @type {(id: string, edit: (plane: Plane, outline: Outline) => Partial<Plane> | null) => void} */
    const on = (id, edit) =>
      part(id).addEventListener("change", () => {
        const changes = this.present && edit(this.present.plane, this.present.outline);
        if (this.present && changes) change({ plane: { ...this.present.plane, ...changes } });
      });
    /** @type {(plane: Plane, k: number, side: Side) => Partial<Plane>} */
    const withSide = ({ sides }, k, side) => ({ sides: k === 0 ? [side, sides[1]] : [sides[0], side] });

    for (const [k, id] of SIDES.entries()) {
      on(id, (plane, outline) => {
        const input = inputOf(outline, select(id).value);
        if (input?.key === plane.sides[1 - k].input) return { sides: [plane.sides[1], plane.sides[0]] };
        return input ? withSide(plane, k, { ...input.side, points: plane.sides[k].points }) : null;
      });
      for (const end of ENDS) {
        on(`${id}-${end}`, (plane, outline) => {
          const value = typed(field(`${id}-${end}`));
          if (value === null) return null;
          const side = { ...plane.sides[k], [end]: value };
          const fault = whyUnusable(side, inputOf(outline, side.input));
          field(`${id}-${end}`).setCustomValidity(fault);
          return field(`${id}-${end}`).reportValidity() ? withSide(plane, k, side) : null;
        });
      }
    }
    on("column", () => ({ column: select("column").value, log: null }));
    on("scale", () => ({ log: select("scale").value === "" ? null : select("scale").value === "true" }));
    on("points", ({ sides }) => {
      const [across, up] = select("points").value.split(" × ").map(Number);
      return {
        sides: [
          { ...sides[0], points: across },
          { ...sides[1], points: up },
        ],
      };
    });
    on("samples", () =>
      field("samples").reportValidity() ? { samples: Number(field("samples").value) || null } : null,
    );
  }

  /**
   * @param {Outline} outline
   * @param {Plane} plane
   */
  render(outline, plane) {
    this.present = { outline, plane };
    const scales = scalesOf(outline, plane);
    for (const [k, id] of SIDES.entries()) {
      const side = plane.sides[k];
      offer(
        select(id),
        outline.inputs.map((input) => [input.key, nameOf(input)]),
        side.input,
      );
      for (const [position, end] of ENDS.entries()) {
        fill(field(`${id}-${end}`), apart(side[end], scales[k].gap(position * (side.points - 1))));
      }
    }
    offer(
      select("column"),
      outline.columns.map((column) => [column, column]),
      plane.column,
    );
    // Attractors have a colour each, and no scale.
    select("scale").disabled = plane.column === "attractor";
    select("scale").value = String(plane.log ?? "");
    const size = (/** @type {Plane} */ { sides }) => sides.map((side) => side.points).join(" × ");
    const sizes = new Set([...POINTS.map((points) => `${points} × ${points}`), size(firstPlane(outline)), size(plane)]);
    const sorted = [...sizes].sort((one, other) => Number.parseInt(one, 10) - Number.parseInt(other, 10));
    offer(
      select("points"),
      sorted.map((text) => [text, text]),
      size(plane),
    );
    part("samples-row").hidden = samplesOf(outline, plane) === null;
    fill(field("samples"), String(samplesOf(outline, plane) ?? ""));
  }
}

/**
 * @param {Side} side
 * @param {Input | undefined} input
 */
function whyUnusable({ from, to }, input) {
  if (from === to) return "The two ends must differ.";
  return input?.is_log && Math.sign(from) !== Math.sign(to) ? "On a logarithmic axis both ends have one sign." : "";
}
