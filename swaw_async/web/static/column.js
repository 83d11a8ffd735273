// One directory of the map. Names come at once, and summaries as their rows come into sight.

import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { VirtualList } from "./list.js";
import { go, link } from "./route.js";
import { filterBox, icon, ornament, problemList, refusal } from "./widgets.js";

const MOST_GLIMPSES = 256;

export class Column {
  names = [];
  #glimpses = new Map();
  #selected = null;
  #isAsking = false;

  /** `nodeId` is empty for the column of the maps. */
  constructor(nodeId, language, onOpen) {
    Object.assign(this, { nodeId, language });
    this.list = new VirtualList({
      label: nodeId || "Maps",
      rowHeight: 46,
      cells: (name) => this.#cells(name),
      onShow: (names) => this.#ask(names),
      onSelect: (name, byKey) => go(link("map", this.idOf(name)), { replace: byKey }),
      onOpen: (name) => onOpen(this.idOf(name)),
    });
    this.filter = filterBox(nodeId ? `Filter ${nodeId.split("/").pop()}` : "Maps", () => this.#show());
    this.count = h("span", { class: "quiet" });
    this.problems = h("div");
    this.element = h("section", { class: `column ${nodeId ? "" : "maps"}` },
      h("header", {}, this.filter, this.count), this.list.element, this.problems);
    this.loaded = this.#load();
  }

  idOf(name) {
    return this.nodeId ? `${this.nodeId}/${name}` : name;
  }

  select(name) {
    const isNew = name !== this.#selected;
    this.#selected = name;
    this.#show(isNew);
  }

  async #load() {
    try {
      const { names, problems } = await get("directory", { node: this.nodeId });
      this.names = names;
      // A node's problems are shown in its own panel; the maps' directory has none.
      if (!this.nodeId) fill(this.problems, problemList(problems, "Not a map"));
      this.#show(true);
    } catch (error) {
      if (!this.nodeId) fill(this.problems, refusal(error));
    }
  }

  #show(reveal = false) {
    const wanted = this.filter.value.trim().toLowerCase();
    const names = wanted ? this.names.filter((name) => name.includes(wanted)) : this.names;
    this.count.textContent = number(names.length);
    this.list.show(names, names.indexOf(this.#selected), reveal);
  }

  async #ask(names) {
    const unknown = names.filter((name) => !this.#glimpses.has(name)).slice(0, MOST_GLIMPSES);
    if (this.#isAsking || !unknown.length) return;
    this.#isAsking = true;
    try {
      const nodes = unknown.map((name) => this.idOf(name));
      const found = await post("glimpses", { nodes, language: this.language });
      unknown.forEach((name, at) => this.#glimpses.set(name, found[at]));
      this.list.redraw();
    } catch (error) {
      fill(this.problems, refusal(error));
    }
    this.#isAsking = false;
  }

  #cells(name) {
    const seen = this.#glimpses.get(name);
    const kind = !seen ? "waiting" : seen.isBroken ? "broken" : seen.callable ? "callable" : "category";
    return [
      icon(kind),
      h("span", { class: "entry", title: [name, seen?.summary].filter(Boolean).join("\n") },
        h("span", { class: "name" }, name), seen?.summary && h("span", { class: "summary" }, seen.summary)),
      seen?.children > 0 && [h("span", { class: "count" }, number(seen.children)), ornament("more")],
    ];
  }
}
