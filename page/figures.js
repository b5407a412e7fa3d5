// The study's own figures, as the server has drawn them.

import { make, part } from "./dom.js";

let latest = 0;

/** @param {HTMLImageElement[]} images */
function release(images) {
  for (const image of images) URL.revokeObjectURL(image.src);
}

/** @param {HTMLImageElement[]} images */
function replace(images) {
  release([...part("figures").querySelectorAll("img")]);
  part("figures").replaceChildren(...images);
}

export function clearFigures() {
  latest++;
  replace([]);
}

/**
 * @param {FiguresMessage} message
 * @param {ArrayBuffer} payload
 */
export async function showFigures({ figures }, payload) {
  const own = ++latest;
  let end = 0;
  const images = figures.map(({ name, bytes }) => {
    end += bytes;
    const src = URL.createObjectURL(new Blob([payload.slice(end - bytes, end)], { type: "image/png" }));
    return Object.assign(make("img"), { src, alt: `The figure ${name}` });
  });
  // The old ones stay until the new ones can be shown, so that nothing flickers under a slider.
  await Promise.allSettled(images.map((image) => image.decode()));
  if (own === latest) replace(images);
  else release(images);
}
