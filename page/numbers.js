// Numbers as people read and type them.

/**
 * @param {number} value
 * @param {number} digits The most that are significant.
 */
export function brief(value, digits = 6) {
  const rounded = Number(value.toPrecision(Math.min(17, Math.max(1, digits))));
  const size = Math.abs(rounded);
  const isPlain = size === 0 || (size >= 1e-3 && size < 10 ** Math.max(5, digits));
  return (isPlain ? String(rounded) : rounded.toExponential().replace("e+", "e")).replace(/^-/, "−");
}

/**
 * With all its digits.
 * @param {number} value
 */
export const exact = (value) => brief(value, value.toExponential().replace(/e.*|\D/g, "").length);

/**
 * With enough digits to tell it from a value that is `step` away.
 * @param {number} value
 * @param {number} step
 */
export function apart(value, step) {
  const size = Math.abs(value / step);
  return size < 1e-6 ? "0" : brief(value, Math.max(3, Math.ceil(Math.log10(size)) + 2));
}

/**
 * What a field holds. If that is no number, the field says so.
 * @param {HTMLInputElement} field
 */
export function typed(field) {
  const text = field.value.trim().replaceAll("−", "-");
  const value = text === "" ? Number.NaN : Number(text);
  const isNumber = Number.isFinite(value);
  field.setCustomValidity(isNumber ? "" : "Expected a number, such as 2.5 or 1e-3.");
  field.reportValidity();
  return isNumber ? value : null;
}

/**
 * Shows a value, unless the user is typing there.
 * @param {HTMLInputElement} field
 * @param {string} text
 */
export function fill(field, text) {
  if (field.dataset.shown === text && field === document.activeElement) return;
  field.dataset.shown = text;
  field.value = text;
  // A field that is too narrow would hide the exponent.
  field.classList.toggle("long", text.length > 8);
  field.setCustomValidity("");
}

/**
 * The least of 1, 2 and 5 times a power of ten that is at least `size`.
 * @param {number} size
 */
export function roundStep(size) {
  const exponent = Math.floor(Math.log10(size));
  const steps = [1, 2, 5, 10].map((multiple) => Number(`${multiple}e${exponent}`));
  return steps.find((step) => step >= size) ?? size;
}
