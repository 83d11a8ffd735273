// A Run as its events have told it so far.

import { get, lines } from "./api.js";
import { outcome } from "./format.js";

export class RunState {
  counts = { waiting: 0 };
  notices = [];
  facts = {};
  stopping = null;
  // Whether the Run has gained nodes since it was read.
  hasGrown = false;
  #planned;
  #seen = 0;
  #hasHeardAll = false;

  constructor(run) {
    Object.assign(this, { id: run.id, startedAt: run.startedAtUnixMs, result: run.result });
    this.#planned = new Set(run.nodes.map((node) => node.id));
    this.nodes = new Map();
    for (const node of run.nodes) if (node.callable) this.nodes.set(node.id, { state: "waiting", attempt: 0 });
    this.counts.waiting = this.nodes.size;
  }

  get isLive() {
    return this.result.state === "running";
  }

  get elapsed() {
    return (this.result.completedAtUnixMs ?? Date.now()) - this.startedAt;
  }

  #set(nodeId, changes) {
    const node = this.nodes.get(nodeId);
    if (!node) return;
    this.counts[node.state] -= 1;
    this.counts[changes.state] = (this.counts[changes.state] ?? 0) + 1;
    Object.assign(node, changes);
  }

  #apply(event) {
    const { node, atUnixMs: at, attempt, state, reason, exitCode, message } = event;
    if (event.event === "run-started") this.facts = event;
    else if (event.event === "run-stopping") this.stopping = message;
    else if (event.event === "run-ended") this.result = event.result;
    else if (event.event === "notice") this.notices.push(message);
    else if (event.event === "audited") this.notices.push(...event.findings.map((one) => `${one.code}: ${one.message}`));
    else if (event.event === "fanned-out") this.hasGrown ||= event.nodes.some(({ id }) => !this.#planned.has(id));
    else if (event.event === "node-started") {
      const from = this.nodes.get(node)?.from ?? at;
      this.#set(node, { state: "running", attempt, from, reason: null, exitCode: null, message: null, lock: null, isReady: false });
    } else if (event.event === "node-ready") this.#set(node, { state: "running", isReady: true });
    else if (event.event === "node-waiting") {
      this.#set(node, { state: "waiting", lock: { name: event.lock, runId: event.holderRunId, node: event.holderNode } });
    } else if (event.event === "node-retrying") this.#set(node, { state: "retrying", reason, exitCode, message });
    else if (event.event === "node-ended") {
      const { blockedBy, outputs, usage, attempts, startedAtUnixMs: from, completedAtUnixMs: to } = event;
      this.#set(node, { state, reason, exitCode, message, blockedBy, outputs, usage, attempt: attempts, from, to });
    }
  }

  /** Reads events until the Run has ended, going on where it left off if the line drops. */
  async follow(signal, onChange, onError) {
    while (!signal.aborted && !this.#hasHeardAll) {
      // A browser allows few connections to one server, so a hidden tab gives up its own.
      const pause = new AbortController();
      const either = AbortSignal.any([signal, pause.signal]);
      document.addEventListener("visibilitychange", () => pause.abort(), { signal: either });
      try {
        if (!document.hidden) await this.#read(either, onChange);
      } catch (error) {
        if (error.problems && error.problems[0].code !== "no-answer") return onError(error);
      }
      pause.abort();
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }

  async #read(signal, onChange) {
    for await (const batch of lines(`runs/${this.id}/events`, { skip: this.#seen }, signal)) {
      for (const event of batch) this.#apply(event);
      this.#seen += batch.length;
      onChange();
    }
    this.#hasHeardAll = !this.isLive;
    // A full disk can keep the end out of the journal, and Swaw Harness keeps no journal at all.
    if (this.isLive) this.result = (await get(`runs/${this.id}`, {}, signal)).result;
    if (this.#seen === 0 && this.nodes.size === 1) {
      const { state } = outcome(this.result);
      this.#set([...this.nodes.keys()][0], { state, attempt: 1, from: this.startedAt, to: this.result.completedAtUnixMs });
    }
    onChange();
  }
}

/** What there is to say of a node beyond its state. */
export function why({ state, reason, exitCode, blockedBy, attempt, lock, isReady }) {
  if (state === "waiting" && lock) return `for the lock ${lock.name}`;
  if (state === "running" && isReady) return "ready";
  if (blockedBy) return `by ${blockedBy.split("/").pop()}`;
  if (reason === "exit") return `exit ${exitCode}`;
  return reason ?? (attempt > 1 ? `attempt ${attempt}` : state === "succeeded" ? "" : state);
}
