// Keeps the page's state in its address, after the #, which the browser sends to no server.

/** Steps of one gesture that are further apart than this get separate entries in the history. */
const GESTURE_MS = 700;
/** Safari refuses to have its address changed much more often. */
const WRITE_MS = 350;

/** @param {State} state */
function encoded(state) {
  if (state.is_gallery) return "#gallery";
  const keys = new URLSearchParams();
  if (state.study !== null) keys.set("study", state.study);
  if (state.shows_map !== null) keys.set("show", state.shows_map ? "map" : "figures");
  if (state.plane) {
    const { sides, column, log, samples } = state.plane;
    for (const [k, name] of ["across", "up"].entries()) {
      keys.set(name, [sides[k].input, sides[k].from, sides[k].to, sides[k].points].join("*"));
    }
    keys.set("column", column);
    if (log !== null) keys.set("log", String(log));
    if (samples !== null) keys.set("samples", String(samples));
  }
  for (const [key, value] of Object.entries(state.values)) keys.set(key, String(value));
  for (const pin of state.pins) keys.append("pin", JSON.stringify(pin));
  if (state.base !== null) keys.set("base", String(state.base));
  if (state.text !== null) keys.set("text", state.text);
  if (state.draft !== null) keys.set("draft", state.draft);
  return `#${keys}`;
}

/**
 * @param {string | null} text
 * @returns {Side | null}
 */
function side(text) {
  const [input, ...numbers] = (text ?? "").split("*");
  const [from, to, points] = numbers.map(Number);
  return [from, to, points].every(Number.isFinite) && from !== to && points >= 2 ? { input, from, to, points } : null;
}

/**
 * @param {string} text
 * @returns {Pin[]}
 */
function pin(text) {
  try {
    const { values, map, cell, number, slot, is_kept } = JSON.parse(text);
    const isSound = Object.values(values).every(Number.isFinite) && (map === null || map.sides.length === cell.length);
    return isSound ? [{ values, map, cell, number, slot, is_kept }] : [];
  } catch {
    // An address may have been cut short.
    return [];
  }
}

/** @returns {State} */
export function readAddress() {
  const keys = new URLSearchParams(location.hash.slice(1));
  const across = side(keys.get("across"));
  const up = side(keys.get("up"));
  const column = keys.get("column");
  const log = keys.has("log") ? keys.get("log") === "true" : null;
  const values = [...keys].filter(([key, value]) => key.includes(".") && Number.isFinite(Number(value)));
  return {
    is_gallery: keys.has("gallery"),
    study: keys.get("study"),
    text: keys.get("text"),
    draft: keys.get("draft"),
    base: keys.has("base") ? Number(keys.get("base")) : null,
    values: Object.fromEntries(values.map(([key, value]) => [key, Number(value)])),
    shows_map: keys.has("show") ? keys.get("show") === "map" : null,
    plane:
      across && up && column
        ? { sides: [across, up], column, log, samples: Number(keys.get("samples")) || null }
        : null,
    pins: keys.getAll("pin").flatMap(pin),
  };
}

export class Address {
  /** @param {() => void} onNavigation */
  constructor(onNavigation) {
    this.gesture = "";
    this.lastStep = 0;
    this.timer = 0;
    /** @type {string | null} */
    this.waiting = null;
    addEventListener("popstate", () => {
      this.waiting = null;
      this.gesture = "";
      onNavigation();
    });
  }

  flush() {
    clearTimeout(this.timer);
    this.timer = 0;
    if (this.waiting !== null) history.replaceState(null, "", this.waiting);
    this.waiting = null;
  }

  /**
   * Changes the present entry of the history.
   * @param {State} state
   */
  amend(state) {
    this.waiting = encoded(state);
    this.flush();
  }

  /**
   * @param {State} state
   * @param {string} gesture
   */
  record(state, gesture) {
    const goesOn = gesture !== "" && gesture === this.gesture && performance.now() - this.lastStep < GESTURE_MS;
    this.gesture = gesture;
    this.lastStep = performance.now();
    if (goesOn) {
      this.waiting = encoded(state);
      this.timer ||= setTimeout(() => this.flush(), WRITE_MS);
    } else {
      this.flush();
      history.pushState(null, "", encoded(state));
    }
  }
}
