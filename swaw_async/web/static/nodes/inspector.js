// The panel beside the graph: of the chosen node, or of a box of instances.

import { fill, h } from "../common/dom.js";
import { counted, foldedId } from "../common/format.js";
import { VirtualList } from "../common/list.js";
import { link } from "../common/route.js";
import { nodeLink, selectNode } from "./plan-facts.js";

export class Inspector {
  element = h("aside", { class: "inspector", hidden: true });
  #instances = null;
  #pointedAt = null;

  /** `heading` and `cells(node, name)` are those of the list of all nodes. */
  constructor(heading, cells, onClose) {
    Object.assign(this, { heading, cells, onClose });
  }

  hide() {
    this.element.hidden = true;
    this.#instances = null;
    fill(this.element);
  }

  showNode(nodeId, instancesBeside, content) {
    const toAll = instancesBeside > 1 && nodeLink(foldedId(nodeId), `all ${counted(instancesBeside, "instance")}`);
    this.#instances = null;
    this.#show(nodeId, toAll, content);
  }

  showInstances(boxId) {
    const name = ({ id }) => h("span", { class: "name", title: id }, h("bdi", {}, id.slice(id.indexOf("@"))));
    this.count = h("span", { class: "quiet" });
    this.#instances = new VirtualList({
      label: "Instances",
      rowHeight: 30,
      cells: (node) => this.cells(node, name(node)),
      onSelect: (node, byKey) => (byKey ? (this.#pointedAt = node) : selectNode(node.id)),
      onOpen: (node) => selectNode(node.id),
    });
    const heading = h("div", { class: "heading" }, this.heading.map((cell) => cell.cloneNode(true)));
    this.#show(boxId, this.count, h("div", { class: "table instances" }, heading, this.#instances.element));
  }

  /** Gives a box's panel those of its instances that the filter admits. */
  updateInstances(shown, countText) {
    if (!this.#instances) return;
    this.#instances.show(shown, shown.indexOf(this.#pointedAt));
    this.count.textContent = countText;
  }

  openInstance() {
    this.#instances?.openSelected();
  }

  #show(nodeId, remark, content) {
    const inMap = link("map", foldedId(nodeId).replace(/\/\.[^/]*$/, ""));
    this.element.hidden = false;
    fill(this.element,
      h("header", {},
        h("h2", {}, h("a", { href: inMap, title: "Show in the map" }, nodeId)), remark,
        h("button", { class: "plain", "aria-label": "Close", onclick: this.onClose }, "✕")),
      content);
  }
}
