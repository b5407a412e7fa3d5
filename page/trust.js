// How far to trust the view, and its statistics.

import { make, part, table } from "./dom.js";

const VERDICTS = {
  agrees: "✓ Agrees with the f64 reference",
  disagrees: "✕ Disagrees with the f64 reference",
  unchecked: "? Not compared with the reference",
};
const FAILURES = ["diverged", "singular", "stalled"];

/**
 * @param {Trust} trust
 * @param {string} label
 */
export function fact(trust, label) {
  return trust.tables[0].flatMap(([own, text]) => (own === label ? text : [])).join("; ");
}

/** @param {Trust} trust */
export const verdictWords = (trust) => VERDICTS[trust.verdict];

/** @param {Trust} trust */
function failures({ status, trajectories }) {
  const count = (/** @type {number} */ number) => number.toLocaleString("en");
  const failed = FAILURES.filter((name) => status[name] > 0).map((name) => `${count(status[name])} ${name}`);
  const forbidden = status.infeasible > 0 ? `; ${count(status.infeasible)} forbidden starts` : "";
  return { text: `${failed.join(", ") || "none"} of ${count(trajectories)}${forbidden}`, isAny: failed.length > 0 };
}

/** @param {Trust} trust */
export function showTrust(trust) {
  const failed = failures(trust);
  Object.assign(part("verdict"), {
    textContent: verdictWords(trust),
    className: trust.verdict,
    title: fact(trust, "check"),
  });
  if (trust.status.finished + trust.status.stopped === 0 && trust.verdict !== "disagrees") {
    Object.assign(part("verdict"), { textContent: "✕ No trajectory has a result", className: "disagrees" });
  }
  Object.assign(part("failures"), { textContent: failed.text, className: failed.isAny ? "doubt" : "" });
  Object.assign(part("device"), { textContent: fact(trust, "device"), className: "" });
  part("horizon").textContent = fact(trust, "horizon") || "not found";
  part("warnings").replaceChildren(...trust.warnings.map((warning) => make("li", "", warning)));
  part("precision-note").textContent = trust.precision_note ?? "";
  const [facts, ...others] = trust.tables;
  const rest = facts.filter(([label]) => !["device", "horizon"].includes(label));
  part("tables").replaceChildren(...others.map((rows) => table(rows, true)), table(rest, false));
}

/**
 * Nothing of another view's verdict may stand beside this one's picture.
 * @param {string} why
 */
export function showNoTrust(why) {
  Object.assign(part("verdict"), { textContent: why, className: "muted", title: "" });
  part("device").className = "muted";
  for (const id of ["failures", "horizon"]) Object.assign(part(id), { textContent: "–", className: "" });
  for (const id of ["warnings", "precision-note", "tables"]) part(id).replaceChildren();
}

/**
 * Says how far a slow view is, where its horizon will stand.
 * @param {number} share
 * @param {number} seconds
 */
export function showProgress(share, seconds) {
  const done = share > 0 ? `${Math.floor(1000 * share) / 10}% done` : "still choosing settings or making a preview";
  if (seconds > 2) part("horizon").textContent = `not yet known: ${done} after ${Math.floor(seconds)} s`;
}
