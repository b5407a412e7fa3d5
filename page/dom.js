// Makes and finds elements. Text only ever becomes a text node, so no name or message is read as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page lacks #${id}`);
  return element;
}

/** @param {string} id */
export const part = (id) => find(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {Label | string} label
 * @returns {(Node | string)[]}
 */
export function written(label) {
  if (typeof label === "string") return [label];
  return label.map(([text, face]) => {
    const inner = face.is_italic ? make("i", "", text) : text;
    return face.level === "base" ? inner : make(face.level === "subscript" ? "sub" : "sup", "", inner);
  });
}

/**
 * Leaves the options alone if they are the same, so that an open list stays open.
 * @param {HTMLSelectElement} select
 * @param {[string, string][]} options Each a value and its text.
 * @param {string} chosen
 */
export function offer(select, options, chosen) {
  const present = [...select.options].map((option) => [option.value, option.text]);
  if (!same(present, options)) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.value = chosen;
}

/**
 * @param {string[][]} rows
 * @param {boolean} hasHeader
 */
export function table(rows, hasHeader) {
  const cell = (/** @type {string} */ text, /** @type {boolean} */ isHead) => make(isHead ? "th" : "td", "", text);
  const line = (/** @type {string[]} */ row, /** @type {number} */ k) =>
    make("tr", "", ...row.map((text, column) => cell(text, hasHeader ? k === 0 : column === 0)));
  return make("table", hasHeader ? "" : "facts", ...rows.map(line));
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function download(blob, name) {
  const link = make("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

/**
 * For plain data.
 * @param {unknown} one
 * @param {unknown} other
 */
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
