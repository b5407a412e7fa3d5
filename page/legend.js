// The map's title, colour bar and keys, and the words for one cell.

import { EMPTY, FAILED, FIRST_BASIN, FORBIDDEN, VALUE } from "./cells.js";
import { make, part, written } from "./dom.js";
import { tickMarks } from "./frame.js";
import { brief } from "./numbers.js";

/**
 * @param {string} color
 * @param {string} shape
 */
export function swatch(color, shape) {
  const element = make("span", `swatch ${shape}`);
  element.style.color = color;
  return element;
}

/** @param {NonNullable<Legend["bar"]>} bar */
function barParts({ label, colors, ticks, beyond }) {
  const strip = make("div", "colors");
  strip.style.background = `linear-gradient(to top, ${colors.join(",")})`;
  for (const [end, name] of ["under", "over"].entries()) {
    if (beyond[end]) strip.appendChild(make("span", name)).style.background = colors[end * (colors.length - 1)];
  }
  return [strip, make("div", "ticks", ...tickMarks(ticks)), make("div", "axis-label", ...written(label))];
}

/** @param {Legend | null} legend */
export function showLegend(legend) {
  part("map-title").replaceChildren(...written(legend?.title ?? ""));
  part("bar").hidden = !legend?.bar;
  part("bar").replaceChildren(...(legend?.bar ? barParts(legend.bar) : []));
  const widths = [...part("bar").querySelectorAll(".ticks > span")].map((tick) => tick.clientWidth);
  part("map").style.setProperty("--longest-tick", `${Math.max(0, ...widths)}px`);
  const shape = (/** @type {Style} */ style) => (style === "swatch" ? "" : typeof style === "string" ? "line" : "dot");
  const keys = (legend?.keys ?? []).map((key) =>
    make("li", "", swatch(key.color, shape(key.style)), ...written(key.label)),
  );
  const notes = (legend?.notes ?? []).map((note) => make("li", "", ...written(note)));
  part("keys").replaceChildren(...keys, ...notes);
}

/**
 * @param {Legend} legend
 * @param {{ value: number, kind: number }} cell
 * @returns {(Node | string)[]}
 */
export function cellWords(legend, { value, kind }) {
  // In a deep zoom, all cells share their first digits.
  const [low, high] = legend.bar?.ends ?? [0, 0];
  const shared = high > low ? Math.log10(Math.abs(low) / (high - low)) : 0;
  const digits = Math.max(7, Math.ceil(shared) + 4);
  const number = legend.bar ? [...written(legend.bar.name), ` = ${brief(value, digits)}`] : [];
  if (kind === VALUE) return number;
  if (kind === EMPTY) return written(legend.empty);
  if (kind === FAILED) return ["failed"];
  if (kind === FORBIDDEN) return ["forbidden start"];
  return [...written(legend.basins[kind - FIRST_BASIN] ?? ""), ...(legend.bar ? [", ", ...number] : [])];
}
