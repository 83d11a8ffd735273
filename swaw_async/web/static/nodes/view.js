// The nodes of a plan or a Run: as a graph or a list, with a panel for the chosen one.

import { fill, h } from "../common/dom.js";
import { counted, foldedId, number, sharedDirectory } from "../common/format.js";
import { VirtualList } from "../common/list.js";
import { setOptions } from "../common/route.js";
import { STATE_OF_LOOK } from "../common/states.js";
import { choices, filterBox } from "../common/widgets.js";
import { Graph } from "./graph.js";
import { Inspector } from "./inspector.js";
import { selectNode } from "./plan-facts.js";

const someOf = (shown, all, noun) =>
  (shown.length === all.length ? "" : `${number(shown.length)} of `) + counted(all.length, noun);

export class NodesView {
  #options = null;
  #graph = null;
  #byId = new Map();
  // The callables that each box stands for.
  #inBox = new Map();
  #callables = [];
  #matching = [];
  #prefix = "";
  #inPanel = null;
  #search = null;
  // For some nodes, a `{ sign, kind, text }` that their box and row are marked with.
  flags = new Map();

  /** `cells(node, name)` fills a row of the list, and `panel(node)` the chosen node's panel. */
  constructor(strokes, { listName, heading, tools, cells, panel, lookOf = () => null }) {
    Object.assign(this, { strokes, panel, lookOf });
    this.list = new VirtualList({
      label: "Nodes",
      rowHeight: 30,
      cells: (node) => cells(node, this.#name(node)),
      onSelect: (node, byKey) => selectNode(node.id, byKey),
    });
    this.views = choices("View", [["graph", "Graph"], ["list", listName]], (view) => setOptions({ view }));
    const onInput = () => setOptions({ filter: this.filter.value }, { replace: true });
    const take = () => this.#takeMatch();
    this.filter = filterBox("Filter nodes", { onInput, onEnter: take, onDown: take });
    this.count = h("span", { class: "quiet count" });
    this.tooLarge = h("span", { class: "quiet" }, "Too large to draw");
    this.drawing = h("div", { class: "drawing" });
    this.table = h("div", { class: "table" }, h("div", { class: "heading" }, heading), this.list.element);
    this.inspector = new Inspector(heading, cells, () => this.#close());
    const onkeydown = ({ key, target }) => key === "Escape" && !target.matches("input") && this.#close();
    this.element = h("div", { class: "split", onkeydown },
      h("div", { class: "stage" },
        h("div", { class: "bar tools" },
          this.views.element, this.filter, this.count, this.tooLarge, h("span", { class: "spring" }), tools),
        this.drawing, this.table),
      this.inspector.element);
  }

  /** The filter stays, and so does the graph if it looks the same. `show` must follow. */
  setPlan(plan, { keepsPanel = false } = {}) {
    const isSameDrawing = JSON.stringify(plan.drawing) === JSON.stringify(this.plan?.drawing);
    this.plan = plan;
    this.#byId = new Map(plan.nodes.map((node) => [node.id, node]));
    this.#callables = plan.nodes.filter((node) => node.callable);
    this.#inBox = Map.groupBy(this.#callables, (node) => foldedId(node.id));
    this.#prefix = sharedDirectory(plan.nodes.map((node) => foldedId(node.id)));
    if (!keepsPanel || !this.#byId.get(this.#inPanel)?.callable) this.#inPanel = undefined;
    if (!isSameDrawing) {
      this.#graph = plan.drawing && new Graph(plan.drawing, this.strokes, {
        isFolded: (boxId) => this.#isFolded(boxId),
        onSelect: (boxId, byKey) => this.#selectBox(boxId, byKey),
        onOpen: () => this.inspector.openInstance(),
        stepWithin: (step) => this.#stepAmongInstances(step),
      });
      fill(this.drawing, this.#graph?.element);
    }
    this.views.buttons[0].disabled = !this.#graph;
    this.tooLarge.hidden = Boolean(this.#graph);
  }

  focus() {
    (this.table.hidden ? this.#graph.canvas : this.list.element).focus({ preventScroll: true });
  }

  #isFolded(boxId) {
    return this.#inBox.get(boxId)?.[0].id.includes("@") ?? false;
  }

  #selectBox(boxId, byKey) {
    const nodes = this.#inBox.get(boxId);
    selectNode(nodes?.length === 1 ? nodes[0].id : boxId, byKey);
  }

  /** Whether the chosen instance has a neighbour in its box that the filter admits. That is then chosen. */
  #stepAmongInstances(step) {
    const chosen = this.#options.node ?? "";
    const beside = chosen.includes("@") ? this.#matching.filter(({ id }) => foldedId(id) === foldedId(chosen)) : [];
    const next = beside[beside.findIndex(({ id }) => id === chosen) + step];
    if (next) selectNode(next.id, true);
    return Boolean(next);
  }

  #takeMatch() {
    const chosen = this.#matching.find(({ id }) => id === this.#options.node) ?? this.#matching[0];
    if (!chosen) return;
    selectNode(chosen.id);
    this.focus();
  }

  #close() {
    selectNode(null);
    this.focus();
  }

  #name({ id }) {
    const flag = this.flags.get(id);
    return h("span", { class: "name", "data-flag": flag?.kind, title: [id, flag?.text].filter(Boolean).join("\n") },
      h("bdi", {}, flag && `${flag.sign} `, id.slice(this.#prefix.length)));
  }

  /** The address's `view`, `node`, `state` and `filter`. */
  show(options) {
    const view = this.#graph && options.view !== "list" ? "graph" : "list";
    const isChosenNow = this.#options !== null && options.node !== this.#options.node;
    this.#options = options;
    this.views.show(view);
    if (this.filter.value !== (options.filter ?? "")) this.filter.value = options.filter ?? "";
    this.table.hidden = view === "graph";
    this.drawing.hidden = view !== "graph";
    const isNewPanel = (options.node ?? null) !== this.#inPanel;
    if (isNewPanel) this.#inspect(options.node ?? null);
    if (isChosenNow) this.inspector.element.scrollIntoView({ block: "nearest" });
    this.#graph?.select(options.node && foldedId(options.node));
    this.update(true);
    // At other times the focus may only be on its way from one field to the next.
    if (isNewPanel && document.activeElement === document.body) this.focus();
  }

  #inspect(nodeId) {
    this.#inPanel = nodeId;
    const node = this.#byId.get(nodeId);
    if (this.#isFolded(nodeId)) this.inspector.showInstances(nodeId);
    else if (node) this.inspector.showNode(nodeId, this.#inBox.get(foldedId(nodeId))?.length, this.panel(node));
    else this.inspector.hide();
  }

  /** Shows the states as they are now. */
  update(reveal = false) {
    const { state, node: chosen } = this.#options;
    const words = this.filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isFiltered = Boolean(words.length || state);
    const hasState = (look) => look === state || STATE_OF_LOOK[look] === state;
    const hasWords = ({ id, params }) => words.every((word) => [id, ...params].some((text) => text.toLowerCase().includes(word)));
    const matches = (node) => (!state || hasState(this.lookOf(node.id))) && hasWords(node);
    const matching = (nodes) => (isFiltered ? nodes.filter(matches) : nodes);

    const shown = (this.#matching = matching(this.#callables));
    this.count.textContent = someOf(shown, this.#callables, "callable");
    this.list.show(shown, shown.indexOf(this.#byId.get(chosen)), reveal);
    if (this.#isFolded(chosen)) {
      const { failed = [], other = [] } = Object.groupBy(
        matching(this.#inBox.get(chosen)), ({ id }) => (this.lookOf(id) === "failed" ? "failed" : "other"));
      const instances = failed.concat(other);
      this.inspector.updateInstances(instances, someOf(instances, this.#inBox.get(chosen), "instance"));
    }
    this.#graph?.paint((box) => {
      const nodes = this.#inBox.get(box.tile.id) ?? [];
      box.paint(this.#countLooks(nodes), this.#flagOf(box.tile.id, nodes), isFiltered && !nodes.some(matches));
    });
    const search = `${state} ${words}`;
    if (search !== this.#search && isFiltered && shown.length) this.#graph?.reveal(foldedId(shown[0].id));
    this.#search = search;
  }

  #countLooks(nodes) {
    const counts = {};
    for (const { id } of nodes) {
      const look = this.lookOf(id);
      if (look) counts[look] = (counts[look] ?? 0) + 1;
    }
    return counts;
  }

  #flagOf(boxId, nodes) {
    if (!this.flags.size) return undefined;
    return this.flags.get(boxId) ?? this.flags.get(nodes.find(({ id }) => this.flags.has(id))?.id);
  }
}
