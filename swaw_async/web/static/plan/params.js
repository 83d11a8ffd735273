// A field for each parameter of the call. The address has their values as words.

import { get } from "../common/api.js";
import { afterClick } from "../common/clicks.js";
import { fill, h } from "../common/dom.js";
import { paramWords } from "../common/format.js";
import { current } from "../common/route.js";
import { WordsField } from "./words-field.js";

const wordsInAddress = () => current().options.params ?? "";
// A field could not tell an empty value from none, and would drop a line's end.
const fitsAField = (value) => /^[^\r\n]+$/.test(value);

/** What a field says while it is empty. `value` is the one that applies, if a variable may decide that. */
function unsetText({ type, choices, defaults, isRequired }, value) {
  if (isRequired) return choices.length ? "choose…" : `required${type === "string" ? "" : ` (${type})`}`;
  const sources = defaults.join(", else ");
  return value === null ? `default: ${sources}` : `${value} (${sources})`;
}

function inputFor({ name, choices, isRequired }) {
  const attributes = { "aria-label": name, "aria-required": String(isRequired) };
  if (!choices.length) return h("input", { ...attributes, spellcheck: "false" });
  return h("select", attributes, ["", ...choices].map((value) => h("option", { value }, value)));
}

export class ParamFields {
  #asked = null;
  #declared = null;
  #inputs = new Map();
  // The address's words when they were last put into the fields, and the fields' own words then.
  #addressWords = null;
  #shownWords = "";

  constructor(signal) {
    this.signal = signal;
    this.others = new WordsField("Other values");
    this.fields = h("div", { class: "fields" });
    this.element = h("div", { class: "bar form params", role: "group", "aria-label": "Parameters", hidden: true },
      this.fields, h("label", { class: "half" }, "Other values", this.others.element));
  }

  /** What the address should have. Until the fields are there, it has nothing to learn from them. */
  get options() {
    if (this.#addressWords === null) return {};
    return { params: this.#words === this.#shownWords ? this.#addressWords : this.#words };
  }

  get #words() {
    const given = [...this.#inputs].filter(([, input]) => input.value).map(([name, input]) => [name, input.value]);
    return [paramWords(Object.fromEntries(given)), this.others.value].filter(Boolean).join(" ");
  }

  /** Whether the fields show other values than the address has, as they may after Back. */
  get differFromAddress() {
    return this.#addressWords !== null && this.options.params !== wordsInAddress();
  }

  /** Reads the declarations for a call, and puts the address's values into the fields. */
  async show({ node, mode, names }) {
    const asked = (this.#asked = { node, mode, names, params: wordsInAddress() });
    const answer = await get("params", asked, this.signal).catch(() => null);
    await afterClick();
    // If the address has moved on, the user is typing, and the fields are ahead of the answer.
    if (asked !== this.#asked || !answer || asked.params !== wordsInAddress()) return;
    const hasNewFields = JSON.stringify(answer.fields) !== JSON.stringify(this.#declared);
    this.#declared = answer.fields;
    if (hasNewFields) this.#makeFields(answer.fields);
    if (hasNewFields || this.differFromAddress) this.#write(answer.given, asked.params);
    this.others.element.placeholder = answer.hasItems ? "name=value picks instances" : "name='' for an empty one";
    this.element.hidden = !(answer.fields.length || answer.hasItems || this.others.value);
  }

  /** Marks the fields that a refusal is about, and shows what a plan has taken from variables. */
  mark({ problems = [], valuesFromVariables: values = {} }) {
    for (const field of this.#declared ?? []) {
      const input = this.#inputs.get(field.name);
      input.setAttribute("aria-invalid", problems.some(({ message }) => message.startsWith(`the parameter ${field.name} `)));
      const text = unsetText(field, !input.value && Object.hasOwn(values, field.name) ? values[field.name] : null);
      if (input.options) input.options[0].textContent = text;
      else input.placeholder = text;
    }
  }

  #makeFields(fields) {
    this.#inputs = new Map(fields.map((field) => [field.name, inputFor(field)]));
    fill(this.fields, fields.map(({ name, help }) => h("label", { class: "param", title: help },
      h("code", {}, name), this.#inputs.get(name), help && h("span", { class: "hint" }, help))));
  }

  /** Without `given`, the words cannot be read, and stay as they are. */
  #write(given, words) {
    const others = new Map(Object.entries(given ?? {}));
    for (const [name, input] of this.#inputs) {
      const value = others.get(name) ?? "";
      input.value = fitsAField(value) ? value : "";
      if (input.value) others.delete(name);
    }
    this.others.value = given ? paramWords(Object.fromEntries(others)) : words;
    [this.#addressWords, this.#shownWords] = [words, this.#words];
  }
}
