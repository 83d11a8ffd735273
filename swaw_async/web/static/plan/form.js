// The form above a plan. All that is in it is kept in the address.

import { h } from "../common/dom.js";
import { current, setOptions } from "../common/route.js";
import { ParamFields } from "./params.js";

const WORD_FIELDS = ["arguments", "skip"];
const SWITCHES = ["failFast", "audit"];

export class PlanForm {
  #shown = {};

  /** `onTyping` hears of each key in a field that the plan depends on. */
  constructor(runButton, canAudit, signal, onTyping) {
    this.signal = signal;
    const words = (label, placeholder) => h("input", { "aria-label": label, spellcheck: "false", placeholder, oninput: onTyping });
    const oninput = () => this.#applyRunOptions();
    this.arguments = words("Arguments", "for each selected callable");
    this.skip = words("Skip", "nodes, as the graph names them");
    this.jobs = h("input", { "aria-label": "Jobs", type: "number", min: 1, placeholder: "auto", oninput });
    this.failFast = h("input", { type: "checkbox", oninput });
    this.audit = h("input", { type: "checkbox", oninput });
    this.params = new ParamFields(signal);
    this.params.element.addEventListener("input", onTyping);
    this.element = h("div", { onchange: () => this.apply() },
      h("div", { class: "bar form" },
        h("label", { class: "wide" }, "Arguments", this.arguments),
        h("label", { class: "half" }, "Skip", this.skip),
        h("label", {}, "Jobs", this.jobs),
        h("label", {}, this.failFast, "Fail fast"),
        h("label", { hidden: !canAudit, title: "Check the declarations against what the nodes really do" }, this.audit, "Audit"),
        runButton),
      this.params.element);
  }

  /** Only what has changed in the address is written, which leaves alone what is being typed. */
  show(options) {
    for (const name of [...WORD_FIELDS, "jobs"]) {
      const value = options[name] ?? "";
      if (value !== this.#shown[name] && value !== this[name].value) this[name].value = value;
      this.#shown[name] = value;
    }
    for (const name of SWITCHES) this[name].checked = Boolean(options[name]);
  }

  /** Puts what was typed into the address, from where the plan is made. */
  apply() {
    if (this.signal.aborted || current().page !== "plan") return;
    // A field drops the line ends of the address's words, so only an edited one replaces them.
    const edited = WORD_FIELDS.filter((name) => this[name].value !== this.#shown[name].replace(/[\r\n]/g, ""));
    const changes = Object.fromEntries(edited.map((name) => [name, this[name].value]));
    if (this.params.editedWords !== null) changes.params = this.params.editedWords;
    setOptions(changes, { replace: true });
  }

  #applyRunOptions() {
    const switches = SWITCHES.map((name) => [name, this[name].checked ? "yes" : null]);
    setOptions({ jobs: this.jobs.value, ...Object.fromEntries(switches) }, { replace: true });
  }

  /** The options that are no part of the plan, or null if the browser is pointing out a wrong one. */
  runOptions() {
    if (!this.jobs.reportValidity()) return null;
    return { jobs: this.jobs.value ? this.jobs.valueAsNumber : null, failFast: this.failFast.checked, audit: this.audit.checked };
  }
}
