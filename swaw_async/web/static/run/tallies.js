// How many nodes are in each state: as buttons that filter, and as a bar.

import { h, refill } from "../common/dom.js";
import { number } from "../common/format.js";
import { current, setOptions } from "../common/route.js";
import { STATES, STATE_OF_LOOK } from "../common/states.js";
import { ornament } from "../common/widgets.js";

const WORDS = { locked: "for a lock" };
const UNFINISHED = ["running", "retrying", "waiting"];
const kindsOf = (state) => Object.keys(STATE_OF_LOOK).filter((look) => STATE_OF_LOOK[look] === state);

export class Tallies {
  /** `onFilter` hears of a click, after which the keys belong to the nodes. */
  constructor(onFilter) {
    // The buttons stay while their numbers change, so that they can be pressed.
    this.element = h("div", { class: "tallies" }, STATES.flatMap((state) => [state, ...kindsOf(state)]).map((name) =>
      h("button", {
        class: "plain", value: name, hidden: true, title: "Show only these nodes",
        onclick: () => {
          setOptions({ state: current().options.state === name ? null : name });
          onFilter();
        },
      }, ornament(name), h("span"))));
    this.progress = h("div", { class: "progress" });
  }

  update({ counts, isUnknown }) {
    const chosen = current().options.state;
    const countOf = (name) => (isUnknown && UNFINISHED.includes(STATE_OF_LOOK[name] ?? name) ? 0 : counts[name] ?? 0);
    for (const button of this.element.children) {
      const name = button.value;
      const text = `${number(countOf(name))} ${WORDS[name] ?? name}`;
      button.hidden = !countOf(name) && name !== chosen;
      button.setAttribute("aria-pressed", name === chosen);
      refill(button.lastChild, name in STATE_OF_LOOK ? `(${text})` : text);
    }
    const reused = counts.reused ?? 0;
    const shares = { reused, ...Object.fromEntries(STATES.map((name) => [name, counts[name]])) };
    shares.succeeded -= reused;
    refill(this.progress, Object.entries(shares).map(([name, flex]) => flex > 0 && h("span", { class: name, css: { flex } })));
  }
}
