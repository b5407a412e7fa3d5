// The menu that downloads a view's picture, table or study.

import { download, find } from "./dom.js";
import { tell, withdraw } from "./notice.js";
import { call } from "./server.js";

/** @type {AbortController | null} */
let running = null;

/**
 * @param {View} view
 * @param {string} format
 */
async function save(view, format) {
  running?.abort();
  const own = new AbortController();
  running = own;
  const progress = (/** @type {number} */ share) =>
    tell("export", `Running the view for its ${format.toUpperCase()}: ${Math.floor(100 * share)}%`, {
      action: "Cancel",
      act: () => own.abort(),
    });
  /** @type {ArrayBuffer[]} */
  const pieces = [];
  /** @type {Listener} */
  const listener = (message, payload) => {
    if (message.kind === "progress") progress(message.share);
    if (message.kind === "piece") pieces.push(payload);
    if (message.kind === "file") download(new Blob(pieces, { type: "application/octet-stream" }), message.name);
  };
  const failure = await call("export", { view, format }, listener, own.signal);
  withdraw("export");
  if (failure) tell("export", failure.message, { isFailure: true });
}

/** @param {() => View | null} presentView */
export function offerExports(presentView) {
  const menu = find("export", HTMLDetailsElement);
  const close = () => {
    menu.open = false;
    menu.querySelector("summary")?.focus();
  };
  for (const button of menu.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      close();
      const view = presentView();
      if (view) save(view, button.dataset.format ?? "");
    });
  }
  menu.addEventListener("keydown", (event) => event.key === "Escape" && close());
  addEventListener("pointerdown", (event) => {
    if (!event.composedPath().includes(menu)) menu.open = false;
  });
}
