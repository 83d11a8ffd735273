// A node's plan in each mode. Run starts only a plan that has been shown.

import { get, query } from "../common/api.js";
import { SIGNS, changeList } from "../common/changes.js";
import { GuardedButton, afterClick } from "../common/clicks.js";
import { postConfirmed, questionList } from "../common/confirm.js";
import { debounced, every, fill, h, refill } from "../common/dom.js";
import { environmentWarning } from "../common/environment.js";
import { current, go, link, setOptions } from "../common/route.js";
import { choices, code, crumbs, empty, icon, namedCall, problemList, refusal } from "../common/widgets.js";
import { planFacts } from "../nodes/plan-facts.js";
import { NodesView } from "../nodes/view.js";
import { PlanForm } from "./form.js";

const MODES = [
  ["names", "By name", "What `swaw run` runs: a callable or a group, and what it requires"],
  ["tree", "Tree", "The subtree and what it requires, in the declared order"],
  ["parent-success", "Parent success", "Every child after its parent's success"],
  ["no-structure", "No structure", "Ordered by explicit edges alone"],
  ["node", "Node alone", "This one node, without what it requires"],
];
const RETRY_MS = 2000;
const TYPING_MS = 400;
const CHANGED = "The plan has changed since it was shown [plan-changed].";
const runningIds = (plan) => plan.nodes.filter((node) => node.callable && !node.skipped).map((node) => node.id);

/** The nodes that would run now, and not in the plan that the user saw. */
function additions(seen, plan) {
  const known = new Set(runningIds(seen));
  return runningIds(plan).filter((id) => !known.has(id)).map((id) => ({ kind: "added", nodes: [id], text: "would run too" }));
}

export class PlanPage {
  #asked = null;
  #names;
  #planning = null;
  #requests = 0;
  #isWaiting = false;
  // The plan on the screen. There is none while a refusal is.
  #shown = null;
  // The digest of the last plan in which nothing can surprise the user.
  #accepted = null;

  constructor(route, about, signal) {
    Object.assign(this, { node: route.path, signal });
    this.#names = route.path;
    this.modes = choices("Mode", MODES, (mode) => setOptions(
      mode === "names" ? { mode: null, names: this.#names } : { mode, names: null }));
    this.run = new GuardedButton("Run", { class: "primary", title: "Ctrl+Enter" }, () => this.#start());
    this.run.setAvailable(false);
    // While there is no plan to look at, one is made as soon as what is typed allows it.
    const onTyping = debounced(TYPING_MS, () => !this.#shown && this.#applyForm());
    this.form = new PlanForm(this.run.element, about.canAudit, signal, { onTyping, onChange: () => this.#applyForm() });
    this.view = this.#makeView(about.strokes);
    this.view.element.hidden = true;
    this.title = h("h1");
    this.notices = h("div", { class: "notices" });
    this.remarks = h("div", { class: "plan-remarks" }, empty("Planning…"));
    this.body = h("div", { class: "body" }, this.remarks, this.view.element);
    this.element = h("div", { class: "page" },
      h("div", { class: "bar" }, this.title, h("span", { class: "spring" }), this.modes.element),
      this.form.element, this.notices, this.body);
    every(RETRY_MS, signal, () => !this.#shown && !this.#isWaiting && this.#replan({ isUnasked: true }));
  }

  focusFilter() {
    this.view.filter.select();
  }

  submit() {
    return this.run.press();
  }

  show({ options }) {
    const { mode = "tree", arguments: words = "", params = "", skip = "", names = "" } = options;
    const asked = { node: this.node, mode, arguments: words, params, skip, names };
    this.form.show(options);
    if (this.#shown) this.view.show(options);
    if (JSON.stringify(asked) === JSON.stringify(this.#asked) && !this.form.params.differFromAddress) return;
    this.#names = names || this.#names;
    this.#asked = asked;
    refill(this.title, h("span", { class: "eyebrow" }, "Plan"), names ? namedCall(names.split(" ")) : crumbs(this.node));
    this.modes.show(names ? "names" : mode);
    this.#replan();
  }

  #applyForm() {
    // A field also reports its change when the page is left.
    if (!this.signal.aborted) this.show(current());
  }

  #replan(how = {}) {
    this.#planning = this.#plan(how);
    return this.#planning;
  }

  /** The plan, once it is shown; nothing if it was refused or has been replaced. */
  async #plan({ isUnasked = false }) {
    const [asked, request] = [this.#asked, ++this.#requests];
    this.#isWaiting = true;
    this.body.ariaBusy = !isUnasked;
    const planned = get("plan", { ...asked, since: this.#accepted }, this.signal).catch((error) => error);
    const [plan] = await Promise.all([planned, this.form.params.show(asked)]);
    await afterClick();
    if (request !== this.#requests || this.signal.aborted) return null;
    this.#isWaiting = false;
    this.body.ariaBusy = false;
    this.run.setAvailable(true);
    this.form.params.mark(plan);
    if (plan instanceof Error) return this.#showRefusal(plan);
    if (isUnasked || request === 1) this.run.pause();
    // A plan that takes the place of a refusal is new to the user anyway.
    if (!plan.changes.length || !this.#shown) this.#accepted = plan.digest;
    this.#showPlan({ ...plan, asked });
    return this.#shown;
  }

  #showRefusal(error) {
    this.#shown = null;
    this.view.element.hidden = true;
    fill(this.notices);
    const lacksValues = error.problems?.every((one) => one.code === "missing-param");
    // The rest of such a message says how to give a value on the command line.
    const inShort = (problem) => ({ ...problem, message: problem.message.split("; give ")[0] });
    refill(this.remarks, lacksValues
      ? problemList(error.problems.map(inShort), "Fill in the marked fields, and the plan appears", "warning")
      : refusal(error));
    return null;
  }

  #showPlan(plan) {
    this.#shown = plan;
    this.view.element.hidden = false;
    this.saveLink.hidden = !plan.drawing;
    this.saveLink.href = `api/plan.svg${query({ ...plan.asked, digest: plan.digest })}`;
    const { beganElsewhere, leftOut } = current().options;
    refill(this.remarks,
      beganElsewhere && environmentWarning(plan.variables),
      leftOut && h("p", { class: "remark" }, "Not taken over from the earlier Run: ", code(leftOut), "."),
      problemList(plan.warnings, "Note", "warning"), questionList(plan.questions));
    this.view.setPlan(plan);
    this.#showChanges(plan.changes, CHANGED, "warning");
  }

  #showChanges(changes, title, tone) {
    fill(this.notices, changeList(changes, title, tone));
    this.view.flags = new Map();
    for (const { kind, nodes, text } of changes) {
      for (const id of nodes) {
        const texts = [this.view.flags.get(id)?.text, text].filter(Boolean);
        this.view.flags.set(id, { kind, sign: SIGNS[kind], text: texts.join("\n") });
      }
    }
    this.view.show(current().options);
  }

  #makeView(strokes) {
    this.saveLink = h("a", { download: "plan.svg", onclick: (event) => this.#saveWhenPlanned(event) }, "Save as SVG");
    return new NodesView(strokes, {
      listName: "List",
      heading: [h("span", { class: "name" }, "Node"), h("span", { class: "detail" }, "Role"), h("span", { class: "command" }, "Runs")],
      tools: this.saveLink,
      cells: (node, name) => [
        icon(node.skipped ? "skipped" : "callable"), name,
        h("span", { class: "detail" }, node.skipped ? `skipped: ${node.skipped}` : node.role),
        h("span", { class: "command" }, node.module && [...node.params, node.module, node.arguments].join(" ")),
      ],
      panel: (node) => h("div", { class: "scroll" }, planFacts(this.view.plan, node)),
    });
  }

  /** A click that has just ended some typing is for the plan that this gives. */
  async #saveWhenPlanned(event) {
    if (!this.#isWaiting) return;
    event.preventDefault();
    if ((await this.#planning)?.drawing) this.saveLink.click();
  }

  async #start() {
    const seen = this.#shown;
    const options = this.form.runOptions();
    if (!options) return;
    this.#applyForm();
    const plan = await (seen || this.#isWaiting ? this.#planning : this.#replan());
    if (!plan || this.#holdBack(seen, plan)) return;
    try {
      const { id } = await postConfirmed("start", { ...plan.asked, digest: plan.digest, ...options });
      if (id && !this.signal.aborted) go(link("run", id));
    } catch (error) {
      const fresh = error.isUnanswered ? plan : await this.#replan();
      if (fresh && !this.#holdBack(plan, fresh)) fill(this.notices, refusal(error));
    }
  }

  /** Whether the plan has something that the user did not see at the press. If so, it is pointed out. */
  #holdBack(seen, plan) {
    const again = "Nothing ran; press Run again to start it.";
    const added = seen ? additions(seen, plan) : [];
    if (plan.digest !== this.#accepted) this.#showChanges(plan.changes, `${CHANGED} ${again}`, "error");
    else if (added.length) this.#showChanges(added, `What you typed gives a larger plan. ${again}`, "warning");
    else if (!seen) fill(this.notices, h("p", { class: "remark", role: "alert" }, `This is the plan. ${again}`));
    else return false;
    this.#accepted = plan.digest;
    this.run.pause();
    return true;
  }
}
