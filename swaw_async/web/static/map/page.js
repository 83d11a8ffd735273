// The maps in columns, or the matches of a search, and beside them the chosen node.

import { get } from "../common/api.js";
import { every, h, refill } from "../common/dom.js";
import { current, go, link } from "../common/route.js";
import { crumbs } from "../common/widgets.js";
import { Column } from "./column.js";
import { LanguageChoice } from "./language.js";
import { NodePanel, planLink } from "./node-panel.js";
import { Search } from "./search.js";

const REREAD_MS = 2000;

export class MapPage {
  #columns = [];
  #path = "";

  constructor(route, about, signal) {
    this.language = new LanguageChoice(about.languages, () => this.show(current()));
    this.panel = new NodePanel();
    this.search = new Search((nodeId) => this.panel.show(nodeId, this.language.value));
    this.strip = h("div", { class: "columns", onkeydown: (event) => this.#key(event) });
    this.place = h("h1");
    this.element = h("div", { class: "page map" },
      h("div", { class: "bar" }, this.place, h("span", { class: "spring" }), this.search.field, this.language.element),
      h("div", { class: "split" }, this.strip, this.search.element, this.panel.element));
    every(REREAD_MS, signal, () => Promise.all([this.panel, ...this.#columns].map((part) => part.read())));
  }

  get #parts() {
    return this.#path.split("/").filter(Boolean);
  }

  /** The column that holds the chosen node. */
  get #active() {
    return this.#columns[Math.max(0, this.#parts.length - 1)];
  }

  focusFilter() {
    this.search.field.select();
  }

  async show({ path, options }) {
    this.#path = path;
    refill(this.place, path ? crumbs(path) : "Maps");
    this.search.show(options.find ?? "", this.language.value);
    this.strip.hidden = !this.search.element.hidden;
    if (this.strip.hidden) return void (document.activeElement.closest(".choices") || this.search.field.focus());
    this.#arrange();
    if (!document.activeElement.closest(".choices, .filter")) this.#active.list.element.focus({ preventScroll: true });
    this.panel.show(path, this.language.value);
    await this.#columns.at(-1).loaded;
    if (path !== this.#path) return;
    // The node's children come into sight as far as its own column leaves room.
    this.strip.scrollLeft = this.strip.scrollWidth;
    this.#active.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** Keeps the columns that stay, with their places. The last has the chosen node's children. */
  #arrange() {
    const [parts, language] = [this.#parts, this.language.value];
    const nodeIds = ["", ...parts.map((_, at) => parts.slice(0, at + 1).join("/"))];
    const stale = this.#columns.findIndex((one, at) => one.nodeId !== nodeIds[at] || one.language !== language);
    if (stale >= 0) this.#columns.splice(stale).forEach((column) => column.element.remove());
    for (const nodeId of nodeIds.slice(this.#columns.length)) {
      this.#columns.push(new Column(nodeId, language, openPlan));
      this.strip.append(this.#columns.at(-1).element);
    }
    this.#columns.forEach((column, at) => {
      column.select(parts[at]);
      column.element.classList.toggle("active", column === this.#active);
    });
  }

  /** These go by the address, so they work before a column's names have arrived. */
  async #key(event) {
    if (!event.target.matches(".list") || event.altKey || event.metaKey) return;
    const path = this.#path;
    if (event.key === "Enter") {
      await openPlan(path);
    } else if (event.key === "ArrowLeft" && path.includes("/")) {
      event.preventDefault();
      go(link("map", path.slice(0, path.lastIndexOf("/"))), { replace: true });
    } else if (event.key === "ArrowRight" && path) {
      event.preventDefault();
      const children = this.#columns.at(-1);
      await children.loaded;
      if (children.names.length && this.#path === path && this.element.isConnected) {
        go(link("map", children.idOf(children.names[0])), { replace: true });
      }
    }
  }
}

async function openPlan(nodeId) {
  if (!nodeId.includes("/")) return;
  const from = location.hash;
  // The plan's own page says what is wrong with a broken node.
  const node = await get("node", { node: nodeId }).catch(() => ({ id: nodeId }));
  if (location.hash === from) go(planLink(node));
}
