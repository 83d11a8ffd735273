// A text field for shell words. An input drops line ends, so it shows a sign for each.

import { h } from "../common/dom.js";

const withSigns = (words) => words.replaceAll("\n", "↵").replaceAll("\r", "␍");
const withLineEnds = (text) => text.replaceAll("↵", "\n").replaceAll("␍", "\r");

export class WordsField {
  #given = "";

  constructor(label, placeholder = "") {
    this.element = h("input", { "aria-label": label, spellcheck: "false", placeholder });
  }

  get value() {
    const text = this.element.value;
    if (text === withSigns(this.#given)) return this.#given;
    // Among words that had no line end, a sign is one that the user has typed.
    return /[\r\n]/.test(this.#given) ? withLineEnds(text) : text;
  }

  set value(words) {
    this.#given = words;
    this.element.value = withSigns(words);
  }
}
