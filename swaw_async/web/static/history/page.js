// The Runs that fit a filter, newest first, under a chart of when they ran and how long they took.

import { get } from "../common/api.js";
import { afterClick } from "../common/clicks.js";
import { every, fill, h, pause, refill } from "../common/dom.js";
import { number } from "../common/format.js";
import { VirtualList } from "../common/list.js";
import { go, keptForBack, link } from "../common/route.js";
import { empty, refusal } from "../common/widgets.js";
import { Filters } from "./filters.js";
import { COLUMNS, cells, chart } from "./rows.js";

const PAGE = 200;
const MOST_RUNS = 100_000;
const REREAD_MS = 1500;
const TYPING_MS = 120;

export class HistoryPage {
  #runs = [];
  #loading = null;
  #requests = 0;
  // The `filter`, the `limit`, the `selected` Run, and the Run at the `top` of the list. The back button brings it back.
  #place = null;

  constructor(route, about, signal) {
    this.signal = signal;
    this.list = new VirtualList({
      label: "Runs", rowHeight: 42, cells,
      onOpen: (run) => this.#open(run),
      onSelect: (run, byKey) => (byKey ? (this.#place.selected = run.id) : this.#open(run)),
      onShow: () => this.#notePlace(),
    });
    const whenLoaded = (action) => async () => (await this.#loading) && action();
    this.filters = new Filters(whenLoaded(() => this.list.openSelected()), whenLoaded(() => this.list.enter()));
    this.count = h("span", { class: "quiet count" });
    this.more = h("button", { hidden: true, onclick: () => this.#loadOlder() }, "Load older Runs");
    this.notices = h("div", { class: "notices" });
    this.chart = h("div", { class: "chart" });
    this.element = h("div", { class: "page history" },
      h("div", { class: "bar" }, h("h1", {}, "Runs"), this.count, this.more, h("span", { class: "spring" }), this.filters.elements),
      this.notices, this.chart,
      h("div", { class: "table" },
        h("div", { class: "heading" }, Object.entries(COLUMNS).map(([name, text]) => h("span", { class: name }, text))),
        this.list.element));
    every(REREAD_MS, signal, async () => {
      await this.#loading;
      await this.#reload();
    });
  }

  show({ options }) {
    this.filters.show(options);
    if (!this.element.contains(document.activeElement)) this.list.element.focus();
    const [place, filter] = [keptForBack(), JSON.stringify(this.filters.values)];
    if (place === this.#place && filter === place.filter) return;
    if (place.filter !== filter) Object.assign(place, { filter, limit: PAGE, selected: null, top: null });
    const isTyping = place === this.#place;
    [this.#place, this.#runs] = [place, []];
    this.#reload(isTyping ? TYPING_MS : 0);
  }

  focusFilter() {
    this.filters.words.select();
  }

  #open(run) {
    this.#place.selected = run.id;
    go(link("run", run.id));
  }

  #notePlace() {
    const row = this.list.firstRow;
    const run = this.#runs[Math.floor(row)];
    // At the very top, new Runs come into sight.
    if (run) this.#place.top = row > 0 ? { id: run.id, hidden: row % 1 } : null;
  }

  #loadOlder() {
    this.#place.limit = Math.min(MOST_RUNS, 2 * this.#place.limit);
    this.#reload();
  }

  #reload(delay = 0) {
    this.#loading = this.#load(delay);
    return this.#loading;
  }

  /** Whether the list now shows the Runs that fit. */
  async #load(delay) {
    const request = ++this.#requests;
    const isOutdated = () => request !== this.#requests || this.signal.aborted;
    await pause(delay);
    if (isOutdated()) return false;
    const found = await get("runs", { ...this.filters.values, limit: this.#place.limit }, this.signal).catch((error) => error);
    await afterClick();
    if (isOutdated()) return false;
    if (found instanceof Error) {
      refill(this.notices, !found.isUnanswered && refusal(found));
      for (const run of this.#runs) if (run.result.state === "running") run.lostAt ??= Date.now();
      this.#draw(this.#runs);
      return false;
    }
    fill(this.notices);
    this.more.hidden = !found.hasMore;
    this.count.textContent = `${found.hasMore ? "the newest " : ""}${number(found.runs.length)}`;
    this.#draw(found.runs);
    return true;
  }

  #draw(runs) {
    const { selected, top } = this.#place;
    const rowOf = (runId) => runs.findIndex((run) => run.id === runId);
    const topRow = top && rowOf(top.id) >= 0 ? rowOf(top.id) + top.hidden : 0;
    const hasMoved = !this.#runs.length || (top && this.#runs[rowOf(top.id)]?.id !== top.id);
    this.#runs = runs;
    this.list.show(runs, rowOf(selected));
    if (hasMoved) this.list.scrollToRow(topRow);
    const hint = this.filters.isEmpty ? "Choose a node in the map, plan it and run it." : "No stored Run fits the filter.";
    refill(this.chart, runs.length ? chart(runs.slice(0, PAGE)) : empty("No Runs", hint));
  }
}
