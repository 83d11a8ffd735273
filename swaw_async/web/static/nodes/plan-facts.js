// What a plan says of one of its nodes.

import { h } from "../common/dom.js";
import { firstFew } from "../common/format.js";
import { setOptions } from "../common/route.js";
import { code, facts, settingFacts } from "../common/widgets.js";

const MOST_LINKS = 30;

export const selectNode = (node, byKey = false) => setOptions({ node }, { replace: byKey });

export const nodeLink = (nodeId, text = nodeId) =>
  h("button", { class: "link", onclick: () => selectNode(nodeId) }, text);

export function planFacts(plan, node) {
  const ends = (here, there) => {
    const edges = plan.edges.filter((edge) => edge[here] === node.id);
    const line = (edge) => [nodeLink(edge[there]), h("span", { class: "quiet" }, ` (${edge[2]})`)];
    return edges.length && firstFew(edges, MOST_LINKS, line).map((one) => h("div", {}, one));
  };
  return facts([
    ["role", node.callable ? node.role : "category: stands for the callables beneath it"],
    ["skipped", node.skipped],
    ["instances", node.awaitsItems && "one for each item, and those are read during the Run"],
    ["module", code(node.module)],
    ["arguments", code(node.arguments)],
    ["parameters", node.params.length && node.params.map((word) => h("div", {}, code(word)))],
    ...settingFacts(node.settings),
    ["after", ends(1, 0)],
    ["before", ends(0, 1)],
  ]);
}
