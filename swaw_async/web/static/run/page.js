// One Run, live or past: its graph, its timeline and each node's panel.

import { get } from "../common/api.js";
import { batched, every, fill, h, refill } from "../common/dom.js";
import { duration, moment, outcome, paramWords, shellWord, shortId } from "../common/format.js";
import { current, go, link } from "../common/route.js";
import { badge, code, crumbs, empty, namedCall, refusal } from "../common/widgets.js";
import { planFacts } from "../nodes/plan-facts.js";
import { NodesView } from "../nodes/view.js";
import { Controls } from "./controls.js";
import { findingFlags, findingList } from "./findings.js";
import { NodePanel } from "./node-panel.js";
import { RunState } from "./state.js";
import { Tallies } from "./tallies.js";
import { Timeline } from "./timeline.js";

const TICK_MS = 250;

function title({ names, node, method }) {
  if (names.length) return namedCall(names);
  return [crumbs(node), method !== "node" && h("span", { class: "quiet method" }, `/.${method}`)];
}

export class RunPage {
  #view = null;
  #panel = null;
  #isRereading = false;

  constructor(route, about, signal) {
    Object.assign(this, { about, signal });
    this.element = h("div", { class: "page" }, empty("Reading the Run…"));
    this.redraw = batched(() => this.#draw());
    get(`runs/${encodeURIComponent(route.path || "last")}`, {}, signal).then(
      // `last` would name another Run after a reload.
      (run) => (run.id === route.path ? this.#open(run) : go(link("run", run.id, current().options), { replace: true })),
      (error) => fill(this.element, refusal(error)));
  }

  get #isLone() {
    return this.run.nodes.length === 1;
  }

  show({ options }) {
    if (!this.#view) return;
    document.title = `${this.run.target} · swaw`;
    this.element.classList.toggle("lone", this.#isLone);
    this.#view.show(this.#isLone ? { node: this.run.nodes[0].id } : options);
    this.redraw();
  }

  /** With a log in sight, that is what the user looks through. */
  focusFilter() {
    const inLog = this.#panel?.log.search.field;
    (inLog?.checkVisibility() ? inLog : this.#view?.filter)?.select();
  }

  #open(run) {
    this.run = run;
    const state = (this.state = new RunState(run));
    const part = (tag, name) => (this[name] = h(tag, { class: name }));
    this.controls = new Controls(run, state, part("div", "notices"), this.signal);
    this.tallies = new Tallies(() => this.#view.focus());
    this.timeline = new Timeline(state);
    this.#view = new NodesView(this.about.strokes, {
      listName: "Timeline",
      heading: this.timeline.heading,
      lookOf: (nodeId) => state.lookOf(nodeId),
      cells: (node, name) => this.timeline.cells(node.id, name),
      panel: (node) => this.#makePanel(node),
    });
    this.#view.setPlan(run);
    fill(this.element,
      h("div", { class: "run-head" },
        h("div", { class: "bar" }, h("h1", {}, part("span", "verdict"), title(run)), h("span", { class: "spring" }), this.controls.element),
        h("div", { class: "bar" }, part("div", "meta"), part("span", "clock"), h("span", { class: "spring" }), this.tallies.element),
        this.tallies.progress),
      part("div", "remarks"), this.controls.stoppingBar, this.notices, part("div", "audit"), this.#view.element);
    this.show(current());
    state.follow(this.signal, this.redraw, (error) => !error.isUnanswered && fill(this.notices, refusal(error)));
    every(TICK_MS, this.signal, () => state.isLive && this.redraw());
  }

  /** Reads the plan again, with the instances that it has gained. An open log stays as it is. */
  async #reread() {
    this.state.hasGrown = false;
    this.#isRereading = true;
    try {
      this.run = await get(`runs/${this.run.id}`, {}, this.signal);
      this.#view.setPlan(this.run, { keepsPanel: true });
      this.show(current());
    } catch (error) {
      if (!error.isUnanswered) fill(this.notices, refusal(error));
    }
    this.#isRereading = false;
  }

  #makePanel(planned) {
    this.#panel?.close();
    this.#panel = this.state.nodes.has(planned.id) ? new NodePanel(this.run, planned, this.state, this.about, this.signal) : null;
    this.#panel?.update(current().options.tab);
    return this.#panel?.element ?? h("div", { class: "scroll" }, planFacts(this.run, planned));
  }

  #draw() {
    const { state } = this;
    if (state.hasGrown && !this.#isRereading) this.#reread();
    const verdict = state.isUnknown ? { state: "unknown", word: "unknown" } : outcome(state.result);
    refill(this.verdict, badge(verdict.state, state.isLive && state.stopping ? "stopping" : verdict.word));
    refill(this.meta, this.#meta());
    refill(this.clock, duration(state.elapsed), state.cpuSeconds > 0 && h("span", { class: "quiet" }, `, ${duration(state.cpuSeconds * 1000)} of CPU`));
    const remarks = [state.result.error ?? state.stopping?.message, ...state.notices];
    refill(this.remarks, remarks.map((text) => text && h("p", { class: "remark" }, text)));
    if (state.audit && !this.audit.children.length) {
      fill(this.audit, findingList(state.audit));
      this.#view.flags = findingFlags(state.audit);
    }
    this.controls.update(this.run);
    this.tallies.update(state);
    this.timeline.update();
    this.#view.update();
    if (this.#panel?.element.isConnected) this.#panel.update(current().options.tab);
    else this.#panel?.close();
  }

  #meta() {
    const { jobs, call, sourceRunId } = this.state.facts;
    const params = paramWords(this.run.params);
    return [
      h("code", { title: this.run.id }, shortId(this.run.id)),
      h("span", {}, moment(this.state.startedAt)),
      jobs && this.run.method !== "node" && code(`-j ${jobs}`),
      this.run.otherOptions.map(code),
      params && h("code", { class: "words" }, params),
      call?.arguments.length > 0 && h("code", { class: "words" }, `-- ${call.arguments.map(shellWord).join(" ")}`),
      sourceRunId && h("span", {}, "from ", h("a", { href: link("run", sourceRunId) }, shortId(sourceRunId))),
    ];
  }
}
