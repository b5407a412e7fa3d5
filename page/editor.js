// The study's text. A draft becomes the study once the server has read it; until then its mistake is marked.

import { download, find, make, part } from "./dom.js";
import { tell, withdraw } from "./notice.js";
import { call, Failure, readOutline } from "./server.js";

const PAUSE_MS = 400;

export class Editor {
  /**
   * @param {Change} change
   * @param {(text: string, outline: Outline) => void} adopt
   * @param {(checksum: number) => void} onSaved
   */
  constructor(change, adopt, onSaved) {
    this.change = change;
    this.adopt = adopt;
    this.onSaved = onSaved;
    this.area = find("text", HTMLTextAreaElement);
    /** @type {{ state: State, outline: Outline } | null} */
    this.present = null;
    /** @type {string | null} The draft that has last been sent to be read. */
    this.judged = null;
    this.timer = 0;

    this.area.addEventListener("input", () => {
      this.mark(null);
      change({ draft: this.area.value }, "typing");
    });
    this.area.addEventListener("scroll", () => this.follow());
    part("revert").addEventListener("click", () => this.revert());
    part("download").addEventListener("click", () => {
      download(new Blob([this.area.value], { type: "text/plain" }), `${this.present?.outline.name}.toml`);
    });
    part("save").addEventListener("click", () => this.save());
    const tabs = ["controls", "editor"];
    for (const shown of tabs) {
      part(`show-${shown}`).addEventListener("click", () => this.open(shown === "editor"));
    }
  }

  /** @param {boolean} isOpen */
  open(isOpen) {
    part("editor").hidden = !isOpen;
    part("controls").hidden = isOpen;
    part("show-editor").ariaPressed = String(isOpen);
    part("show-controls").ariaPressed = String(!isOpen);
    part("workspace").classList.toggle("editing", isOpen);
  }

  /**
   * @param {State} state
   * @param {Outline} outline
   */
  render(state, outline) {
    this.present = { state, outline };
    const text = state.draft ?? state.text ?? outline.original;
    // A text area turns other line endings into its own.
    if (this.area.value !== text.replaceAll("\r\n", "\n")) {
      this.area.value = text;
      this.mark(null);
      if (state.draft !== null) this.open(true);
    }
    const save = find("save", HTMLButtonElement);
    save.hidden = outline.file === null;
    save.textContent = `Save to ${outline.file?.split(/[\\/]/).pop()}`;
    save.disabled = text === outline.saved;
    if (state.draft === this.judged) return;
    this.judged = state.draft;
    clearTimeout(this.timer);
    if (state.draft === null) this.tellMistake(null);
    else this.timer = setTimeout(() => this.judge(), PAUSE_MS);
  }

  async judge() {
    const { study, draft } = this.present?.state ?? {};
    if (draft == null) return;
    const outcome = await readOutline(study ?? null, draft);
    if (this.present?.state.draft !== draft) return;
    withdraw("editor");
    if (!(outcome instanceof Failure)) return this.adopt(draft, outcome);
    if (outcome.isOfConnection) {
      tell("editor", outcome.message, { isFailure: true, action: "Try again", act: () => this.judge() });
    }
    this.tellMistake(outcome);
  }

  /** @param {Failure | null} failure */
  tellMistake(failure) {
    const place = failure?.place?.source === this.present?.outline.source ? (failure?.place ?? null) : null;
    // The mark in the text stands for the message's own excerpt.
    const words =
      place && failure?.message.split("\n")[0].slice(`${place.source}:${place.line}:${place.column}: `.length);
    part("mistake").textContent = place ? `Line ${place.line}: ${words}` : (failure?.message ?? "");
    this.area.ariaInvalid = String(failure !== null);
    this.mark(place);
  }

  /** @param {Place | null} place */
  mark(place) {
    const lines = this.area.value.split("\n");
    const numbers = lines.map((_, k) => `${k + 1}\n`);
    if (place && place.line <= lines.length) {
      const characters = [...lines[place.line - 1]];
      const before = characters.slice(0, place.column - 1).join("");
      const marked = characters.slice(place.column - 1, place.column - 1 + place.length).join("") || " ";
      part("marks").replaceChildren("\n".repeat(place.line - 1) + before, make("mark", "", marked));
      const own = make("mark", "", numbers[place.line - 1]);
      part("line-numbers").replaceChildren(
        numbers.slice(0, place.line - 1).join(""),
        own,
        numbers.slice(place.line).join(""),
      );
    } else {
      part("marks").replaceChildren();
      part("line-numbers").textContent = numbers.join("");
    }
    this.follow();
  }

  follow() {
    part("marks").style.translate = `${-this.area.scrollLeft}px ${-this.area.scrollTop}px`;
    part("line-numbers").style.translate = `0 ${-this.area.scrollTop}px`;
  }

  /** Goes back to what the file holds now, or else to the text at the start. */
  async revert() {
    if (!this.present) return;
    const outline = await readOutline(this.present.state.study, null);
    if (outline instanceof Failure) return tell("editor", outline.message, { isFailure: true });
    this.change({ draft: outline.saved ?? outline.original, base: outline.checksums.saved });
  }

  async save() {
    if (!this.present) return;
    const { state, outline } = this.present;
    const text = this.area.value;
    const failure = await call("save", { text, base: state.base ?? outline.checksums.original }, (message) => {
      if (message.kind !== "saved" || !this.present) return;
      this.present.outline.saved = text;
      this.onSaved(message.checksum);
    });
    tell("editor", failure?.message ?? `Saved to ${outline.file}.`, { isFailure: failure !== null });
  }
}
