// The choice among a node's attempts, with the chosen one's own result.

import { h, refill } from "../common/dom.js";
import { duration } from "../common/format.js";
import { badge } from "../common/widgets.js";
import { usageWords, why } from "../run/words.js";

export class Attempts {
  constructor(onChoose) {
    this.choice = h("select", { "aria-label": "Attempt", onchange: () => onChoose(this.choice.selectedIndex + 1) });
    this.result = h("div", { class: "line" });
    this.element = h("div", { class: "bar attempts", hidden: true }, this.choice, this.result);
  }

  show(attempts, chosen) {
    this.element.hidden = attempts.length < 2;
    if (this.element.hidden) return;
    // A damaged journal may lack an attempt.
    const known = Array.from(attempts, (attempt) => attempt ?? { state: "unknown" });
    refill(this.choice, known.map((one, at) => h("option", {}, `Attempt ${at + 1}: ${[one.state, why(one)].filter(Boolean).join(", ")}`)));
    this.choice.selectedIndex = chosen - 1;
    const attempt = known[chosen - 1];
    refill(this.result,
      badge(attempt.state), h("span", {}, attempt.message ?? why(attempt)),
      attempt.to && h("span", { class: "quiet" }, duration(attempt.to - attempt.from)),
      attempt.usage && h("span", { class: "quiet" }, usageWords(attempt.usage)));
  }
}
