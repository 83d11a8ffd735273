// A node's logs, one page at a time. The last page follows a module that is still writing.

import { get } from "./api.js";
import { every, fill, h } from "./dom.js";
import { bytes } from "./format.js";
import { choices, refusal } from "./widgets.js";

const KINDS = [["stdout", "stdout"], ["stderr", "stderr"], ["jsonl", "Structured", "What the module wrote to SWAW_LOG"]];

export class LogView {
  #kind = "stdout";
  #attempt = null;
  // Which page is wanted. With neither a start nor an end, it is the last.
  #place = {};
  #page = null;
  #requests = 0;
  #standing = null;
  #isKindChosen = false;

  /** `node` is the live entry of the Run's state. */
  constructor(runId, nodeId, node, signal) {
    Object.assign(this, { runId, nodeId, node, signal });
    this.kinds = choices("Log", KINDS, (kind) => {
      [this.#kind, this.#isKindChosen] = [kind, true];
      this.#turn({});
    });
    this.attempts = h("input", { type: "number", min: 1, "aria-label": "Attempt", onchange: () => {
      this.#attempt = this.attempts.valueAsNumber < node.attempt ? Math.max(1, this.attempts.valueAsNumber) : null;
      this.#turn({});
    } });
    const button = (text, place) => h("button", { onclick: () => this.#turn(place()) }, text);
    this.back = [button("First", () => ({ start: 0 })), button("Earlier", () => ({ end: this.#page.start }))];
    this.forth = [button("Later", () => ({ start: this.#page.end })), button("Last", () => ({}))];
    this.pager = h("div", { class: "choices", hidden: true }, this.back, this.forth);
    this.size = h("span", { class: "quiet" });
    this.text = h("pre", { class: "log", tabindex: 0, "aria-label": "Log text" });
    this.element = h("section", { class: "logs" },
      h("div", { class: "bar" }, this.kinds.element, h("label", {}, "Attempt", this.attempts),
        h("span", { class: "spring" }), this.size, this.pager),
      this.text);
    every(500, signal, () => node.state === "running" && this.#follow());
    this.update();
  }

  /** Reads again if the node has moved on. */
  update() {
    const standing = `${this.node.state} ${this.node.attempt}`;
    if (standing === this.#standing) return;
    this.#standing = standing;
    this.attempts.parentElement.hidden = this.node.attempt < 2;
    this.attempts.max = this.node.attempt;
    this.attempts.value = this.#attempt ?? this.node.attempt;
    this.#load(false);
  }

  #turn(place) {
    this.#place = place;
    this.#load(true);
  }

  get #isAtBottom() {
    return this.text.scrollHeight - this.text.scrollTop - this.text.clientHeight < 24;
  }

  /** Text that is being read or selected is left still. */
  async #follow() {
    const selection = getSelection();
    const isSelected = !selection.isCollapsed && this.text.contains(selection.anchorNode);
    if (this.#isAtBottom && !isSelected) await this.#load(false);
  }

  #read(kind) {
    const attempt = this.#attempt ?? Math.max(1, this.node.attempt);
    return get(`runs/${this.runId}/log`, { node: this.nodeId, kind, attempt, ...this.#place }, this.signal);
  }

  async #load(isTurn) {
    const request = ++this.#requests;
    this.kinds.show(this.#kind);
    try {
      let [kind, page] = [this.#kind, await this.#read(this.#kind)];
      // A failure is usually explained on stderr.
      if (!this.#isKindChosen && kind === "stdout" && (!page.size || this.node.state === "failed")) {
        const errors = await this.#read("stderr");
        if (errors.size) [kind, page] = ["stderr", errors];
      }
      if (request === this.#requests) this.#show(kind, page, isTurn);
    } catch (error) {
      if (request === this.#requests && !this.signal.aborted) fill(this.text, refusal(error));
    }
  }

  #show(kind, page, isTurn) {
    const toEnd = (isTurn || this.#isAtBottom) && this.#place.start === undefined;
    [this.#kind, this.#page] = [kind, page];
    this.kinds.show(kind);
    if (this.text.textContent !== page.text) this.text.textContent = page.text;
    this.text.dataset.empty = this.#whyEmpty();
    this.pager.hidden = page.start === 0 && page.end === page.size;
    this.back.forEach((button) => (button.disabled = page.start === 0));
    this.forth.forEach((button) => (button.disabled = page.end === page.size));
    this.size.textContent = this.pager.hidden ? bytes(page.size) : `to ${bytes(page.end)} of ${bytes(page.size)}`;
    // Last, since the pager may have taken some of the height.
    if (toEnd || isTurn) this.text.scrollTop = toEnd ? this.text.scrollHeight : 0;
  }

  #whyEmpty() {
    const { state, attempt } = this.node;
    if (state === "waiting") return "This node has not started yet.";
    if (!attempt) return "No module ran for this node in this Run.";
    return state === "running" ? "Nothing has been written here yet." : "Nothing was written here.";
  }
}
