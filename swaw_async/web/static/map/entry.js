// A node as a row: in a column, or among the matches of a search.

import { h } from "../common/dom.js";
import { icon } from "../common/widgets.js";

export const ROW_HEIGHT = 46;

export const entryCells = (kind, name, summary) => [
  icon(kind),
  h("span", { class: "entry", title: [name, summary].filter(Boolean).join("\n") },
    h("span", { class: "name" }, name), summary && h("span", { class: "summary" }, summary)),
];
