// The warning before a Run is repeated with other variables than it had.

import { h } from "./dom.js";
import { code, ornament } from "./widgets.js";

/** `variables` says of each that the nodes name whether it is set. `command` is what to run in a terminal. */
export function environmentWarning(variables, command) {
  const named = Object.entries(variables).map(([name, isSet]) =>
    h("li", {}, code(name), isSet ? " has the value that swaw ui has" : " is not set"));
  return h("div", { class: "problems warning" },
    h("strong", {}, ornament("broken"), "The environment may differ"),
    h("p", {}, "This call was first made elsewhere, and its variables are not on record. Modules will get those of ", code("swaw ui"), "."),
    named.length > 0 && h("ul", {}, named),
    command && h("p", {}, "To give them a terminal's, run this there: ", code(command)));
}
