// Has the server run the present view, and hands what comes to the map, the figures and the verdict.

import { find, part, same } from "./dom.js";
import { clearFigures, showFigures } from "./figures.js";
import { tell, withdraw } from "./notice.js";
import { call } from "./server.js";
import { showNoTrust, showProgress, showTrust } from "./trust.js";

/** During a gesture, a view is given this long for its first picture before a later one takes its place. */
const PATIENCE_MS = 200;

export class Stage {
  /** @param {import("./map.js").MapView} map */
  constructor(map) {
    this.map = map;
    this.bar = find("progress", HTMLProgressElement);
    /** @type {{ view: View, outline: Outline } | null} */
    this.wanted = null;
    /** @type {AbortController | null} */
    this.running = null;
    /** Set while the running view has no picture yet, and is still given time for one. */
    this.patience = 0;
    this.isWaiting = false;
    /** @type {Trust | null} That of the picture that is shown. */
    this.trust = null;
  }

  /** @param {"running" | "finished" | "failed"} state */
  set(state) {
    const stage = part("stage");
    stage.dataset.state = state;
    stage.ariaBusy = String(state === "running");
    stage.classList.toggle("failed", state === "failed");
    stage.classList.toggle("stale", state !== "finished");
    this.bar.value = state === "running" ? 0.02 : 0;
  }

  clear() {
    this.running?.abort();
    clearTimeout(this.patience);
    Object.assign(this, { wanted: null, patience: 0, isWaiting: false, trust: null });
    this.map.clear();
    clearFigures();
    part("device").replaceChildren();
    withdraw("view");
  }

  /**
   * @param {View} view
   * @param {Outline} outline
   * @param {boolean} isGesture
   */
  show(view, outline, isGesture) {
    if (same(view, this.wanted?.view)) return;
    // The pane that was hidden may hold a picture from long ago.
    if (this.wanted && !view.map !== !this.wanted.view.map) this.clear();
    this.wanted = { view, outline };
    this.map.isStale = true;
    this.set("running");
    showNoTrust("Running, not yet checked");
    this.isWaiting = true;
    if (!(isGesture && this.patience)) this.startWaiting();
  }

  startWaiting() {
    clearTimeout(this.patience);
    this.patience = 0;
    if (this.isWaiting) this.start();
  }

  async start() {
    if (!this.wanted) return;
    const { view, outline } = this.wanted;
    this.running?.abort();
    this.running = new AbortController();
    const { signal } = this.running;
    this.isWaiting = false;
    this.patience = setTimeout(() => this.startWaiting(), PATIENCE_MS);
    withdraw("view");
    const began = performance.now();

    /** @type {Listener} */
    const listener = (message, payload) => {
      if (message.kind === "progress") {
        this.bar.value = Math.max(this.bar.value, message.share);
        showProgress(message.share, (performance.now() - began) / 1000);
      }
      if (message.kind === "cells" && view.map) this.map.receive(message, payload, outline, view.map);
      if (message.kind === "map" && view.map) this.map.receive(message, payload, outline, view.map);
      if (message.kind === "figures") showFigures(message, payload);
      if (message.kind === "map" || message.kind === "figures") {
        this.trust = null;
        this.map.isStale = this.isWaiting;
        this.startWaiting();
      }
      if (message.kind === "trust") {
        this.trust = message;
        showTrust(message);
        this.set("finished");
      }
    };
    const failure = await call("view", view, listener, signal);
    if (!failure) return;
    if (this.isWaiting) return this.startWaiting();
    this.startWaiting();
    this.set("failed");
    showNoTrust(this.trust ? "Failed; this is the last good picture" : "Failed, and not checked");
    const again = () => {
      this.wanted = null;
      this.show(view, outline, false);
    };
    tell("view", failure.message, { isFailure: true, action: "Try again", act: again });
  }
}
