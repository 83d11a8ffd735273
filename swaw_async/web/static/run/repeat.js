// The dialog that says what a resume or a replay would do, and starts just that.

import { post } from "../common/api.js";
import { changeList } from "../common/changes.js";
import { GuardedButton } from "../common/clicks.js";
import { postConfirmed } from "../common/confirm.js";
import { showDialog } from "../common/dialog.js";
import { fill, h } from "../common/dom.js";
import { environmentWarning } from "../common/environment.js";
import { firstFew, nodesName, number, shortId } from "../common/format.js";
import { current, go, link } from "../common/route.js";
import { code, empty, ornament, refusal } from "../common/widgets.js";

const MOST_ROWS = 100;
const OUTCOMES = [["runs", "callable", "To run"], ["open", "unknown", "Decided later"], ["reused", "reused", "Reused"]];

export const offerResume = (runId, rerun, signal) => new RepeatDialog(runId, "resume", rerun, signal).preview();
export const offerReplay = (runId, signal) => new RepeatDialog(runId, "replay", [], signal).preview();

const totalOf = (groups, outcome) =>
  number(groups.reduce((sum, group) => sum + (group.outcome === outcome ? group.nodes.length : 0), 0));

function outcomeList(groups, [outcome, shape, title]) {
  const own = groups.filter((group) => group.outcome === outcome);
  const row = ({ nodes, why }) => [code(nodesName(nodes)), why && h("span", { class: "quiet" }, why)];
  return own.length > 0 && h("section", { class: "outcomes", "aria-label": title },
    h("h3", {}, ornament(shape), `${title}: ${totalOf(groups, outcome)}`),
    h("ul", {}, firstFew(own, MOST_ROWS, row).map((one) => h("li", {}, one))));
}

class RepeatDialog {
  #shown = null;
  #asking = null;

  constructor(runId, verb, rerun, signal) {
    Object.assign(this, { runId, verb, rerun, signal });
    const title = `${verb === "resume" ? "Resume" : "Replay"} ${shortId(runId)}`;
    this.start = new GuardedButton(`Start the ${verb}`, { class: "primary" }, () => this.#start());
    this.reuseAll = h("input", { type: "checkbox", onchange: () => this.preview() });
    this.reuseLabel = h("label", { hidden: true }, this.reuseAll,
      "Reuse all: also steps that work in the project and have no sources. swaw cannot see if their files have changed.");
    this.totals = h("span", { class: "quiet" });
    this.body = h("div", { class: "preview" });
    this.dialog = showDialog({ class: "repeat", "aria-label": title },
      h("div", { class: "line" }, h("h2", {}, title), this.totals), this.body,
      h("div", { class: "answers" },
        this.reuseLabel, h("button", { autofocus: true, onclick: () => this.dialog.close() }, "Close"), this.start.element));
    this.dialog.addEventListener("close", () => this.#asking.abort());
  }

  get #options() {
    return this.verb === "resume" ? { rerun: this.rerun, reuseAll: this.reuseAll.checked } : {};
  }

  get #command() {
    const options = [...this.rerun.map((id) => `--rerun ${id}`), ...(this.reuseAll.checked ? ["--reuse-all"] : [])];
    return ["swaw runs", this.verb, shortId(this.runId), ...options].join(" ");
  }

  /** `failure` is why the last start came to nothing. */
  async preview(failure = null) {
    this.#asking?.abort();
    const { signal } = (this.#asking = new AbortController());
    this.start.setAvailable(false);
    fill(this.totals);
    fill(this.body, empty("Checking what has changed…"));
    const shown = await post(`runs/${this.runId}/${this.verb}/preview`, this.#options, signal).catch((error) => error);
    if (signal.aborted) return;
    if (shown instanceof Error) return void fill(this.body, refusal(shown));
    this.#shown = shown;
    fill(this.totals, OUTCOMES.map(([outcome, , title]) => `${totalOf(shown.groups, outcome)} ${title.toLowerCase()}`)
      .filter((text) => !text.startsWith("0")).join(", "));
    this.reuseLabel.hidden &&= !shown.canReuseMore;
    fill(this.body,
      failure && refusal(failure),
      !shown.beganHere && environmentWarning(shown.variables, this.#command),
      shown.options.length > 0 && h("p", {}, "It keeps the earlier Run's ", code(shown.options.join(" ")), "."),
      changeList(shown.changes, "The plan differs from that Run's", "warning"),
      OUTCOMES.map((outcome) => outcomeList(shown.groups, outcome)),
      this.verb === "resume" && h("p", { class: "quiet" },
        "This is how things stand now. Each node is checked again at its turn, and one that is to run may come from the cache."));
    this.start.setAvailable(true);
    this.start.pause();
  }

  async #start() {
    try {
      const body = { ...this.#options, digest: this.#shown.digest };
      const { id } = await postConfirmed(`runs/${this.runId}/${this.verb}`, body);
      if (id && !this.signal.aborted) go(link("run", id, { ...current().options, state: null }));
    } catch (error) {
      await this.preview(error);
    }
  }
}
