// The buttons that end a Run or repeat it. Each is an element of its own, so none turns into another.

import { post } from "../common/api.js";
import { GuardedButton } from "../common/clicks.js";
import { fill, h, refill } from "../common/dom.js";
import { firstFew, foldedId, paramWords, shellWord } from "../common/format.js";
import { link } from "../common/route.js";
import { refusal } from "../common/widgets.js";
import { offerReplay, offerResume } from "./repeat.js";

function planAgainLink({ node, names, method, params, beganHere, call, otherOptions, otherValues }) {
  const words = (list = []) => list.map(shellWord).join(" ");
  return link("plan", node, {
    ...(names.length ? { names: words(names) } : { mode: method.replace("tree.", "") }),
    arguments: words(call.arguments),
    params: paramWords(params),
    skip: words(call.skip),
    jobs: call.jobs,
    failFast: call.failFast ? "yes" : null,
    audit: call.audit ? "yes" : null,
    beganElsewhere: beganHere ? null : "yes",
    leftOut: [...otherOptions, ...otherValues].join(", "),
  });
}

export class Controls {
  constructor(run, state, notices, signal) {
    Object.assign(this, { state, notices, runId: run.id });
    const button = (text, look, title, action) => new GuardedButton(text, { class: look, title, hidden: true }, action);
    this.cancel = button("Cancel", "danger", "Start nothing more, end the modules, and run the clean-ups", () => this.#cancel(false));
    this.kill = button("Kill now", "danger", null, () => this.#cancel(true));
    this.replay = button("Replay", "", "Run everything again with the recorded versions", () => offerReplay(run.id, signal));
    this.resume = button("Resume", "primary", "Run again, reusing what is still good", () => offerResume(run.id, [], signal));
    this.planAgain = h("a", { class: "button", href: planAgainLink(run), hidden: true }, "Plan again");
    this.element = h("div", { class: "actions" }, this.planAgain, this.replay.element, this.resume.element, this.cancel.element);
    this.killText = h("span");
    this.stoppingBar = h("p", { class: "remark stopping", hidden: true }, this.kill.element, this.killText);
  }

  async #cancel(force) {
    fill(this.notices);
    try {
      await post(`runs/${this.runId}/cancel`, { force });
    } catch (error) {
      if (error.code !== "not-running") fill(this.notices, refusal(error));
    }
  }

  update(run) {
    const { isLive, hasEnded, stopping, result } = this.state;
    this.cancel.setShown(isLive);
    this.cancel.setAvailable(!stopping);
    this.replay.setShown(hasEnded);
    this.resume.setShown(hasEnded && result.exitCode !== 0);
    this.planAgain.hidden = !hasEnded;
    const canKill = isLive && Boolean(stopping) && !stopping.force;
    this.kill.setShown(canKill);
    this.stoppingBar.hidden = !canKill;
    if (canKill) refill(this.killText, `Ends the modules at once, without their grace time, and ${this.#skipped(run)}.`);
  }

  #skipped({ nodes }) {
    const cleanups = new Set(nodes.map((node) => node.settings?.cleanup && foldedId(node.settings.cleanup)));
    const isDue = ({ id, callable }) => callable && cleanups.has(foldedId(id)) && !this.state.nodes.get(id)?.hasEnded;
    const due = nodes.filter(isDue).map((node) => node.id);
    if (!due.length) return "skips all clean-ups; this Run has none left";
    return `skips the clean-up${due.length > 1 ? "s" : ""} ${firstFew(due, 5).join(", ")}`;
  }
}
