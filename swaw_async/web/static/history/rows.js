// A Run as a row of the history, and as a bar of the chart above it.

import { h } from "../common/dom.js";
import { duration, moment, number, outcome, shortId } from "../common/format.js";
import { link } from "../common/route.js";
import { STATES } from "../common/states.js";
import { badge, icon } from "../common/widgets.js";

export const COLUMNS = { outcome: "State", name: "Target", counts: "Nodes", when: "Started", took: "Took", id: "Run" };

// `lostAt` is set for a Run that was going when the server last answered.
const took = (run) => (run.result.completedAtUnixMs ?? run.lostAt ?? Date.now()) - run.startedAtUnixMs;
const standing = (run) => (run.lostAt ? { state: "unknown", word: "unknown" } : outcome(run.result));

export function cells(run) {
  const { state, word } = standing(run);
  const counts = STATES.filter((name) => run.counts?.[name]);
  const more = run.remarks.join(" · ");
  return [
    h("span", { class: "outcome" }, badge(state, word)),
    h("span", { class: "name", title: `${run.target} ${more}` }, run.target, more && h("span", { class: "quiet" }, ` ${more}`)),
    h("span", { class: "counts" }, counts.map((name) => h("span", { title: name }, icon(name), number(run.counts[name])))),
    h("span", { class: "when" }, moment(run.startedAtUnixMs)),
    h("span", { class: "took" }, duration(took(run))),
    h("span", { class: "id" }, shortId(run.id)),
  ];
}

/** Each Run stands at its start, as high as it was long. */
export function chart(runs) {
  const [first, last] = [runs.at(-1).startedAtUnixMs, runs[0].startedAtUnixMs];
  const longest = Math.max(1, ...runs.map(took));
  const bar = (run) => h("a", {
    class: standing(run).state, href: link("run", run.id), tabindex: -1,
    title: `${run.target}\n${standing(run).word}, ${duration(took(run))}\n${moment(run.startedAtUnixMs)}`,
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
