// What the history is filtered by. All of it is kept in the address.

import { h } from "../common/dom.js";
import { setOptions } from "../common/route.js";
import { filterBox } from "../common/widgets.js";

const OUTCOMES = ["running", "succeeded", "failed", "cancelled", "interrupted"];

/** When a day begins for the user, or the one so many days later. */
function startOf(date, daysLater = 0) {
  const start = new Date(`${date}T00:00`);
  return start.setDate(start.getDate() + daysLater);
}

export class Filters {
  constructor(onEnter, onDown) {
    const apply = () => setOptions(Object.fromEntries(this.#fields.map(([name, field]) => [name, field.value])), { replace: true });
    const day = () => h("input", { type: "date", max: "9999-12-31", onchange: apply });
    this.words = filterBox("Filter by words", { onInput: apply, onEnter, onDown });
    this.words.title = "All the words must fit: of the target, its values, its failed nodes, the state or the id";
    this.state = h("select", { "aria-label": "State", onchange: apply },
      h("option", { value: "" }, "Any state"), OUTCOMES.map((word) => h("option", {}, word)));
    [this.from, this.to] = [day(), day()];
    this.elements = [this.words, this.state, h("label", {}, "From", this.from), h("label", {}, "To", this.to)];
  }

  get #fields() {
    return ["words", "state", "from", "to"].map((name) => [name, this[name]]);
  }

  get isEmpty() {
    return this.#fields.every(([, field]) => !field.value);
  }

  show(options) {
    for (const [name, field] of this.#fields) {
      if (field.value !== (options[name] ?? "")) field.value = options[name] ?? "";
    }
  }

  /** The filter as the server takes it. */
  get values() {
    const { words, state, from, to } = this;
    return { words: words.value, state: state.value, since: from.value && startOf(from.value), until: to.value && startOf(to.value, 1) };
  }
}
