// A node's plan in each mode, and the form that runs it.

import { get, query } from "./api.js";
import { postConfirmed, questionList } from "./confirm.js";
import { fill, h } from "./dom.js";
import { NodesView } from "./nodes-view.js";
import { current, go, link, setOptions } from "./route.js";
import { choices, crumbs, empty, icon, namedCall, problemList, refusal } from "./widgets.js";

const MODES = [
  ["names", "By name", "What `swaw run` runs: a callable or a group, and what it requires"],
  ["tree", "Tree", "The subtree and what it requires, in the declared order"],
  ["parent-success", "Parent success", "Every child after its parent's success"],
  ["no-structure", "No structure", "Ordered by explicit edges alone"],
  ["node", "Node alone", "This one node, without what it requires"],
];
const WORD_FIELDS = ["arguments", "params", "skip"];
const PARAM_CODES = ["missing-param", "invalid-param", "unknown-param", "secret-param"];

export class PlanPage {
  #asked = null;
  #planning = null;
  #view = null;

  constructor(route, about, signal) {
    Object.assign(this, { node: route.path, about, signal });
    const field = (label, attributes) => h("input", { "aria-label": label, spellcheck: "false", ...attributes });
    const onchange = () => this.#applyFields();
    this.modes = choices("Mode", MODES, (mode) => setOptions(
      mode === "names" ? { mode: null, names: this.#asked.names || this.node } : { mode, names: null }));
    this.arguments = field("Arguments", { placeholder: "for each selected callable", onchange });
    this.params = field("Parameters", { placeholder: "name=value", onchange });
    this.skip = field("Skip", { placeholder: "node ids", onchange });
    this.jobs = field("Jobs", { type: "number", min: 1, placeholder: "auto" });
    this.failFast = h("input", { type: "checkbox" });
    this.button = h("button", { class: "primary", title: "Ctrl+Enter", onclick: () => this.submit() }, "Run");
    this.title = h("h1");
    this.notices = h("div", { class: "notices" });
    this.body = h("div", { class: "body" }, empty("Planning…"));
    this.element = h("div", { class: "page" },
      h("div", { class: "bar" }, this.title, h("span", { class: "spring" }), this.modes.element),
      h("div", { class: "bar form" },
        h("label", { class: "wide" }, "Arguments", this.arguments),
        h("label", { class: "wide" }, "Parameters", this.params),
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
    if (this.signal.aborted) return;
    // A field drops the line ends of the address's words, so only an edited one replaces them.
    const edited = WORD_FIELDS.filter((name) => this[name].value !== this.#asked[name].replace(/[\r\n]/g, ""));
    setOptions(Object.fromEntries(edited.map((name) => [name, this[name].value])), { replace: true });
  }

  show({ options }) {
    const { mode = "tree", arguments: words = "", params = "", skip = "", names = "" } = options;
    const asked = { node: this.node, mode, arguments: words, params, skip, names };
    if (JSON.stringify(asked) === JSON.stringify(this.#asked)) return this.#view?.show(options);
    fill(this.title, h("span", { class: "eyebrow" }, "Plan"), names ? namedCall(names.split(" ")) : crumbs(this.node));
    this.modes.show(names ? "names" : mode);
    for (const name of WORD_FIELDS) this[name].value = asked[name];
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
    const isAboutParams = plan.problems?.some(({ code }) => PARAM_CODES.includes(code)) ?? false;
    this.params.setAttribute("aria-invalid", isAboutParams);
    if (plan instanceof Error) {
      this.#view = null;
      fill(this.body, refusal(plan), isAboutParams && empty("Give the values in Parameters, above", "Write name=value for each, then press Enter."));
      return null;
    }
    this.#view = this.#makeView(plan, asked);
    fill(this.body, problemList(plan.warnings, "Note", "warning"), questionList(plan.questions), this.#view.element);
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
        h("span", { class: "command" }, node.module && [...node.params, node.module, node.arguments].join(" ")),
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
      const body = { ...asked, digest: plan.digest, jobs, failFast: this.failFast.checked };
      const { id } = await postConfirmed("start", body, this.signal);
      if (id && !this.signal.aborted) go(link("run", id));
    } catch (error) {
      fill(this.notices, refusal(error));
      this.#planning = this.#plan(this.#asked);
    } finally {
      this.button.disabled = false;
    }
  }
}
