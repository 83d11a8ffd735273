// The form above a plan. All that is in it is kept in the address.

import { h } from "../common/dom.js";
import { noteOptions } from "../common/route.js";
import { ParamFields } from "./params.js";
import { WordsField } from "./words-field.js";

const TEXT_FIELDS = ["arguments", "skip", "jobs"];
const SWITCHES = ["failFast", "audit"];

export class PlanForm {
  /** `onTyping` hears of each key, and `onChange` of each field that is done. The address then has it. */
  constructor(runButton, canAudit, signal, { onTyping, onChange }) {
    this.arguments = new WordsField("Arguments", "for each selected callable");
    this.skip = new WordsField("Skip", "nodes, as the graph names them");
    this.jobs = h("input", { "aria-label": "Jobs", type: "number", min: 1, placeholder: "auto" });
    this.failFast = h("input", { type: "checkbox" });
    this.audit = h("input", { type: "checkbox" });
    this.params = new ParamFields(signal);
    const oninput = () => {
      this.#note();
      onTyping();
    };
    this.element = h("div", { oninput, onchange: onChange },
      h("div", { class: "bar form" },
        h("label", { class: "wide" }, "Arguments", this.arguments.element),
        h("label", { class: "half" }, "Skip", this.skip.element),
        h("label", {}, "Jobs", this.jobs),
        h("label", {}, this.failFast, "Fail fast"),
        h("label", { hidden: !canAudit, title: "Check the declarations against what the nodes really do" }, this.audit, "Audit"),
        runButton),
      this.params.element);
  }

  show(options) {
    for (const name of TEXT_FIELDS) {
      const value = options[name] ?? "";
      if (this[name].value !== value) this[name].value = value;
    }
    for (const name of SWITCHES) this[name].checked = Boolean(options[name]);
  }

  #note() {
    noteOptions({
      ...Object.fromEntries(TEXT_FIELDS.map((name) => [name, this[name].value])),
      ...Object.fromEntries(SWITCHES.map((name) => [name, this[name].checked ? "yes" : null])),
      ...this.params.options,
    });
  }

  /** The options that are no part of the plan, or null if the browser is pointing out a wrong one. */
  runOptions() {
    if (!this.jobs.reportValidity()) return null;
    return { jobs: this.jobs.value ? this.jobs.valueAsNumber : null, failFast: this.failFast.checked, audit: this.audit.checked };
  }
}
