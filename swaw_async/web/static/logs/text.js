// A page of a log as elements, in its colours. The server has done what a terminal would.

import { h } from "../common/dom.js";

const SWITCHES = ["bold", "faint", "italic", "underline"];
const cssColour = (colour) => (typeof colour === "number" ? `var(--ansi-${colour})` : colour);

function part([text, look]) {
  if (!Object.keys(look).length) return text;
  const [front, back] = [cssColour(look.colour), cssColour(look.background)];
  const [color, background] = look.inverse ? [back ?? "var(--ground)", front ?? "var(--ink)"] : [front, back];
  const classes = [...SWITCHES.filter((name) => look[name]), look.mark, background && "on-colour"];
  // A match has colours of its own.
  const css = look.mark ? {} : { color, "background-color": background };
  return h(look.mark ? "mark" : "span", { class: classes.filter(Boolean).join(" "), css }, text);
}

export const logBlocks = (blocks) =>
  blocks.map(({ isStderr, parts }) => h("span", { class: isStderr ? "block stderr" : "block" }, parts.map(part)));
