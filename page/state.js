// What follows from the page's state and the study's outline.

import { same } from "./dom.js";
import { firstPlane, inputOf } from "./plane.js";

/**
 * `null` if the figures are shown.
 * @param {State} state
 * @param {Outline} outline
 */
export function planeOf(state, outline) {
  return outline.can_map && (state.shows_map ?? outline.opens_on_map) ? (state.plane ?? firstPlane(outline)) : null;
}

/**
 * The inputs that have sliders. A map holds the study's other axes at one value, and the figures sweep them.
 * @param {Outline} outline
 * @param {Plane | null} plane
 */
export function sliderInputs(outline, plane) {
  const isHeld = (/** @type {Input} */ input) =>
    plane ? plane.sides.every((side) => side.input !== input.key) : !input.is_swept;
  return outline.inputs.filter((input) => input.value !== null && isHeld(input));
}

/**
 * @param {State} state
 * @param {Outline} outline
 * @returns {View}
 */
export function viewOf(state, outline) {
  const map = planeOf(state, outline);
  const moved = sliderInputs(outline, map).filter((input) => input.key in state.values);
  const values = Object.fromEntries(moved.map(({ key }) => [key, state.values[key]]));
  return { study: state.study, text: state.text, values, map };
}

/**
 * The state for a new text. What the user has just typed outranks what they chose before.
 * @param {State} state
 * @param {string} text
 * @param {Outline} before
 * @param {Outline} after
 * @returns {State}
 */
export function withText(state, text, before, after) {
  const sound = text === after.original && text === (after.saved ?? text) ? null : text;
  if (sound === state.text) return { ...state, draft: null };
  const isUnchanged = (/** @type {string} */ key) => same(inputOf(before, key), inputOf(after, key));
  const values = Object.fromEntries(Object.entries(state.values).filter(([key]) => isUnchanged(key)));
  let { plane } = state;
  if (plane && !(same(before.plane, after.plane) && plane.sides.every((side) => isUnchanged(side.input)))) plane = null;
  if (plane && !(after.columns.includes(plane.column) && before.columns[0] === after.columns[0])) {
    plane = { ...plane, column: after.columns[0], log: null };
  }
  if (plane && before.samples !== after.samples) plane = { ...plane, samples: firstPlane(after).samples };
  return { ...state, text: sound, draft: null, values, plane, pins: [] };
}
