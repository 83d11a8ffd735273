// A page of a log as elements, in its colours. The server has done what a terminal would.

import { h } from "../common/dom.js";

const SWITCHES = ["bold", "faint", "italic", "underline"];
const cssColour = (colour) => (typeof colour === "number" ? `var(--ansi-${colour})` : colour);

/** A program chooses its colours for some terminal's ground, which the page's need not be like. */
function readable(colour, background) {
  if (background) return colour ?? `oklch(from ${background} clamp(0, (.62 - l) * 1000, 1) 0 0)`;
  if (!colour?.startsWith("#")) return colour;
  return `light-dark(oklch(from ${colour} min(l, .56) c h), oklch(from ${colour} max(l, .66) c h))`;
}

function part([text, look]) {
  if (!Object.keys(look).length) return text;
  const [front, back] = [cssColour(look.colour), cssColour(look.background)];
  const [chosen, background] = look.inverse ? [back, front ?? "var(--ansi-7)"] : [front, back];
  const classes = [...SWITCHES.filter((name) => look[name]), look.mark, background && "on-colour"];
  // A match has colours of its own.
  const css = look.mark ? {} : { color: readable(chosen, background), "background-color": background };
  return h(look.mark ? "mark" : "span", { class: classes.filter(Boolean).join(" "), css }, text);
}

export const logBlocks = (blocks) =>
  blocks.map(({ isStderr, parts }) => h("span", { class: isStderr ? "block stderr" : "block" }, parts.map(part)));
