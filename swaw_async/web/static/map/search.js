// The search over all skills, as `swaw find` does it. Its matches take the place of the columns.

import { get } from "../common/api.js";
import { fill, h, pause } from "../common/dom.js";
import { number } from "../common/format.js";
import { VirtualList } from "../common/list.js";
import { go, link, setOptions } from "../common/route.js";
import { filterBox, refusal } from "../common/widgets.js";
import { ROW_HEIGHT, entryCells } from "./entry.js";

const TYPING_MS = 120;

function heading({ matches, more, everyWord, upToDate }) {
  if (!matches.length) return "No skill matches. Try other words, or the beginning of a name.";
  return [
    more ? `The best ${number(matches.length)} matches.` : `${number(matches.length)} found.`,
    !everyWord && "None has every word.",
    !upToDate && "Recent changes to the maps may be missing.",
  ].filter(Boolean).join(" ");
}

export class Search {
  #asked = null;
  #finding = Promise.resolve();

  /** `onPoint(nodeId)` hears of the match that Enter would take. */
  constructor(onPoint) {
    this.onPoint = onPoint;
    this.field = filterBox("Search all skills", {
      onInput: () => setOptions({ find: this.field.value }, { replace: this.#asked !== null }),
      onEnter: () => this.#whenFound(() => this.list.openSelected()),
      onDown: () => this.#whenFound(() => this.list.enter()),
    });
    this.list = new VirtualList({
      label: "Matches",
      rowHeight: ROW_HEIGHT,
      cells: (match) => entryCells(match.callable ? "callable" : "category", match.id, match.summary),
      onSelect: (match, byKey) => (byKey ? onPoint(match.id) : this.#take(match)),
      onOpen: (match) => this.#take(match),
    });
    this.heading = h("header", { role: "status" });
    this.problems = h("div");
    this.element = h("section", {
      class: "column matches active", hidden: true,
      onkeydown: (event) => event.key === "Escape" && setOptions({ find: null }),
    }, this.heading, this.problems, this.list.element);
  }

  /** Without words, the search is over. */
  show(words, language) {
    if (this.field.value !== words) this.field.value = words;
    this.element.hidden = !words.trim();
    if (this.element.hidden) {
      this.#asked = null;
      this.list.show([]);
    } else if (words !== this.#asked?.words || language !== this.#asked.language) {
      this.#asked = { words, language };
      this.#finding = this.#find(this.#asked);
    }
  }

  #take(match) {
    this.field.blur();
    go(link("map", match.id));
  }

  /** A key that comes before the matches waits for them. */
  async #whenFound(action) {
    const asked = this.#asked;
    await this.#finding;
    if (asked && asked === this.#asked && this.element.isConnected) action();
  }

  async #find(asked) {
    await pause(TYPING_MS);
    if (asked !== this.#asked) return;
    // With no language, Chinese words get Chinese summaries.
    const language = asked.language === "en" ? null : asked.language;
    const found = await get("find", { words: asked.words, language }).catch((error) => error);
    if (asked !== this.#asked) return;
    const isRefused = found instanceof Error;
    const matches = isRefused ? [] : found.matches;
    fill(this.problems, isRefused && refusal(found));
    fill(this.heading, !isRefused && heading(found));
    this.list.show(matches, matches.length ? 0 : -1, true);
    this.onPoint(matches[0]?.id);
  }
}
