// One directory of the map. Names come at once, and summaries as their rows come into sight.

import { get, post } from "../common/api.js";
import { h, refill } from "../common/dom.js";
import { number } from "../common/format.js";
import { VirtualList } from "../common/list.js";
import { go, link } from "../common/route.js";
import { ornament, problemList, refusal } from "../common/widgets.js";
import { ROW_HEIGHT, entryCells } from "./entry.js";

const MOST_GLIMPSES = 256;

export class Column {
  names = [];
  #glimpses = new Map();
  // The names whose glimpses were asked for since the column was last read.
  #asked = new Set();
  #selected = null;
  #isAsking = false;

  /** `nodeId` is empty for the column of the maps. `onOpen` hears of a double-click. */
  constructor(nodeId, language, onOpen) {
    Object.assign(this, { nodeId, language });
    this.list = new VirtualList({
      label: nodeId || "Maps",
      rowHeight: ROW_HEIGHT,
      cells: (name) => this.#cells(name),
      onShow: (names) => this.#ask(names),
      onSelect: (name, byKey) => go(link("map", this.idOf(name)), { replace: byKey }),
      onDoubleClick: (name) => onOpen(this.idOf(name)),
    });
    this.count = h("span");
    this.problems = h("div");
    this.element = h("section", { class: `column ${nodeId ? "" : "maps"}` },
      h("header", {}, h("span", { class: "name" }, nodeId.split("/").pop() || "Maps"), this.count),
      this.list.element, this.problems);
    this.loaded = this.read(true);
  }

  idOf(name) {
    return this.nodeId ? `${this.nodeId}/${name}` : name;
  }

  /** Without a name, this is the column of the chosen node's children, and is shown only if it has any. */
  select(name) {
    const isNew = name !== this.#selected;
    this.#selected = name;
    this.#show(isNew);
  }

  /** Reads the directory again. What is shown stays until the answer has come. */
  async read(reveal = false) {
    try {
      const { names, problems } = await get("directory", { node: this.nodeId });
      this.names = names;
      // A node's problems are shown in its own panel; the maps' directory has none.
      refill(this.problems, !this.nodeId && problemList(problems, "Not a map"));
    } catch (error) {
      if (error.isUnanswered) return;
      this.names = [];
      if (!this.nodeId) refill(this.problems, refusal(error));
    }
    this.#asked.clear();
    this.#show(reveal);
  }

  #show(reveal) {
    this.element.hidden = Boolean(this.nodeId) && !this.#selected && !this.names.length;
    this.count.textContent = number(this.names.length);
    this.list.show(this.names, this.names.indexOf(this.#selected), reveal);
  }

  async #ask(names) {
    const wanted = names.filter((name) => !this.#asked.has(name)).slice(0, MOST_GLIMPSES);
    if (this.#isAsking || !wanted.length) return;
    this.#isAsking = true;
    wanted.forEach((name) => this.#asked.add(name));
    try {
      const found = await post("glimpses", { nodes: wanted.map((name) => this.idOf(name)), language: this.language });
      wanted.forEach((name, at) => this.#glimpses.set(name, found[at]));
      this.list.redraw();
    } catch (error) {
      if (!error.isUnanswered) refill(this.problems, refusal(error));
    }
    this.#isAsking = false;
  }

  #cells(name) {
    const seen = this.#glimpses.get(name);
    const kind = !seen ? "waiting" : seen.isBroken ? "broken" : seen.callable ? "callable" : "category";
    return [
      entryCells(kind, name, seen?.summary),
      seen?.children > 0 && [h("span", { class: "count" }, number(seen.children)), ornament("more")],
    ];
  }
}
