// A slider, a field and a reset for each input that has one value in the view.

import { make, part, same } from "./dom.js";
import { exact, fill, roundStep, typed } from "./numbers.js";
import { nameOf } from "./plane_controls.js";

const STEPS = 200;
const GROUPS = [
  ["parameters.", "Parameters"],
  ["initial.", "Starts"],
];

/**
 * The values that a slider stops at, in rising order. They include the study's own, and the present one.
 * @param {Input} input
 * @param {number} own
 * @param {number} present
 */
function stops(input, own, present) {
  let values = input.listed ?? [];
  if (input.is_log) {
    const { from, to } = input.side;
    values = Array.from({ length: STEPS + 1 }, (_, k) => Number((from * (to / from) ** (k / STEPS)).toPrecision(4)));
  } else if (!input.listed) {
    const usual = input.is_swept ? [input.side.from, input.side.to] : own === 0 ? [-1, 1] : [0, 2 * own];
    const [low, high] = [Math.min(...usual, present), Math.max(...usual, present)];
    // What cannot vary within a kernel is mostly a count.
    const isCount = !input.can_vary && !input.is_swept && Number.isInteger(own) && own > 2;
    const step = Math.max(roundStep((high - low) / STEPS), isCount ? 1 : 0);
    for (let k = Math.ceil(low / step); k * step <= high; k++) values.push(Number((k * step).toPrecision(15)));
  }
  return [...new Set([...values, own, present])].sort((one, other) => one - other);
}

class Slider {
  /**
   * @param {Input} input
   * @param {number} own
   * @param {(value: number | null, gesture?: string) => void} set `null` is the study's own value.
   */
  constructor(input, own, set) {
    this.input = input;
    this.own = own;
    /** @type {number[]} */
    this.stops = [];
    const name = nameOf(input);
    this.range = Object.assign(make("input"), { type: "range", min: "0", ariaLabel: name });
    this.field = Object.assign(make("input"), {
      type: "text",
      id: `value-${input.key}`,
      ariaLabel: `Value of ${name}`,
    });
    this.reset = Object.assign(make("button", "", "↺"), { type: "button", ariaLabel: `Reset ${name}`, title: "Reset" });
    const label = Object.assign(make("label", "", input.name), { htmlFor: this.field.id });
    this.element = make("div", "slider", label, this.field, this.reset, this.range);
    this.range.addEventListener("input", () => set(this.stops[this.range.valueAsNumber], input.key));
    this.reset.addEventListener("click", () => {
      set(null);
      this.range.focus();
    });
    this.field.addEventListener("change", () => {
      const value = typed(this.field);
      if (value !== null) set(value);
    });
  }

  /** @param {number | undefined} moved */
  render(moved) {
    const value = moved ?? this.own;
    // The stops stay as they are under the user's hand.
    if (!this.stops.includes(value)) this.stops = stops(this.input, this.own, value);
    this.range.max = String(this.stops.length - 1);
    this.range.valueAsNumber = this.stops.indexOf(value);
    this.range.ariaValueText = String(value);
    this.reset.disabled = moved === undefined;
    fill(this.field, exact(value));
  }
}

export class Sliders {
  /** @param {Change} change */
  constructor(change) {
    this.change = change;
    /** @type {Slider[]} */
    this.sliders = [];
    /** @type {Record<string, number>} */
    this.values = {};
  }

  /**
   * @param {Input[]} inputs
   * @param {Record<string, number>} values
   */
  render(inputs, values) {
    this.values = values;
    if (
      !same(
        inputs,
        this.sliders.map((slider) => slider.input),
      )
    )
      this.build(inputs);
    for (const slider of this.sliders) slider.render(values[slider.input.key]);
  }

  /** @param {Input[]} inputs */
  build(inputs) {
    this.sliders = inputs.map(
      (input) =>
        new Slider(input, input.value ?? 0, (value, gesture) => {
          const others = Object.entries(this.values).filter(([key]) => key !== input.key);
          this.change(
            { values: Object.fromEntries(value === null ? others : [...others, [input.key, value]]) },
            gesture,
          );
        }),
    );
    const groups = GROUPS.flatMap(([prefix, title]) => {
      const members = this.sliders.filter((slider) => slider.input.key.startsWith(prefix));
      return members.length
        ? make("fieldset", "", make("legend", "", title), ...members.map((slider) => slider.element))
        : [];
    });
    part("sliders").replaceChildren(...groups);
  }
}
