// Holds the state, and renders every part of the page from it.

import { Address, readAddress } from "./address.js";
import { find, part } from "./dom.js";
import { Editor } from "./editor.js";
import { offerExports } from "./exports.js";
import { fillGallery } from "./gallery.js";
import { MapView } from "./map.js";
import { tell, withdraw } from "./notice.js";
import { Pins } from "./pins.js";
import { PlaneControls } from "./plane_controls.js";
import { call, Failure, readOutline } from "./server.js";
import { Sliders } from "./sliders.js";
import { Stage } from "./stage.js";
import { sliderInputs, viewOf, withText } from "./state.js";

let state = readAddress();
/** @type {Gallery | null} */
let gallery = null;
/** @type {{ study: string | null, text: string | null, outline: Outline } | null} */
let loaded = null;

const address = new Address(navigate);
const pins = new Pins(change);
const map = new MapView(change, (cell, isKept) => pins.pick(cell, isKept));
const stage = new Stage(map);
const controls = new PlaneControls(change);
const sliders = new Sliders(change);
const editor = new Editor(change, adopt, (base) => {
  state = { ...state, base };
  address.amend(state);
  render(false);
});

/**
 * @param {string} text
 * @param {Outline} outline
 */
function adopt(text, outline) {
  if (!loaded) return;
  state = withText(state, text, loaded.outline, outline);
  loaded = { study: state.study, text: state.text, outline };
  address.amend(state);
  render(false);
}

/** @type {Change} */
function change(changes, gesture = "") {
  state = { ...state, ...changes };
  address.record(state, gesture);
  render(gesture !== "");
}

/** The outline of the state's own study, once it has come. */
function presentOutline() {
  return loaded?.study === state.study && loaded.text === state.text ? loaded.outline : null;
}

/** @param {boolean} isGesture */
function render(isGesture) {
  const outline = presentOutline();
  if (!outline) return;
  const view = viewOf(state, outline);
  const plane = view.map;
  const statistics = find("statistics", HTMLDetailsElement);
  if (part("show-map").ariaPressed !== String(plane !== null)) statistics.open = !plane;
  part("show-map").ariaPressed = String(plane !== null);
  part("show-figures").ariaPressed = String(!plane);
  find("show-map", HTMLButtonElement).disabled = !outline.can_map;
  part("show-map").title = outline.can_map ? "" : "A map needs two inputs, and a study with no [fit].";
  for (const id of ["map-room", "map-notes", "map-title", "zoom", "plane", "keys-help"]) part(id).hidden = !plane;
  part("figures").hidden = plane !== null;
  name(outline.name, outline.question);

  stage.show(view, outline, isGesture);
  if (plane) {
    map.render(outline, plane, state.pins);
    controls.render(outline, plane);
  }
  sliders.render(sliderInputs(outline, plane), state.values);
  pins.render(view, outline, state.pins);
  editor.render(state, outline);
}

/**
 * @param {string} title
 * @param {string} question
 */
function name(title, question) {
  document.title = title ? `${title} · Lagrangia` : "Lagrangia";
  part("name").textContent = title;
  part("question").textContent = question;
}

/** @param {Failure} failure */
function fail(failure) {
  tell("page", failure.message, { isFailure: true, action: "Try again", act: navigate });
}

/** Takes the state from the address. */
async function navigate() {
  withdraw("page");
  state = readAddress();
  const own = state;
  if (!gallery) {
    const failure = await call("gallery", null, (message) => {
      if (message.kind === "gallery") gallery = message;
    });
    if (failure) return fail(failure);
    if (gallery) fillGallery(gallery);
    if (state !== own) return;
  }
  const isGallery = state.is_gallery || (state.study === null && gallery?.own === null);
  if (isGallery || loaded?.study !== state.study) {
    stage.clear();
    pins.clear();
    loaded = null;
    name(isGallery ? "Gallery" : "", "");
    for (const id of ["workspace", "trust", "export"]) part(id).hidden = true;
  }
  part("gallery").hidden = !isGallery;
  if (isGallery) return;

  if (!presentOutline()) {
    const outline = await readOutline(own.study, own.text);
    if (state.study !== own.study || state.text !== own.text || state.is_gallery) return;
    if (outline instanceof Failure) {
      if (outline.isOfConnection || own.text === null) return fail(outline);
      // The address may be from another start, whose study had other files. The editor then shows what is wrong.
      address.amend({ ...state, text: null, draft: state.draft ?? own.text });
      return navigate();
    }
    const { checksums, saved } = outline;
    const isUnedited = own.draft === null && (own.text === null || checksums.text === own.base);
    if (isUnedited && saved !== null && checksums.saved !== checksums.text) {
      // The file has changed since, and there is no edit to lose by following it.
      const fresh = await readOutline(own.study, saved);
      if (state !== own) return;
      const followed = fresh instanceof Failure ? { ...own, draft: saved } : withText(own, saved, outline, fresh);
      address.amend({ ...followed, base: checksums.saved });
      return navigate();
    }
    loaded = { study: own.study, text: own.text, outline };
  }
  for (const id of ["workspace", "trust", "export"]) part(id).hidden = false;
  render(false);
}

part("show-map").addEventListener("click", () => change({ shows_map: true }));
part("show-figures").addEventListener("click", () => change({ shows_map: false }));
offerExports(() => loaded && viewOf(state, loaded.outline));
navigate();
