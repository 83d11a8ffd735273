// The ways in which a plan differs from the one that the user knew.

import { h } from "./dom.js";
import { firstFew, nodesName } from "./format.js";
import { ornament } from "./widgets.js";

const MOST_SHOWN = 200;
export const SIGNS = { added: "+", removed: "−", changed: "~" };

/** A box with the differences. `tone` is `error` if they have kept a Run from starting. */
export function changeList(changes, title, tone) {
  const line = ({ kind, nodes, text }) =>
    `${SIGNS[kind]} ${nodes.length ? `${nodesName(nodes)}  ` : ""}${text}`;
  return changes.length > 0 && h("div", { class: `problems changes ${tone}`, role: "alert" },
    h("strong", {}, ornament("broken"), title),
    h("pre", { tabindex: 0 }, firstFew(changes, MOST_SHOWN, line).join("\n")));
}
