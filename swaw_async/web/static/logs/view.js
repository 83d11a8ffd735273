// A node's log, one page at a time. It follows a running module only for a reader at its end.

import { get, query } from "../common/api.js";
import { every, fill, h, refill } from "../common/dom.js";
import { bytes } from "../common/format.js";
import { choices, refusal } from "../common/widgets.js";
import { Attempts } from "./attempts.js";
import { LogSearch } from "./search.js";
import { logBlocks } from "./text.js";

const FOLLOW_MS = 500;
const LAST_PAGE = { end: Number.MAX_SAFE_INTEGER };
const KINDS = [
  ["both", "Both", "stdout and stderr as they arrived. A line at the left marks stderr"],
  ["stdout", "stdout"],
  ["stderr", "stderr"],
  ["jsonl", "Structured", "What the module wrote to SWAW_LOG"],
];

export class LogView {
  #kind = "both";
  // Without one, the latest attempt is shown.
  #attempt = null;
  // Which page is wanted. With neither a start nor an end, it is that of the search's match.
  #place = LAST_PAGE;
  #page = null;
  #requests = 0;
  #isLoading = false;
  #standing = null;
  // How far the text was scrolled when it was last put at its end.
  #scrolledToEnd = 0;

  /** `node` is the live entry of the Run's state. */
  constructor(runId, nodeId, node, signal) {
    Object.assign(this, { nodeId, node, signal, path: `runs/${runId}/log` });
    this.kinds = choices("Stream", KINDS, (kind) => this.#switchTo(kind, this.#attempt));
    this.attempts = new Attempts((number) => this.#switchTo(this.#kind, number < node.attempts.length ? number : null));
    const onError = (error) => fill(this.text, refusal(error));
    this.search = new LogSearch(() => ({ path: this.path, values: this.#which }), () => this.#showMatch(), onError, signal);
    const button = (text, place, scroll) => h("button", { onclick: () => this.#turn(place(), scroll) }, text);
    this.back = [button("First", () => ({ start: 0 }), "top"), button("Earlier", () => ({ end: this.#page.start }), "end")];
    this.forth = [button("Later", () => ({ start: this.#page.end }), "top"), button("Last", () => LAST_PAGE, "end")];
    this.pager = h("div", { class: "choices", hidden: true }, this.back, this.forth);
    this.size = h("span", { class: "quiet" });
    this.download = h("a", { download: true, title: "The whole log, as it was written" }, "Download");
    this.text = h("pre", { class: "log", tabindex: 0, "aria-label": "Log text" });
    this.element = h("section", { class: "logs" },
      this.attempts.element,
      h("div", { class: "bar tools" }, this.kinds.element, this.search.element),
      this.text,
      h("div", { class: "bar tools foot" }, this.download, this.size, h("span", { class: "spring" }), this.pager));
    new ResizeObserver(() => this.#isAtEnd && this.#scroll("end")).observe(this.text);
    every(FOLLOW_MS, signal, () => node.state === "running" && !this.#isLoading && this.#isFollowing && this.#turn(LAST_PAGE, "follow"));
  }

  get #which() {
    return { node: this.nodeId, kind: this.#kind, attempt: this.#attempt ?? Math.max(1, this.node.attempts.length) };
  }

  get #isAtEnd() {
    const { scrollTop, scrollHeight, clientHeight } = this.text;
    return scrollTop >= this.#scrolledToEnd || scrollHeight - scrollTop - clientHeight < 4;
  }

  /** Text that is being read or selected is left still. */
  get #isFollowing() {
    const selection = getSelection();
    const isSelected = !selection.isCollapsed && this.text.contains(selection.anchorNode);
    const isAtMatch = this.search.at !== undefined && this.#place !== LAST_PAGE;
    return !this.#page || (this.#page.end === this.#page.size && this.#isAtEnd && !isSelected && !isAtMatch);
  }

  /** Reads again if the node has moved on. A reader who is not at the end keeps attempt, page and line. */
  update() {
    const standing = `${this.node.state} ${this.node.attempts.length}`;
    // A page that the reader has asked for comes first, and calls this again.
    if (standing === this.#standing || this.#isLoading) return;
    this.#standing = standing;
    this.#readAgain();
    if (this.search.text && this.search.at === undefined) this.search.again();
  }

  #readAgain() {
    if (this.#isFollowing) return this.#turn(LAST_PAGE, "follow");
    if (this.#page.attempt < this.node.attempts.length) this.#attempt = this.#page.attempt;
    this.#turn({ start: this.#page.start }, "stay");
  }

  #switchTo(kind, attempt) {
    [this.#kind, this.#attempt] = [kind, attempt];
    this.#turn(LAST_PAGE, "end");
    if (this.search.field.value) this.search.again();
  }

  #showMatch() {
    if (this.search.at !== undefined) this.#turn({}, "match");
    else if (!this.#isLoading) this.#readAgain();
  }

  #turn(place, scroll) {
    this.#place = place;
    this.#load(scroll);
  }

  /** `scroll` is `top`, `end`, `match`, `stay`, or `follow`: the end, if the reader is still there. */
  async #load(scroll) {
    const [request, which] = [++this.#requests, this.#which];
    this.kinds.show(this.#kind);
    this.attempts.show(this.node.attempts, which.attempt);
    this.download.href = `api/${this.path}/download${query(which)}`;
    this.#isLoading = true;
    const values = { ...which, ...this.#place, find: this.search.text, at: this.search.at };
    const page = await get(this.path, values, this.signal).catch((error) => error);
    if (request !== this.#requests || this.signal.aborted) return;
    this.#isLoading = false;
    if (page instanceof Error) {
      if (!(page.isUnanswered && this.#page)) fill(this.text, refusal(page));
    } else if (scroll === "follow" && !this.#isFollowing) {
      this.#standing = null; // The reader has left the end meanwhile, so the page is read again from its start.
    } else this.#show({ ...page, attempt: which.attempt }, scroll === "follow" ? "end" : scroll);
    this.update();
  }

  #show(page, scroll) {
    this.#page = page;
    refill(this.text, logBlocks(page.blocks));
    this.text.dataset.empty = this.#whyEmpty();
    this.download.hidden = page.size === 0;
    this.pager.hidden = page.start === 0 && page.end === page.size;
    this.back.forEach((button) => (button.disabled = page.start === 0));
    this.forth[0].disabled = page.end === page.size;
    this.size.textContent = page.end === page.size ? bytes(page.size) : `to ${bytes(page.end)} of ${bytes(page.size)}`;
    this.#scroll(scroll);
  }

  #scroll(where) {
    const { text } = this;
    const match = text.querySelector("mark.current, mark.drawn-over");
    if (where === "top") text.scrollTop = 0;
    else if (where === "end") text.scrollTop = text.scrollHeight;
    else if (where === "match" && match) text.scrollTop = match.offsetTop - text.clientHeight / 2;
    if (where === "match" && !match?.matches(".current")) this.search.noteDrawnOver();
    this.#scrolledToEnd = where === "end" ? text.scrollTop : Infinity;
  }

  #whyEmpty() {
    const { state, attempts } = this.node;
    if (state === "waiting") return "This node has not started yet.";
    if (!attempts.length) return "No module ran for this node in this Run.";
    return state === "running" ? "Nothing has been written here yet." : "Nothing was written here.";
  }
}
