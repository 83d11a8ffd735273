// One Run, live or past: its graph, its timeline and each node's logs.

import { get } from "./api.js";
import { postConfirmed } from "./confirm.js";
import { batched, every, fill, h, refill } from "./dom.js";
import { duration, moment, number, outcome, paramWords, shellWord, shortId } from "./format.js";
import { LogView } from "./log-view.js";
import { NodesView, nodeLink } from "./nodes-view.js";
import { current, go, link, setOptions } from "./route.js";
import { RunState, why } from "./run-state.js";
import { STATES, badge, crumbs, empty, facts, icon, namedCall, ornament, refusal } from "./widgets.js";

const TICKS = [0, 0.25, 0.5, 0.75];

function title({ names, node, method }) {
  if (names.length) return namedCall(names);
  return [crumbs(node), method !== "node" && h("span", { class: "quiet method" }, `/.${method}`)];
}

function usageWords({ cpuSeconds, peakMemoryBytes }) {
  return `${duration(cpuSeconds * 1000)} of CPU, ${number(Math.ceil(peakMemoryBytes / 2 ** 20))}M of memory`;
}

export class RunPage {
  #view = null;
  #chosen = null;
  #following = null;

  constructor(route, about, signal) {
    Object.assign(this, { about, signal });
    this.element = h("div", { class: "page" }, empty("Reading the Run…"));
    this.redraw = batched(() => this.#draw());
    this.#read(route.path || "last");
  }

  #read(name) {
    this.#following?.abort();
    this.#following = new AbortController();
    get(`runs/${encodeURIComponent(name)}`, {}, this.signal).then(
      (run) => this.#open(run, AbortSignal.any([this.signal, this.#following.signal])),
      (error) => fill(this.element, refusal(error)));
  }

  show({ options }) {
    if (!this.#view) return;
    this.#view.show(this.run.nodes.length === 1 ? { node: this.run.nodes[0].id } : options);
    this.redraw();
  }

  focus() {
    this.#view?.focus();
  }

  focusFilter() {
    this.#view?.filter.focus();
  }

  #open(run, signal) {
    this.run = run;
    this.state = new RunState(run);
    const part = (tag, name) => (this[name] = h(tag, { class: name }));
    document.title = `${run.target} · swaw`;
    this.#view = new NodesView(run, this.about.strokes, {
      listName: "Timeline",
      heading: [h("span", { class: "name" }, "Node"), h("span", { class: "detail" }), part("span", "track"),
        h("span", { class: "took" }, "Took")],
      stateOf: (nodeId) => this.state.nodes.get(nodeId)?.state,
      cells: (node, name) => this.#cells(this.state.nodes.get(node.id), name),
      panel: (node) => this.#panel(node),
    });
    fill(this.element,
      h("div", { class: "run-head" },
        h("div", { class: "bar" },
          h("h1", {}, part("span", "verdict"), title(run)),
          h("span", { class: "spring" }), part("div", "actions")),
        h("div", { class: "bar" }, part("div", "meta"), part("span", "clock"), h("span", { class: "spring" }), part("div", "tallies")),
        part("div", "progress")),
      part("div", "remarks"), part("div", "notices"), this.#view.element);
    this.element.classList.toggle("lone", run.nodes.length === 1);
    this.show(current());
    this.state.follow(signal, this.redraw, (error) => fill(this.notices, refusal(error)));
    every(250, signal, () => this.state.isLive && this.redraw());
  }

  #draw() {
    const { state } = this;
    if (state.hasGrown) {
      state.hasGrown = false;
      this.#read(this.run.id);
    }
    const verdict = outcome(state.result);
    const present = STATES.filter((name) => state.counts[name] || name === current().options.state);
    refill(this.verdict, badge(verdict.state, state.isLive && state.stopping ? "stopping" : verdict.word));
    refill(this.meta, this.#meta());
    refill(this.clock, duration(state.elapsed));
    refill(this.actions, this.#actions());
    this.#drawTallies(present);
    refill(this.progress, present.map((name) => h("span", { class: name, css: { flex: state.counts[name] ?? 0 } })));
    refill(this.remarks, [state.result.error ?? state.stopping, ...state.notices].map((text) => text && h("p", {}, text)));
    refill(this.track, TICKS.map((share) => h("span", {}, share ? duration(state.elapsed * share) : "0")));
    this.#view.update();
    if (this.#chosen?.status.isConnected) {
      refill(this.#chosen.status, this.#status(this.#chosen.nodeId));
      this.#chosen.log.update();
    } else this.#chosen?.closing.abort();
  }

  /** The buttons stay while their numbers change, so that they can be pressed. */
  #drawTallies(present) {
    if (!this.tallies.children.length) {
      fill(this.tallies, STATES.map((name) => h("button", {
        class: "plain", value: name, title: `Show only the ${name} nodes`,
        onclick: () => setOptions({ state: current().options.state === name ? null : name }),
      }, ornament(name), h("span"))));
    }
    for (const button of this.tallies.children) {
      button.hidden = !present.includes(button.value);
      button.setAttribute("aria-pressed", current().options.state === button.value);
      refill(button.lastChild, `${number(this.state.counts[button.value] ?? 0)} ${button.value}`);
    }
  }

  #meta() {
    const { jobs, call, sourceRunId } = this.state.facts;
    const params = paramWords(this.run.params);
    return [
      h("code", { title: this.run.id }, shortId(this.run.id)),
      h("span", {}, moment(this.state.startedAt)),
      jobs && this.run.method !== "node" && h("code", {}, `-j ${jobs}`),
      params && h("code", { class: "words" }, params),
      call?.arguments.length > 0 && h("code", { class: "words" }, `-- ${call.arguments.map(shellWord).join(" ")}`),
      sourceRunId && h("span", {}, "from ", h("a", { href: link("run", sourceRunId) }, shortId(sourceRunId))),
    ];
  }

  #button(text, title, look, action, body) {
    const onclick = async ({ currentTarget: button }) => {
      button.disabled = true;
      fill(this.notices);
      try {
        const { id } = await postConfirmed(`runs/${this.run.id}/${action}`, body, this.signal);
        if (id && !this.signal.aborted) go(link("run", id, { ...current().options, state: null }));
      } catch (error) {
        fill(this.notices, refusal(error));
      }
      button.disabled = false;
      this.redraw();
    };
    return h("button", { class: look, title, onclick }, text);
  }

  #actions() {
    const { isLive, stopping, result } = this.state;
    if (isLive && stopping) return this.#button("Kill now", "Do not wait for the grace time", "danger", "cancel", { force: true });
    if (isLive) return this.#button("Cancel", "Start nothing more, and end the modules", "danger", "cancel");
    const { call } = this.state.facts;
    const words = (list = []) => list.map(shellWord).join(" ");
    const { names, method, params } = this.run;
    const selection = names.length ? { names: words(names) } : { mode: method.replace("tree.", "") };
    const same = { ...selection, arguments: words(call?.arguments), params: paramWords(params), skip: words(call?.skip) };
    return [
      h("a", { class: "button", href: link("plan", this.run.node, same) }, "Plan again"),
      this.#button("Replay", "Run everything again with the recorded versions", "", "replay"),
      result.exitCode !== 0 && this.#button("Resume", "Run again, reusing what succeeded", "primary", "resume"),
    ];
  }

  #cells(node, name) {
    const { startedAt, elapsed } = this.state;
    const took = node.from && (node.to ?? startedAt + elapsed) - node.from;
    const share = (milliseconds) => `${Math.min(100, (100 * milliseconds) / (elapsed || 1)).toFixed(2)}%`;
    return [
      icon(node.state), name,
      h("span", { class: "detail", title: why(node) }, why(node)),
      h("span", { class: "track" },
        node.from && h("span", { class: `span ${node.state}`, css: { left: share(node.from - startedAt), width: share(took) } })),
      h("span", { class: "took" }, node.from && duration(took)),
    ];
  }

  #panel(node) {
    this.#chosen?.closing.abort();
    this.#chosen = null;
    const planned = this.#view.planFacts(node);
    if (!node.callable) return h("div", { class: "scroll" }, planned);
    const closing = new AbortController();
    const log = new LogView(this.run.id, node.id, this.state.nodes.get(node.id), AbortSignal.any([this.signal, closing.signal]));
    this.#chosen = { nodeId: node.id, closing, log, status: h("div", { class: "status" }) };
    return [
      h("div", { class: "scroll brief" }, this.#chosen.status, h("details", {}, h("summary", {}, "In the plan"), planned)),
      log.element,
    ];
  }

  #status(nodeId) {
    const node = this.state.nodes.get(nodeId);
    const canRerun = !this.state.isLive && node.state === "succeeded" && this.run.method !== "node";
    return [
      h("div", { class: "line" },
        badge(node.state),
        node.blockedBy ? h("span", {}, "by ", nodeLink(node.blockedBy)) : why(node) !== node.state && h("span", {}, why(node)),
        node.from && h("span", { class: "quiet" }, duration((node.to ?? Date.now()) - node.from)),
        node.usage && h("span", { class: "quiet" }, usageWords(node.usage)),
        h("span", { class: "spring" }),
        canRerun && this.#button("Run again from here", "Resume, but do not reuse this node", "", "resume", { rerun: [nodeId] })),
      node.state === "waiting" && node.lock && h("p", { class: "message" },
        "Held by ", h("a", { href: link("run", node.lock.runId, { node: node.lock.node }) }, `${node.lock.node} in ${shortId(node.lock.runId)}`)),
      node.message && h("p", { class: "message" }, node.message),
      facts(Object.entries(node.outputs ?? {}).map(([name, value]) => [name, h("code", {}, JSON.stringify(value))])),
    ];
  }
}
