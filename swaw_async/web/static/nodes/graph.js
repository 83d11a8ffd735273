// Draws the server's layout of a plan. It can be panned, zoomed and walked with the arrow keys.

import { h, svg } from "../common/dom.js";
import { Box } from "./box.js";

const MARGIN = 32;
const SMALLEST_READABLE = 0.75;

export class Graph {
  #boxes = new Map();
  #selected = undefined;
  #scale = 1;
  #isFitted = false;

  constructor(drawing, strokes, { isFolded, onSelect, onOpen, stepWithin }) {
    Object.assign(this, { drawing, strokes, onSelect, onOpen, stepWithin });
    const kinds = [...new Set(drawing.wires.map((wire) => wire.kind))];
    this.wires = drawing.wires.map((wire) => ({
      ...wire, element: this.#stroke(wire.kind, wire.path, wire.points_back ? "start" : "end"),
    }));
    this.picture = svg("svg", { class: "picture", viewBox: [-MARGIN, -MARGIN, ...this.#size].join(" ") },
      kinds.map((kind) => this.#marker(kind)),
      drawing.frames.map((frame) => svg("rect", { class: "frame", rx: 9, ...frame })),
      this.wires.map((wire) => wire.element),
      drawing.tiles.map((tile) => this.#box(tile, isFolded(tile.id))));
    this.canvas = h("div", {
      class: "canvas", tabindex: 0, role: "group", "aria-label": "Graph",
      onkeydown: (event) => this.#key(event),
      onpointermove: (event) => this.#drag(event),
      onwheel: (event) => this.#wheel(event),
    }, this.picture);
    this.element = h("div", { class: "graph" }, this.canvas, this.#footer(kinds));
    new ResizeObserver(() => this.#resized()).observe(this.canvas);
  }

  get #size() {
    return [this.drawing.width + 2 * MARGIN, this.drawing.height + 2 * MARGIN];
  }

  #colour(kind) {
    const { light, dark } = this.strokes[kind] ?? this.strokes.structure;
    return { color: `light-dark(${light}, ${dark})` };
  }

  #marker(kind) {
    const shape = { markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8, refX: 7, refY: 4 };
    return svg("marker", { id: `head-${kind}`, orient: "auto-start-reverse", ...shape },
      svg("path", { d: "M0 .5L8 4L0 7.5z", fill: "currentColor", css: this.#colour(kind) }));
  }

  #stroke(kind, d, end) {
    return svg("path", {
      class: this.strokes[kind]?.dashed ? "wire dashed" : "wire",
      d, [`marker-${end}`]: `url(#head-${kind})`, css: this.#colour(kind),
    });
  }

  #box(tile, isFolded) {
    const box = new Box(tile, isFolded, () => this.onSelect(tile.id, false));
    this.#boxes.set(tile.id, box);
    return box.element;
  }

  #footer(kinds) {
    const key = (sample, meaning) => h("span", {}, svg("svg", { width: 26, height: 14 }, sample), meaning);
    const button = (text, title, onclick) => h("button", { title, "aria-label": title, onclick }, text);
    return h("footer", {},
      h("div", { class: "legend" },
        kinds.map((kind) => key(this.#stroke(kind, "M0 7h25", "end"), kind)),
        this.drawing.frames.length > 0 && kinds.length > 0 &&
          key(svg("rect", { class: "frame", x: 1, y: 1, width: 24, height: 12, rx: 4 }), "nodes with the same edges")),
      h("div", { class: "choices" },
        button("−", "Zoom out", () => this.#zoom(this.#scale / 1.25)),
        button("Fit", "Fit", () => this.#zoom(this.#fitting)),
        button("+", "Zoom in", () => this.#zoom(this.#scale * 1.25))));
  }

  paint(paintBox) {
    this.#boxes.forEach(paintBox);
  }

  select(nodeId) {
    if (this.#boxes.get(nodeId) === this.#selected) return;
    this.#selected?.element.classList.remove("selected");
    this.#selected = this.#boxes.get(nodeId);
    this.#selected?.element.classList.add("selected");
    this.picture.classList.toggle("has-selection", Boolean(this.#selected));
    for (const { element, sources, targets } of this.wires) {
      element.classList.toggle("near", sources.includes(nodeId) || targets.includes(nodeId));
    }
    this.reveal();
  }

  reveal(nodeId = this.#selected?.tile.id) {
    this.#boxes.get(nodeId)?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  get #fitting() {
    const [width, height] = this.#size;
    return Math.min(1.15, (this.canvas.offsetWidth - 2) / width, (this.canvas.offsetHeight - 2) / height);
  }

  /** Until the user zooms, as much is shown as can still be read. */
  #resized() {
    if (!this.canvas.clientWidth || this.isZoomed) return;
    this.#resize(Math.max(SMALLEST_READABLE, this.#fitting));
    if (!this.#isFitted) {
      const first = this.drawing.tiles.reduce((best, tile) => (tile.x < best.x ? tile : best));
      this.canvas.scrollTop = first.y * this.#scale - this.canvas.clientHeight / 2;
    }
    this.#isFitted = true;
    this.reveal();
  }

  #resize(scale) {
    this.#scale = Math.max(0.02, Math.min(2.5, scale));
    this.picture.setAttribute("width", this.#size[0] * this.#scale);
    this.picture.setAttribute("height", this.#size[1] * this.#scale);
  }

  /** The point at `x` and `y` of the canvas stays where it is. */
  #zoom(scale, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const { scrollLeft, scrollTop } = this.canvas;
    const before = this.#scale;
    this.isZoomed = true;
    this.#resize(scale);
    const factor = this.#scale / before;
    this.canvas.scrollTo((scrollLeft + x) * factor - x, (scrollTop + y) * factor - y);
  }

  #wheel(event) {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const { left, top } = this.canvas.getBoundingClientRect();
    this.#zoom(this.#scale * 0.997 ** event.deltaY, event.clientX - left, event.clientY - top);
  }

  #drag(event) {
    if (event.buttons === 1 && event.pointerType === "mouse") this.canvas.scrollBy(-event.movementX, -event.movementY);
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const scale = { "+": this.#scale * 1.25, "=": this.#scale * 1.25, "-": this.#scale / 1.25, 0: this.#fitting }[event.key];
    if (way) this.#move(...way);
    else if (event.key === "Enter") this.onOpen();
    else if (scale) this.#zoom(scale);
    else return;
    event.preventDefault();
  }

  #move(right, down) {
    if (down && this.stepWithin(down)) return;
    const next = this.#towards(right, down);
    if (next && next !== this.#selected?.tile) this.onSelect(next.id, true);
  }

  /** The nearest box in a direction that the filter admits. With none selected, that is the first. */
  #towards(right, down) {
    const admitted = [...this.#boxes.values()].filter((box) => !box.element.classList.contains("dimmed"));
    const tiles = admitted.map((box) => box.tile);
    if (!admitted.includes(this.#selected)) return tiles[0];
    const from = this.#selected.tile;
    let [best, least] = [from, Infinity];
    for (const tile of tiles) {
      const [x, y] = [tile.x - from.x, tile.y + tile.height / 2 - from.y - from.height / 2];
      const ahead = x * right + y * down;
      const cost = ahead + (right ? Math.abs(y) : 4 * Math.abs(x));
      if (ahead > 0 && cost < least) [best, least] = [tile, cost];
    }
    return best;
  }
}
