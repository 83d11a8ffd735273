// Small parts that several pages use.

import { h, svg } from "./dom.js";
import { foldedId } from "./format.js";
import { link } from "./route.js";
import { SHAPES } from "./states.js";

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

export const code = (text) => text && h("code", {}, text);

/** Settings as the server has written them out, as pairs for `facts`. */
export const settingFacts = (settings = {}) => Object.entries(settings).map(([key, text]) => [key, code(text)]);

export function crumbs(nodeId) {
  const parts = nodeId.split("/");
  return h("span", { class: "crumbs" }, parts.map((part, at) => [
    at > 0 && h("span", { class: "quiet" }, "/"),
    h("a", { href: link("map", foldedId(parts.slice(0, at + 1).join("/"))) }, part),
  ]));
}

/** A call of `swaw run`, with each name as a link to the map. */
export function namedCall(idsOrNames) {
  const names = idsOrNames.map((one) => one.replace(/^core\//, ""));
  return h("span", { class: "crumbs" }, h("span", { class: "quiet" }, "run"),
    names.map((name) => [" ", h("a", { href: link("map", `core/${foldedId(name)}`) }, name)]));
}

/** A row of choices: `[value, label, tip]` each. `show` marks the current one. */
export function choices(label, options, onChoose) {
  const buttons = options.map(([value, text, title]) =>
    h("button", { type: "button", value, title, onclick: () => onChoose(value) }, text));
  const show = (chosen) => buttons.forEach((one) => one.setAttribute("aria-pressed", one.value === chosen));
  return { element: h("div", { class: "choices", role: "group", "aria-label": label }, buttons), buttons, show };
}

/** A field that narrows a list. Enter takes the match, and Down moves into the list. */
export function filterBox(label, { onInput, onEnter, onDown }) {
  const onkeydown = (event) => {
    const action = { Enter: onEnter, ArrowDown: onDown }[event.key];
    // While Chinese is being composed, these keys choose among its characters.
    if (!action || event.isComposing || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
  const attributes = { type: "search", class: "filter", placeholder: label, "aria-label": label, spellcheck: "false" };
  return h("input", { ...attributes, oninput: onInput, onkeydown });
}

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
