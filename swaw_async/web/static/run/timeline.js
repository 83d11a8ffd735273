// A Run's nodes as rows, each with its bar in time and what it used.

import { h, refill } from "../common/dom.js";
import { bytes, duration } from "../common/format.js";
import { icon } from "../common/widgets.js";
import { why } from "./words.js";

const TICKS = [0, 0.25, 0.5, 0.75];

export class Timeline {
  constructor(state) {
    this.state = state;
    this.axis = h("span", { class: "track" });
    this.heading = [
      h("span", { class: "name" }, "Node"), h("span", { class: "detail" }), this.axis,
      h("span", { class: "took" }, "Took"), h("span", { class: "used" }, "CPU"), h("span", { class: "used" }, "Memory"),
    ];
  }

  update() {
    refill(this.axis, TICKS.map((share) => h("span", {}, share ? duration(this.state.elapsed * share) : "0")));
  }

  cells(nodeId, name) {
    const { startedAt, elapsed, now } = this.state;
    // A template has just been replaced by its instances, which the plan will have in a moment.
    const node = this.state.nodes.get(nodeId) ?? {};
    const look = this.state.lookOf(nodeId) ?? "waiting";
    const took = node.from && (node.to ?? now) - node.from;
    const share = (milliseconds) => `${Math.min(100, (100 * milliseconds) / (elapsed || 1)).toFixed(2)}%`;
    const detail = look === "unknown" ? look : why(node) || (look === "succeeded" ? "" : look);
    return [
      icon(look), name,
      h("span", { class: "detail", title: detail }, detail),
      h("span", { class: "track" },
        node.from && h("span", { class: `span ${look}`, css: { left: share(node.from - startedAt), width: share(took) } })),
      h("span", { class: "took" }, node.from && duration(took)),
      h("span", { class: "used" }, node.usage && duration(node.usage.cpuSeconds * 1000)),
      h("span", { class: "used" }, node.usage && bytes(node.usage.peakMemoryBytes)),
    ];
  }
}
