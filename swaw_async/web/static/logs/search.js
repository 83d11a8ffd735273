// The search through a whole log, from match to match.

import { get } from "../common/api.js";
import { debounced, h } from "../common/dom.js";
import { number } from "../common/format.js";

const TYPING_MS = 250;

export class LogSearch {
  // What was searched for, and the offset of each match.
  text = "";
  #offsets = [];
  #hasMore = false;
  #index = -1;
  #asking = null;
  // What is being searched for.
  #wanted = "";

  /** `log()` gives the path and values of the log that is shown. `onMove` hears of each change of the match. */
  constructor(log, onMove, onError, signal) {
    Object.assign(this, { log, onMove, onError, signal });
    this.field = h("input", {
      type: "search", placeholder: "Search the log", "aria-label": "Search the log", spellcheck: "false", maxlength: 200,
      oninput: debounced(TYPING_MS, () => this.field.value !== this.#wanted && this.again()),
      onkeydown: (event) => event.key === "Enter" && !event.isComposing && this.#step(event.shiftKey ? -1 : 1),
    });
    const button = (text, title, step) => h("button", { title, "aria-label": title, onclick: () => this.#step(step) }, text);
    this.count = h("span", { class: "quiet", role: "status" });
    this.steps = h("div", { class: "choices", hidden: true }, button("↑", "Previous match", -1), button("↓", "Next match", 1));
    this.element = h("div", { class: "log-search" }, this.field, this.steps, this.count);
  }

  /** The offset of the match that the reader is at. */
  get at() {
    return this.#offsets[this.#index];
  }

  /** Searches from the start, for other words or in another log. */
  async again() {
    if (await this.#find()) this.#moveTo(0);
  }

  async #step(step) {
    const isNew = this.field.value !== this.text;
    const isPastAnEnd = !(this.#index + step in this.#offsets);
    // A running module may have written more matches.
    if ((isNew || isPastAnEnd) && !(await this.#find())) return;
    this.#moveTo(isNew ? Math.min(step, 0) : this.#index + step);
  }

  /** Whether there is an answer that still counts. */
  async #find() {
    this.#asking?.abort();
    this.#asking = new AbortController();
    const signal = AbortSignal.any([this.signal, this.#asking.signal]);
    const [{ path, values }, find] = [this.log(), this.field.value];
    this.#wanted = find;
    this.count.textContent = find && "Searching…";
    try {
      const found = find ? await get(`${path}/matches`, { ...values, find }, signal) : { offsets: [] };
      [this.text, this.#offsets, this.#hasMore] = [find, found.offsets, found.hasMore];
      return true;
    } catch (error) {
      if (!signal.aborted) this.onError(error);
      return false;
    }
  }

  #moveTo(index) {
    const total = this.#offsets.length;
    this.#index = total ? (index + total) % total : -1;
    this.steps.hidden = total < 2;
    const place = `${number(this.#index + 1)} of ${this.#hasMore ? "the first " : ""}${number(total)}`;
    this.count.textContent = this.text && (total ? place : "No match");
    this.onMove();
  }

  noteDrawnOver() {
    this.count.textContent += ", drawn over later";
  }
}
