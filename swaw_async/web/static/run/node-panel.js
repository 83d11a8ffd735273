// One callable of a Run: how it stands, and its log, its files or its part of the plan.

import { GuardedButton } from "../common/clicks.js";
import { h, refill } from "../common/dom.js";
import { duration, shortId } from "../common/format.js";
import { link, setOptions } from "../common/route.js";
import { badge, choices } from "../common/widgets.js";
import { LogView } from "../logs/view.js";
import { nodeLink, planFacts } from "../nodes/plan-facts.js";
import { FilesView } from "./files.js";
import { offerResume } from "./repeat.js";
import { usageWords, why } from "./words.js";

export class NodePanel {
  #closing = new AbortController();
  #filesShownFor = null;

  constructor(run, planned, state, about, pageSignal) {
    Object.assign(this, { state, nodeId: planned.id, node: state.nodes.get(planned.id), isAlone: run.method === "node" });
    const signal = AbortSignal.any([pageSignal, this.#closing.signal]);
    const outputs = Object.keys(planned.outputs ?? {}).length;
    this.log = new LogView(run.id, planned.id, this.node, signal);
    this.files = new FilesView(run.id, planned, about, signal);
    this.parts = { log: this.log.element, files: this.files.element, plan: h("div", { class: "scroll" }, planFacts(run, planned)) };
    const tabs = [["log", "Log"], ["files", outputs ? `Outputs (${outputs})` : "Files"], ["plan", "In the plan"]];
    this.tabs = choices("Part", tabs, (tab) => {
      this.#filesShownFor = null;
      setOptions({ tab: tab === "log" ? null : tab }, { replace: true });
      this.update(tab);
    });
    this.rerun = new GuardedButton("Run again from here", { title: "Resume, but do not reuse this node", hidden: true },
      () => offerResume(run.id, [planned.id], pageSignal));
    this.status = h("div", { class: "status" });
    this.element = h("div", { class: "body" },
      h("div", { class: "scroll brief" }, this.status),
      h("div", { class: "bar tools" }, this.tabs.element, h("span", { class: "spring" }), this.rerun.element),
      Object.values(this.parts));
  }

  close() {
    this.#closing.abort();
  }

  update(wantedTab) {
    const { node, state } = this;
    const tab = Object.hasOwn(this.parts, wantedTab) ? wantedTab : "log";
    this.tabs.show(tab);
    for (const [name, part] of Object.entries(this.parts)) part.hidden = name !== tab;
    this.rerun.setShown(state.hasEnded && node.state === "succeeded" && !this.isAlone);
    refill(this.status, this.#status());
    this.log.update();
    if (tab === "files" && this.#filesShownFor !== node.state) {
      this.#filesShownFor = node.state;
      this.files.read(node.state);
    }
  }

  #status() {
    const { node } = this;
    const look = this.state.lookOf(this.nodeId);
    if (look === "unknown") return h("div", { class: "line" }, badge(look));
    const holder = look === "locked" && node.lock;
    const remark = (text) => text && h("p", { class: "message quiet" }, text);
    return [
      h("div", { class: "line" },
        badge(look, look === "reused" ? look : node.state),
        h("span", {}, node.blockedBy ? ["by ", nodeLink(node.blockedBy)] : why(node)),
        node.from && h("span", { class: "quiet" }, duration((node.to ?? this.state.now) - node.from)),
        node.usage && h("span", { class: "quiet" }, usageWords(node.usage))),
      holder && h("p", { class: "message" },
        "Held by ", h("a", { href: link("run", holder.runId, { node: holder.node }) }, `${holder.node} in ${shortId(holder.runId)}`)),
      node.message && h("p", { class: "message" }, node.message),
      remark(node.declined && `Not resumed: ${node.declined}`),
      remark(node.cacheMiss && `Cache miss: ${node.cacheMiss}`),
      remark(node.restored),
    ];
  }
}
