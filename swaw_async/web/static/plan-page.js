// A node's plan in each mode, and the form that runs it.

import { get, post, query } from "./api.js";
import { fill, h } from "./dom.js";
import { NodesView } from "./nodes-view.js";
import { current, go, link, setOptions } from "./route.js";
import { choices, crumbs, empty, icon, problemList, refusal } from "./widgets.js";

const MODES = [
  ["tree", "Tree", "The subtree and what it requires, in the declared order"],
  ["parent-success", "Parent success", "Every child after its parent's success"],
  ["no-structure", "No structure", "Ordered by explicit edges alone"],
  ["node", "Node alone", "This one node, without what it requires"],
];

export class PlanPage {
  #asked = null;
  #planning = null;
  #view = null;

  constructor(route, about, signal) {
    Object.assign(this, { node: route.path, about, signal });
    const field = (label, attributes) => h("input", { "aria-label": label, spellcheck: "false", ...attributes });
    const onchange = () => this.#applyFields();
    this.modes = choices("Mode", MODES, (mode) => setOptions({ mode }));
    this.arguments = field("Arguments", { placeholder: "for each selected callable", onchange });
    this.skip = field("Skip", { placeholder: "node ids", onchange });
    this.jobs = field("Jobs", { type: "number", min: 1, placeholder: "auto" });
    this.failFast = h("input", { type: "checkbox" });
    this.button = h("button", { class: "primary", title: "Ctrl+Enter", onclick: () => this.submit() }, "Run");
    this.notices = h("div", { class: "notices" });
    this.body = h("div", { class: "body" }, empty("Planning…"));
    this.element = h("div", { class: "page" },
      h("div", { class: "bar" }, h("h1", {}, h("span", { class: "eyebrow" }, "Plan"), crumbs(this.node)),
        h("span", { class: "spring" }), this.modes.element),
      h("div", { class: "bar form" },
        h("label", { class: "wide" }, "Arguments", this.arguments),
        h("label", { class: "half" }, "Skip", this.skip),
        h("label", {}, "Jobs", this.jobs),
        h("label", {}, this.failFast, "Fail fast"),
        this.button),
      this.notices, this.body);
  }

  focus() {
    this.#view?.focus();
  }

  focusFilter() {
    this.#view?.filter.focus();
  }

  #applyFields() {
    if (!this.signal.aborted) setOptions({ arguments: this.arguments.value, skip: this.skip.value }, { replace: true });
  }

  show({ options }) {
    const { mode = "tree", arguments: words = "", skip = "" } = options;
    const asked = { node: this.node, mode, arguments: words, skip };
    if (JSON.stringify(asked) === JSON.stringify(this.#asked)) return this.#view?.show(options);
    this.modes.show(mode);
    this.arguments.value = words;
    this.skip.value = skip;
    this.#asked = asked;
    fill(this.notices);
    this.#planning = this.#plan(asked);
  }

  /** The plan, once it is shown; nothing if it was refused or has been replaced. */
  async #plan(asked) {
    this.body.setAttribute("aria-busy", true);
    const plan = await get("plan", asked, this.signal).catch((error) => error);
    if (asked !== this.#asked || this.signal.aborted) return null;
    this.body.removeAttribute("aria-busy");
    if (plan instanceof Error) {
      this.#view = null;
      fill(this.body, refusal(plan));
      return null;
    }
    this.#view = this.#makeView(plan, asked);
    fill(this.body, problemList(plan.warnings, "Note", "warning"), this.#view.element);
    this.#view.show(current().options);
    return plan;
  }

  #makeView(plan, asked) {
    const view = new NodesView(plan, this.about.strokes, {
      listName: "List",
      heading: [h("span", { class: "name" }, "Node"), h("span", { class: "detail" }, "Role"), h("span", { class: "command" }, "Runs")],
      tools: plan.drawing && h("a", { href: `api/plan.svg${query(asked)}`, download: "plan.svg" }, "Save as SVG"),
      cells: (node, name) => [
        icon(node.skipped ? "skipped" : "callable"), name,
        h("span", { class: "detail" }, node.skipped ? `skipped: ${node.skipped}` : node.role),
        h("span", { class: "command" }, node.module && `${node.module} ${node.arguments}`),
      ],
      panel: (node) => h("div", { class: "scroll" }, view.planFacts(node)),
    });
    return view;
  }

  async submit() {
    if (this.button.disabled || !this.jobs.reportValidity()) return;
    this.#applyFields();
    this.button.disabled = true;
    const asked = this.#asked;
    try {
      const plan = await this.#planning;
      // A refused plan is made again, since the map may have been mended, but is not run unseen.
      if (!plan) return void (this.#planning = this.#plan(this.#asked));
      const jobs = this.jobs.value ? this.jobs.valueAsNumber : null;
      const { id } = await post("start", { ...asked, digest: plan.digest, jobs, failFast: this.failFast.checked });
      if (!this.signal.aborted) go(link("run", id));
    } catch (error) {
      fill(this.notices, refusal(error));
      this.#planning = this.#plan(this.#asked);
    } finally {
      this.button.disabled = false;
    }
  }
}
