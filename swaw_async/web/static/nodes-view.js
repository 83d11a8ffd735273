// The nodes of a plan or a Run: as a graph or a list, with a panel for the chosen one.

import { fill, h } from "./dom.js";
import { counted, number, sharedDirectory } from "./format.js";
import { Graph } from "./graph.js";
import { VirtualList } from "./list.js";
import { link, setOptions } from "./route.js";
import { choices, facts, filterBox } from "./widgets.js";

const MOST_LINKS = 30;
const select = (node, byKey) => setOptions({ node }, { replace: byKey });

export class NodesView {
  #options = {};
  #search = null;

  /** `cells(node, name)` fills a row of the list, and `panel(node)` the chosen node's panel. */
  constructor(plan, strokes, { listName, heading, tools, cells, panel, stateOf = () => null }) {
    Object.assign(this, { plan, panel, stateOf });
    this.byId = new Map(plan.nodes.map((node) => [node.id, node]));
    this.callables = plan.nodes.filter((node) => node.callable);
    const prefix = sharedDirectory(plan.nodes);
    this.graph = plan.drawing && new Graph(plan.drawing, strokes, select);
    this.list = new VirtualList({
      label: "Nodes",
      rowHeight: 30,
      cells: (node) => cells(node, h("span", { class: "name", title: node.id }, h("bdi", {}, node.id.slice(prefix.length)))),
      onSelect: (node, byKey) => select(node.id, byKey),
    });
    this.views = choices("View", [["graph", "Graph"], ["list", listName]], (view) => setOptions({ view }));
    this.views.buttons[0].disabled = !this.graph;
    this.filter = filterBox("Filter nodes", () => this.update());
    this.count = h("span", { class: "quiet count" });
    this.table = h("div", { class: "table" }, h("div", { class: "heading" }, heading), this.list.element);
    this.aside = h("aside", { class: "inspector", hidden: true });
    this.element = h("div", { class: "split", onkeydown: (event) => event.key === "Escape" && this.#close(event) },
      h("div", { class: "stage" },
        h("div", { class: "bar tools" }, this.views.element, this.filter, this.count,
          !this.graph && h("span", { class: "quiet" }, "Too large to draw"), h("span", { class: "spring" }), tools),
        this.graph?.element, this.table),
      this.aside);
  }

  focus() {
    (this.table.hidden ? this.graph.canvas : this.list.element).focus({ preventScroll: true });
  }

  #close(event) {
    if (event.target === this.filter) return;
    select(null, false);
    this.focus();
  }

  /** The address's `view`, `node` and `state`. */
  show(options) {
    const isNew = options.node !== this.#options.node;
    const view = this.graph && options.view !== "list" ? "graph" : "list";
    this.#options = options;
    this.views.show(view);
    this.table.hidden = view === "graph";
    if (this.graph) this.graph.element.hidden = view !== "graph";
    if (isNew) {
      const node = this.byId.get(options.node);
      this.aside.hidden = !node;
      fill(this.aside, node && [this.#title(node), this.panel(node)]);
      this.graph?.select(options.node);
    }
    this.update(true);
    if (document.activeElement === document.body) this.focus();
  }

  /** Shows the states as they are now. */
  update(reveal = false) {
    const [wanted, { state, node }] = [this.filter.value.trim().toLowerCase(), this.#options];
    const matches = (id) => id.includes(wanted) && (!state || this.stateOf(id) === state);
    const shown = wanted || state ? this.callables.filter((one) => matches(one.id)) : this.callables;
    const all = counted(this.callables.length, "callable");
    this.count.textContent = shown === this.callables ? all : `${number(shown.length)} of ${all}`;
    this.list.show(shown, shown.indexOf(this.byId.get(node)), reveal);
    this.graph?.paint(this.stateOf, matches);
    const search = `${state} ${wanted}`;
    if (search !== this.#search && shown !== this.callables) this.graph?.reveal(shown[0]?.id);
    this.#search = search;
  }

  #title(node) {
    return h("header", {},
      h("h2", {}, h("a", { href: link("map", node.id.replace(/\/\.[^/]*$/, "")), title: "Show in the map" }, node.id)),
      h("button", { class: "plain", "aria-label": "Close", onclick: (event) => this.#close(event) }, "✕"));
  }

  /** What the plan says of a node. */
  planFacts(node) {
    const code = (value) => value && h("code", {}, value);
    const ends = (here, there) => {
      const edges = this.plan.edges.filter((edge) => edge[here] === node.id);
      return edges.length && [
        edges.slice(0, MOST_LINKS).map((edge) =>
          h("div", {}, nodeLink(edge[there]), h("span", { class: "quiet" }, ` (${edge[2]})`))),
        edges.length > MOST_LINKS && h("div", { class: "quiet" }, `and ${number(edges.length - MOST_LINKS)} more`),
      ];
    };
    return facts([
      ["role", node.callable ? node.role : "category: stands for the callables beneath it"],
      ["skipped", node.skipped],
      ["module", code(node.module)],
      ["arguments", code(node.arguments)],
      ["parameters", node.params.length && node.params.map((word) => h("div", {}, code(word)))],
      ["after", ends(1, 0)],
      ["before", ends(0, 1)],
    ]);
  }
}

export const nodeLink = (nodeId) => h("button", { class: "link", onclick: () => select(nodeId, false) }, nodeId);
