// The one message that floats over the page.

import { part } from "./dom.js";

const box = part("notice");
const button = part("notice-action");
let owner = "";

/**
 * @param {string} from Who may withdraw it.
 * @param {string} text
 * @param {{ isFailure?: boolean, action?: string, act?: () => void }} manner
 */
export function tell(from, text, { isFailure = false, action = "Close", act = () => {} } = {}) {
  owner = from;
  part("notice-text").textContent = text;
  box.classList.toggle("failure", isFailure);
  box.hidden = false;
  button.textContent = action;
  button.onclick = () => {
    box.hidden = true;
    act();
  };
}

/** @param {string} from */
export function withdraw(from) {
  if (owner === from) box.hidden = true;
}
