// The chosen trajectories: fetches each one's path, lists them, and hands them to the player.

import { find, make, part, table } from "./dom.js";
import { swatch } from "./legend.js";
import { tell } from "./notice.js";
import { apart, brief } from "./numbers.js";
import { Path } from "./path.js";
import { inputOf, samplesOf, scalesOf } from "./plane.js";
import { Player } from "./player.js";
import { call } from "./server.js";
import { fact, verdictWords } from "./trust.js";

const MAX_PINS = 6;

/**
 * @param {Outline} outline
 * @param {Plane} plane
 */
const inEachCell = (outline, plane) => (samplesOf(outline, plane) ?? 1) * outline.trajectories_per_sample;

/**
 * @param {Outline} outline
 * @param {Pin} pin
 */
function describe(outline, { values, map, cell, number }) {
  const nameOf = (/** @type {string} */ key) => inputOf(outline, key)?.name ?? key;
  const parts = [];
  if (map && cell) {
    for (const [k, scale] of scalesOf(outline, map).entries()) {
      parts.push(`${nameOf(map.sides[k].input)} = ${apart(scale.value(scale.middle(cell[k])), scale.gap(cell[k]))}`);
    }
  }
  if (!map) parts.push(`index ${number}`);
  else if (inEachCell(outline, map) > 1) parts.push(`number ${number} of the cell's ${inEachCell(outline, map)}`);
  return [...parts, ...Object.entries(values).map(([key, value]) => `${nameOf(key)} = ${brief(value)}`)].join(", ");
}

/** One pin's row of the list, and its path once that has come. */
class Replay {
  /**
   * @param {string} description
   * @param {number} slot
   */
  constructor(description, slot) {
    this.slot = slot;
    /** @type {Path | null} */
    this.path = null;
    this.calling = new AbortController();
    this.results = make("div");
    this.keep = Object.assign(make("button", "", "Pin"), { type: "button", title: "Keep it while you choose others" });
    this.remove = Object.assign(make("button", "", "×"), { type: "button", ariaLabel: `Remove ${description}` });
    this.status = make("p", "muted", "Running…");
    const summary = make("summary", "", swatch(`var(--pin-${slot})`, "dot"), description);
    this.element = make("li", "", make("details", "", summary, this.results), this.keep, this.remove, this.status);
  }

  /**
   * @param {unknown} choice
   * @param {(isFirst: boolean) => void} onPath
   */
  async fetch(choice, onPath) {
    /** @type {Listener} */
    const listener = (message, payload) => {
      if (message.kind === "path") {
        const isFirst = this.path === null;
        this.path = new Path(message, payload);
        const rows = message.results.flatMap(([name, value]) =>
          value === null || value === "" ? [] : [[name, String(value)]],
        );
        this.results.replaceChildren(table(rows, false));
        this.status.textContent = "Not yet checked";
        onPath(isFirst);
      } else if (message.kind === "trust") this.judge(message);
    };
    const failure = await call("replay", choice, listener, this.calling.signal);
    if (failure) Object.assign(this.status, { textContent: failure.message, className: "disagrees" });
  }

  /** @param {Trust} trust */
  judge(trust) {
    const ending = Object.keys(trust.status).find((name) => trust.status[name] > 0);
    const horizon = fact(trust, "horizon").split(": ")[0];
    const verdict = make("span", trust.verdict, verdictWords(trust));
    this.status.replaceChildren(verdict, ` · ${ending}${horizon && ` · horizon: ${horizon}`}`);
    this.status.title = fact(trust, "horizon");
    for (const doubt of [this.path?.about.caution ?? [], trust.warnings].flat()) {
      this.status.append(make("span", "doubt", `\n${doubt}`));
    }
  }
}

export class Pins {
  /** @param {Change} change */
  constructor(change) {
    this.change = change;
    this.player = new Player();
    /** @type {Map<string, Replay>} */
    this.replays = new Map();
    /** @type {{ view: View, pins: Pin[] } | null} */
    this.present = null;
    this.number = find("number", HTMLInputElement);
    part("pick").addEventListener("submit", (event) => {
      event.preventDefault();
      const { view, pins } = this.present ?? {};
      const latest = pins?.at(-1);
      if (!view?.map) this.pick(null, false);
      else if (latest?.cell) this.add({ ...latest, number: this.number.valueAsNumber, is_kept: false });
    });
  }

  /**
   * @param {[number, number] | null} cell
   * @param {boolean} isKept
   */
  pick(cell, isKept) {
    if (!this.present) return;
    const { values, map } = this.present.view;
    const number = part("pick").hidden ? 0 : this.number.valueAsNumber || 0;
    this.add({ values, map, cell, number, slot: 0, is_kept: isKept });
  }

  /**
   * It takes the place of any that is not pinned.
   * @param {Pin} pin
   */
  add(pin) {
    const kept = this.present?.pins.filter((other) => other.is_kept) ?? [];
    const slot = [...Array(MAX_PINS).keys()].find((free) => kept.every((other) => other.slot !== free));
    if (slot === undefined) tell("pins", `At most ${MAX_PINS} trajectories are compared. Remove one first.`);
    else this.change({ pins: [...kept, { ...pin, slot }] });
  }

  /**
   * @param {View} view
   * @param {Outline} outline
   * @param {Pin[]} pins
   */
  render(view, outline, pins) {
    this.present = { view, pins };
    const choices = view.map ? inEachCell(outline, view.map) : outline.trajectories;
    part("pick").hidden = view.map !== null && choices === 1;
    part("number-label").textContent = view.map ? "Number" : "Index";
    if (this.number.max !== String(choices - 1)) Object.assign(this.number, { max: String(choices - 1), value: "0" });
    part("replay-hint").hidden = pins.length > 0;
    part("replay-hint").textContent = view.map
      ? "Click a cell to watch its trajectory. Pin it to compare it with the next."
      : `Choose a trajectory by its index, from 0 to ${choices - 1}, to watch it.`;

    const before = this.replays;
    this.replays = new Map();
    for (const pin of pins) {
      const choice = { view: { ...view, values: pin.values, map: pin.map }, cell: pin.cell, number: pin.number };
      const key = JSON.stringify([choice, pin.slot]);
      const replay = before.get(key) ?? this.start(describe(outline, pin), pin.slot, choice);
      before.delete(key);
      this.replays.set(key, replay);
      replay.keep.ariaPressed = String(pin.is_kept);
      replay.keep.onclick = () =>
        this.change({ pins: pins.map((other) => (other === pin ? { ...pin, is_kept: !pin.is_kept } : other)) });
      replay.remove.onclick = () => {
        this.change({ pins: pins.filter((other) => other !== pin) });
        (part("pins").querySelector("summary") ?? part("replay")).focus();
      };
    }
    this.drop([...before.values()]);
  }

  clear() {
    const all = [...this.replays.values()];
    this.replays.clear();
    this.drop(all);
  }

  /** @param {Replay[]} replays */
  drop(replays) {
    for (const replay of replays) {
      replay.calling.abort();
      replay.element.remove();
    }
    if (replays.length > 0) this.play();
  }

  /**
   * @param {string} description
   * @param {number} slot
   * @param {unknown} choice
   */
  start(description, slot, choice) {
    const replay = new Replay(description, slot);
    part("pins").append(replay.element);
    replay.fetch(choice, (isFirst) => {
      this.play();
      if (isFirst) this.player.restart();
    });
    return replay;
  }

  play() {
    const played = [...this.replays.values()].flatMap(({ path, slot }) => (path?.times.length ? { path, slot } : []));
    // A slider may have changed a chain's length, and only paths with the same components can share their axes.
    const width = played.at(-1)?.path.components.length;
    this.player.show(played.filter(({ path }) => path.components.length === width));
  }
}
