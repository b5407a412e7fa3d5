// A card for each bundled study, and for the one that the explorer was started with.

import { find, make, part } from "./dom.js";

/**
 * @param {string} name
 * @param {string} question
 * @param {string} address
 */
function card(name, question, address) {
  return make("li", "", Object.assign(make("a", "", make("strong", "", name), question), { href: address }));
}

/** @param {Gallery} gallery */
export function fillGallery({ own, studies }) {
  const cards = studies.map(({ name, question }) => card(name, question, `#${new URLSearchParams({ study: name })}`));
  if (own !== null) cards.unshift(card(own, "The study that you started with.", "#"));
  part("cards").replaceChildren(...cards);
  const search = find("search", HTMLInputElement);
  search.oninput = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const one of cards) one.hidden = !words.every((word) => one.textContent?.toLowerCase().includes(word));
  };
}
