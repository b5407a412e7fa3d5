// Plays some paths together, on one clock.

import { find, offer, part } from "./dom.js";
import { apart } from "./numbers.js";
import { CurvePlot, MechanismPlot } from "./path_plots.js";

/** A run that lasts this long plays in real time. Any other takes the nearer of these many seconds. */
const SECONDS = [2, 40];

export class Player {
  constructor() {
    /** @type {import("./path_plots.js").Played[]} */
    this.played = [];
    this.mechanism = new MechanismPlot(find("mechanism", HTMLCanvasElement));
    this.series = new CurvePlot(part("series"), "Time series");
    this.phase = new CurvePlot(part("phase"), "Phase portrait");
    this.choices = ["series-of", "phase-across", "phase-up"].map((id) => find(id, HTMLSelectElement));
    this.scrub = find("scrub", HTMLInputElement);
    /** The first and the last time, and the share of the way between them. */
    this.span = [0, 1];
    this.share = 0;
    this.request = 0;

    for (const choice of this.choices) choice.addEventListener("change", () => this.show(this.played));
    part("play").addEventListener("click", () => this.play(this.request === 0));
    this.scrub.addEventListener("input", () => {
      this.play(false);
      this.seek(this.scrub.valueAsNumber);
    });
  }

  /** @param {import("./path_plots.js").Played[]} played */
  show(played) {
    this.played = played;
    part("player").hidden = played.length === 0;
    if (played.length === 0) return this.play(false);
    const { names, coordinates } = played[0].path.about;
    const usual = [0, 0, Math.min(names.length - 1, coordinates || 1)];
    const [inTime, across, up] = this.choices.map((choice, k) => {
      const kept = names.findIndex(([name]) => name === choice.value);
      const component = kept < 0 ? usual[k] : kept;
      offer(
        choice,
        names.map(([name]) => [name, name]),
        names[component][0],
      );
      return component;
    });
    const firsts = played.map(({ path }) => path.times[0]);
    const lasts = played.map(({ path }) => path.times[path.times.length - 1]);
    const isForward = lasts.every((last, k) => last >= firsts[k]);
    this.span = isForward ? [Math.min(...firsts), Math.max(...lasts)] : [Math.max(...firsts), Math.min(...lasts)];
    this.mechanism.show(played);
    this.series.show(played, [null, inTime]);
    this.phase.show(played, [across, up]);
    this.seek(this.share);
  }

  restart() {
    this.seek(0);
    this.play(this.played.length > 0 && !matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  /** @param {number} share */
  seek(share) {
    const [first, last] = this.span;
    const between = share === 1 ? last : first + share * (last - first);
    const time = this.played[0]?.path.about.is_discrete ? Math.floor(between) : between;
    this.share = share;
    this.scrub.valueAsNumber = share;
    this.scrub.ariaValueText = `t = ${apart(time, (last - first) / 50 || 1)}`;
    part("time").textContent = this.scrub.ariaValueText;
    for (const plot of [this.mechanism, this.series, this.phase]) plot.draw(time);
  }

  /** @param {boolean} plays */
  play(plays) {
    cancelAnimationFrame(this.request);
    this.request = 0;
    part("play").textContent = plays ? "Pause" : "Play";
    if (!plays) return;
    if (this.share === 1) this.share = 0;
    let before = performance.now();
    const advance = () => {
      const seconds = Math.min(SECONDS[1], Math.max(SECONDS[0], Math.abs(this.span[1] - this.span[0])));
      const speed = Number(find("speed", HTMLSelectElement).value);
      const now = performance.now();
      this.seek(Math.min(1, this.share + (speed * (now - before)) / 1000 / seconds));
      before = now;
      if (this.share === 1) this.play(false);
      else this.request = requestAnimationFrame(advance);
    };
    this.request = requestAnimationFrame(advance);
  }
}
