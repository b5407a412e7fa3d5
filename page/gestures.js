// Turns mouse, touch and keys on the map into moves, hovers and picks. Places are shares of the canvas, from its bottom left.

/** A press that moves fewer pixels than this is a click. */
const CLICK_PIXELS = 5;
const KEY_SHIFT = 0.1;
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
/** @type {Record<string, number>} */
const ZOOMS = { "+": 0.5, "=": 0.5, "-": 2, _: 2 };

/**
 * @typedef {object} Target
 * @property {(move: { factor?: number, pivot?: number[], shift?: number[] }, gesture: string) => void} move
 * @property {(place: number[] | null) => void} hover
 * @property {(place: number[] | null, isKept: boolean) => void} pick `null` is the middle.
 * @property {() => void} showWhole
 * @property {() => number[]} points
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Target} target
 */
export function listenOn(canvas, target) {
  /** @type {Map<number, number[]>} */
  const pressed = new Map();
  let origin = [0, 0];
  let hasMoved = false;

  /** @param {MouseEvent} event */
  function placeOf(event) {
    const box = canvas.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
  }

  /** The middle of the first two fingers, and how far they are apart. */
  function grip() {
    const [one, other = one] = [...pressed.values()];
    const middle = [0, 1].map((k) => (one[k] + other[k]) / 2);
    return { middle, spread: Math.hypot(one[0] - other[0], one[1] - other[1]) };
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, placeOf(event));
    hasMoved = pressed.size > 1;
    origin = [event.clientX, event.clientY];
    target.hover(placeOf(event));
  });

  canvas.addEventListener("pointermove", (event) => {
    target.hover(placeOf(event));
    if (!pressed.has(event.pointerId)) return;
    hasMoved ||= Math.hypot(event.clientX - origin[0], event.clientY - origin[1]) >= CLICK_PIXELS;
    if (!hasMoved) return;
    const before = grip();
    pressed.set(event.pointerId, placeOf(event));
    const after = grip();
    const factor = before.spread > 0 && after.spread > 0 ? before.spread / after.spread : 1;
    const shift = [0, 1].map((k) => before.middle[k] - after.middle[k]);
    target.move({ factor, pivot: before.middle, shift }, "drag");
  });

  canvas.addEventListener("pointerup", (event) => {
    if (pressed.delete(event.pointerId) && !hasMoved) target.pick(placeOf(event), event.shiftKey);
  });
  canvas.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  canvas.addEventListener("pointerleave", (event) => {
    // A finger cannot hover, so the value of its last touch stays.
    if (event.pointerType !== "touch") target.hover(null);
  });

  const onWheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32);
    // A pinch on a touchpad comes as small turns of the wheel, with Ctrl.
    const doublings = Math.max(-1, Math.min(1, pixels / (event.ctrlKey ? 80 : 240)));
    if (doublings !== 0) target.move({ factor: 2 ** doublings, pivot: placeOf(event) }, "wheel");
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  canvas.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { key, shiftKey } = event;
    if (key in ARROWS) {
      const shift = ARROWS[key].map((sign, k) => sign * (shiftKey ? 1 / target.points()[k] : KEY_SHIFT));
      target.move({ shift }, "keys");
    } else if (key in ZOOMS) target.move({ factor: ZOOMS[key] }, "keys");
    else if (key === "Home" || key === "0") target.showWhole();
    else if (key === "Enter" || key === " ") target.pick(null, shiftKey);
    else return;
    target.hover(null);
    event.preventDefault();
  });
}
