// Light or dark: as the system says, until the user chooses.

import { make, part } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const button = part("theme");
/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, string>} */
const colors = new Map();

function isDark() {
  const chosen = document.documentElement.style.colorScheme;
  return chosen ? chosen === "dark" : system.matches;
}

function renew() {
  button.textContent = isDark() ? "Light" : "Dark";
  colors.clear();
  for (const listener of listeners) listener();
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  listeners.push(listener);
}

/**
 * One of the style sheet's colours, as a canvas takes it.
 * @param {string} name
 */
export function color(name) {
  let found = colors.get(name);
  if (found === undefined) {
    const probe = document.body.appendChild(make("span"));
    probe.style.color = `var(--${name})`;
    found = getComputedStyle(probe).color;
    probe.remove();
    colors.set(name, found);
  }
  return found;
}

/** A frame in a notebook may have no storage. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

document.documentElement.style.colorScheme = storage()?.getItem("theme") ?? "";
system.addEventListener("change", renew);
button.addEventListener("click", () => {
  const chosen = isDark() ? "light" : "dark";
  document.documentElement.style.colorScheme = chosen;
  storage()?.setItem("theme", chosen);
  renew();
});
renew();
