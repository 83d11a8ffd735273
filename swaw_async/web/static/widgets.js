// Small parts that several pages use.

import { h, svg } from "./dom.js";
import { link } from "./route.js";

export const STATES = ["succeeded", "failed", "blocked", "skipped", "running", "retrying", "waiting"];

// Each state has a shape as well as a colour.
export const SHAPES = {
  succeeded: "M3.5 8.5l3 3 6-7",
  failed: "M4 4l8 8M12 4l-8 8",
  blocked: "M8 3a5 5 0 100 10A5 5 0 008 3zM4.5 11.5l7-7",
  skipped: "M4 8h8",
  running: "M8 3a5 5 0 11-5 5",
  retrying: "M12.5 10A5 5 0 1112 5M12.5 2.5V5.5h-3",
  waiting: "M8 5a3 3 0 100 6 3 3 0 000-6z",
  category: "M2 4.5a1 1 0 011-1h3l1.5 2H13a1 1 0 011 1V12a1 1 0 01-1 1H3a1 1 0 01-1-1z",
  callable: "M5 3.5v9l7.5-4.5z",
  broken: "M8 2.5l6 11H2zM8 7v2.5M8 11.5v.1",
  more: "M6.5 4.5L10 8l-3.5 3.5",
};

const shape = (name, attributes) =>
  svg("svg", { class: `icon ${name}`, viewBox: "0 0 16 16", ...attributes }, svg("path", { d: SHAPES[name] }));

export const icon = (name) => shape(name, { role: "img", "aria-label": name });
/** An icon that screen readers pass over, since a word beside it says the same. */
export const ornament = (name) => shape(name, { "aria-hidden": "true" });

export const badge = (state, word = state) => h("span", { class: `badge ${state}` }, ornament(state), word);

export const empty = (title, hint) =>
  h("div", { class: "empty" }, h("strong", {}, title), hint && h("p", {}, hint));

/** Name and value pairs. Those without a value are left out. */
export const facts = (pairs) =>
  h("dl", { class: "facts" },
    pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

export function crumbs(nodeId) {
  const parts = nodeId.split("/");
  return h("span", { class: "crumbs" }, parts.map((part, at) => [
    at > 0 && h("span", { class: "quiet" }, "/"),
    h("a", { href: link("map", parts.slice(0, at + 1).join("/")) }, part),
  ]));
}

/** A call of `swaw run`, with each name as a link to the map. */
export const namedCall = (nodeIds) =>
  h("span", { class: "crumbs" }, h("span", { class: "quiet" }, "run"),
    nodeIds.map((nodeId) => [" ", h("a", { href: link("map", nodeId) }, nodeId.replace(/^core\//, ""))]));

/** A row of choices: `[value, label, tip]` each. `show` marks the current one. */
export function choices(label, options, onChoose) {
  const buttons = options.map(([value, text, title]) =>
    h("button", { type: "button", value, title, onclick: () => onChoose(value) }, text));
  const show = (chosen) => buttons.forEach((one) => one.setAttribute("aria-pressed", one.value === chosen));
  return { element: h("div", { class: "choices", role: "group", "aria-label": label }, buttons), buttons, show };
}

export const filterBox = (label, oninput) =>
  h("input", { type: "search", class: "filter", placeholder: label, "aria-label": label, spellcheck: "false", oninput });

/** Every problem, whole. They share one element, since there may be thousands. */
export function problemList(problems, title, tone = "error") {
  if (!problems.length) return null;
  const text = problems.map(({ code, message, file, line, column }) => {
    const place = [file, line, column].filter(Boolean).join(":");
    return `${message} [${code}]${place && `\n  at ${place}`}`;
  });
  const heading = problems.length > 1 ? `${title}: ${problems.length} problems` : title;
  return h("div", { class: `problems ${tone}`, role: "alert" },
    h("strong", {}, ornament("broken"), heading), h("pre", { tabindex: 0 }, text.join("\n\n")));
}

export const refusal = (error) =>
  problemList(error.problems ?? [{ code: "internal", message: String(error) }], "Refused");
