// A Run as its events have told it so far.

import { get, lines } from "../common/api.js";
import { pause } from "../common/dom.js";
import { outcome } from "../common/format.js";

const REUSED = ["resumed", "cached", "up-to-date"];
const RETRY_MS = 500;

function lookOf({ state, reason, isReady, lock }) {
  if (state === "succeeded" && REUSED.includes(reason)) return "reused";
  if (state === "running" && isReady) return "ready";
  return state === "waiting" && lock ? "locked" : state;
}

export class RunState {
  // A node counts for its state, and for its look if that is another.
  counts = {};
  nodes = new Map();
  notices = [];
  facts = {};
  audit = null;
  stopping = null;
  cpuSeconds = 0;
  // Whether the Run has gained nodes since it was read.
  hasGrown = false;
  // Since when nothing is heard of the Run, if that is so.
  #lostAt = null;
  #planned;
  #seen = 0;
  #hasHeardAll = false;

  constructor(run) {
    Object.assign(this, { id: run.id, startedAt: run.startedAtUnixMs, result: run.result });
    this.#planned = new Set(run.nodes.map((node) => node.id));
    run.nodes.filter((node) => node.callable).forEach((node) => this.#add(node));
  }

  /** Whether the Run was going when it was last heard of, and nobody can say more. */
  get isUnknown() {
    return this.result.state === "running" && this.#lostAt !== null;
  }

  get isLive() {
    return this.result.state === "running" && this.#lostAt === null;
  }

  get hasEnded() {
    return this.result.state !== "running";
  }

  /** The latest moment of the Run that is known. */
  get now() {
    return this.result.completedAtUnixMs ?? this.#lostAt ?? Date.now();
  }

  get elapsed() {
    return this.now - this.startedAt;
  }

  lookOf(nodeId) {
    const node = this.nodes.get(nodeId);
    return this.isUnknown && node && !node.hasEnded ? "unknown" : node?.look;
  }

  #add({ id, settings }) {
    const node = { state: "waiting", look: "waiting", attempts: [], isService: Boolean(settings?.ready) };
    this.nodes.set(id, node);
    this.#count(node, 1);
  }

  #count({ state, look }, step) {
    for (const name of new Set([state, look])) this.counts[name] = (this.counts[name] ?? 0) + step;
  }

  #set(nodeId, changes) {
    const node = this.nodes.get(nodeId);
    if (!node) return null;
    this.#count(node, -1);
    Object.assign(node, changes);
    node.look = lookOf(node);
    this.#count(node, 1);
    return node;
  }

  #grow({ nodes, templates }) {
    for (const node of nodes) if (node.callable && !this.nodes.has(node.id)) this.#add(node);
    for (const nodeId of templates.filter((one) => this.nodes.has(one))) {
      this.#count(this.nodes.get(nodeId), -1);
      this.nodes.delete(nodeId);
    }
    this.hasGrown ||= nodes.some(({ id }) => !this.#planned.has(id));
  }

  #begin({ node: nodeId, atUnixMs: at, attempt }) {
    const from = this.nodes.get(nodeId)?.from ?? at;
    const fresh = { reason: null, exitCode: null, message: null, lock: null, isReady: false };
    const node = this.#set(nodeId, { state: "running", from, ...fresh });
    if (node) node.attempts[attempt - 1] = { state: "running", from: at };
  }

  /** The latest attempt gets its own result, unless it had ended before the node did. */
  #endAttempt(node, state, { atUnixMs: to, reason, exitCode, message, usage }) {
    const attempt = node?.attempts.at(-1);
    if (attempt?.state !== "running") return;
    Object.assign(attempt, { state, to, reason, exitCode, message, usage });
    this.cpuSeconds += usage?.cpuSeconds ?? 0;
  }

  #end(event) {
    const { state, reason, exitCode, message, blockedBy, usage, cacheMiss, restored } = event;
    const times = { from: event.startedAtUnixMs, to: event.completedAtUnixMs };
    const changes = { state, reason, exitCode, message, blockedBy, usage, cacheMiss, restored, hasEnded: true };
    this.#endAttempt(this.#set(event.node, { ...changes, ...times }), state, event);
  }

  #apply(event) {
    const { node, reason, exitCode, message } = event;
    switch (event.event) {
      case "run-started": return void (this.facts = event);
      case "run-stopping": return void (this.stopping = event);
      case "run-ended": return void (this.result = event.result);
      case "notice": return this.notices.push(message);
      case "audited": return void (this.audit = event);
      case "fanned-out": return this.#grow(event);
      case "reuse-declined": return this.#set(event.id, { declined: event.why });
      case "node-waiting":
        return this.#set(node, { state: "waiting", lock: { name: event.lock, runId: event.holderRunId, node: event.holderNode } });
      case "node-started": return this.#begin(event);
      case "node-ready": return this.#set(node, { isReady: true });
      case "node-retrying": return this.#endAttempt(this.#set(node, { state: "retrying", reason, exitCode, message }), "failed", event);
      case "node-ended": return this.#end(event);
    }
  }

  /** Reads events until the Run has ended, going on where it left off if the line drops. */
  async follow(signal, onChange, onError) {
    while (!signal.aborted && !this.#hasHeardAll) {
      // A browser allows few connections to one server, so a hidden tab gives up its own.
      const hiding = new AbortController();
      const either = AbortSignal.any([signal, hiding.signal]);
      document.addEventListener("visibilitychange", () => hiding.abort(), { signal: either });
      try {
        if (!document.hidden) await this.#read(either, onChange);
      } catch (error) {
        if (error.problems) this.#lostAt ??= Date.now();
        onChange();
        if (error.problems && error.code !== "no-answer") return onError(error);
      }
      hiding.abort();
      await pause(RETRY_MS);
    }
  }

  async #read(signal, onChange) {
    const batches = await lines(`runs/${this.id}/events`, { skip: this.#seen }, signal);
    this.#lostAt = null;
    onChange();
    for await (const batch of batches) {
      for (const event of batch) this.#apply(event);
      this.#seen += batch.length;
      onChange();
    }
    this.#hasHeardAll = this.hasEnded;
    // A full disk can keep the end out of the journal, and Swaw Harness keeps no journal at all.
    if (!this.hasEnded) this.result = (await get(`runs/${this.id}`, {}, signal)).result;
    if (this.#seen === 0 && this.nodes.size === 1) {
      const result = { state: outcome(this.result).state, from: this.startedAt, to: this.result.completedAtUnixMs };
      this.#set([...this.nodes.keys()][0], { ...result, attempts: [result], hasEnded: this.hasEnded });
    }
    onChange();
  }
}
