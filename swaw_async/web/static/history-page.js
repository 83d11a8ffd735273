// The Runs, newest first, under a timeline of when they ran and how long they took.

import { get } from "./api.js";
import { every, fill, h, refill } from "./dom.js";
import { duration, moment, number, outcome, shortId } from "./format.js";
import { VirtualList } from "./list.js";
import { go, link } from "./route.js";
import { STATES, badge, empty, filterBox, icon, refusal } from "./widgets.js";

const PAGE = 200;
const took = (run) => (run.result.completedAtUnixMs ?? Date.now()) - run.startedAtUnixMs;
const open = (run) => go(link("run", run.id));

export class HistoryPage {
  #runs = [];
  #selected = null;
  #limit = PAGE;

  constructor(route, about, signal) {
    this.signal = signal;
    this.list = new VirtualList({
      label: "Runs", rowHeight: 38, cells, onOpen: open,
      onSelect: (run, byKey) => (byKey ? (this.#selected = run.id) : open(run)),
    });
    this.filter = filterBox("Filter by target, state or id", () => this.#draw());
    this.count = h("span", { class: "quiet" });
    this.more = h("button", { hidden: true, onclick: () => this.#load((this.#limit *= 2)) }, "Load older Runs");
    this.notices = h("div", { class: "notices" });
    this.chart = h("div", { class: "chart" });
    const columns = { outcome: "State", name: "Target", counts: "Nodes", when: "Started", took: "Took", id: "Run" };
    this.element = h("div", { class: "page history" },
      h("div", { class: "bar" }, h("h1", {}, "Runs"), this.count, h("span", { class: "spring" }), this.more, this.filter),
      this.notices, this.chart,
      h("div", { class: "table" },
        h("div", { class: "heading" }, Object.entries(columns).map(([name, text]) => h("span", { class: name }, text))),
        this.list.element));
    this.#load(PAGE);
    every(1500, signal, () => this.#load(PAGE));
  }

  show() {
    this.focus();
  }

  focus() {
    this.list.element.focus();
  }

  focusFilter() {
    this.filter.focus();
  }

  /** Reads the newest Runs again, and keeps older ones that were loaded. */
  async #load(limit) {
    try {
      const { runs, hasMore } = await get("runs", { limit }, this.signal);
      const older = hasMore ? this.#runs.filter((run) => run.id < runs.at(-1).id) : [];
      this.#runs = [...runs, ...older];
      if (!older.length) this.more.hidden = !hasMore;
      fill(this.notices);
      this.#draw();
    } catch (error) {
      refill(this.notices, refusal(error));
    }
  }

  #draw() {
    const wanted = this.filter.value.trim().toLowerCase();
    const runs = this.#runs.filter((run) => `${run.target} ${outcome(run.result).word} ${run.id}`.includes(wanted));
    this.count.textContent = number(runs.length);
    this.list.show(runs, runs.findIndex((run) => run.id === this.#selected));
    const hint = wanted ? "Nothing fits the filter." : "Choose a node in the map, plan it and run it.";
    refill(this.chart, runs.length ? timeline(runs.slice(0, PAGE)) : empty("No Runs", hint));
  }
}

function cells(run) {
  const { state, word } = outcome(run.result);
  const counts = STATES.filter((name) => run.counts?.[name]);
  return [
    h("span", { class: "outcome" }, badge(state, word)),
    h("span", { class: "name", title: run.target }, h("bdi", {}, run.target)),
    h("span", { class: "counts" }, counts.map((name) => h("span", { title: name }, icon(name), number(run.counts[name])))),
    h("span", { class: "when" }, moment(run.startedAtUnixMs)),
    h("span", { class: "took" }, duration(took(run))),
    h("span", { class: "id" }, shortId(run.id)),
  ];
}

/** Each Run stands at its start, as high as it was long. */
function timeline(runs) {
  const [first, last] = [runs.at(-1).startedAtUnixMs, runs[0].startedAtUnixMs];
  const longest = Math.max(1, ...runs.map(took));
  const bar = (run) => h("a", {
    class: outcome(run.result).state, href: link("run", run.id), tabindex: -1,
    title: `${run.target}\n${outcome(run.result).word}, ${duration(took(run))}\n${moment(run.startedAtUnixMs)}`,
    css: {
      left: `${last > first ? (100 * (run.startedAtUnixMs - first)) / (last - first) : 100}%`,
      height: `${(100 * took(run)) / longest}%`,
    },
  });
  return [
    h("span", { class: "quiet" }, `longest: ${duration(longest)}`),
    // Short Runs come last, so that no long one hides them.
    h("div", { class: "plot" }, runs.toSorted((a, b) => took(b) - took(a)).map(bar)),
    h("div", { class: "axis quiet" }, h("span", {}, last > first && moment(first)), h("span", {}, moment(last))),
  ];
}
