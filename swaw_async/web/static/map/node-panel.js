// The chosen node's help and facts.

import { get } from "../common/api.js";
import { fill, h, refill } from "../common/dom.js";
import { number, shellWord } from "../common/format.js";
import { link } from "../common/route.js";
import { code, facts, problemList, refusal, settingFacts } from "../common/widgets.js";

/** A task is planned as `swaw NAME` runs it, and so without the tasks beneath its name. */
export const planLink = ({ id, isTask }) => link("plan", id, isTask ? { names: id } : {});

export class NodePanel {
  #asked = null;
  element = h("article", { class: "node-panel" });

  show(node, language) {
    this.#asked = node ? { node, language } : null;
    if (!node) fill(this.element);
    return this.read();
  }

  async read() {
    const asked = this.#asked;
    if (!asked) return;
    const node = await get("node", asked).catch((error) => error);
    if (asked !== this.#asked || (node.isUnanswered && this.element.children.length)) return;
    refill(this.element, node instanceof Error ? refusal(node) : details(node, asked.language));
  }
}

function paramLine([name, { type, choices: offered, default: value, env, help }]) {
  const sources = [env && `$${env}`, value !== undefined && shellWord(String(value))].filter(Boolean);
  return h("div", {},
    code(`${name}=${offered?.join("|") ?? type.toUpperCase()}`), help && ` ${help}`,
    h("span", { class: "quiet" }, sources.length ? ` (default: ${sources.join(", else ")})` : " (required)"));
}

function whatItRuns({ script, module, version, moduleRelease: release, arguments: words }) {
  if (script) return [["run", code(script.trim())]];
  return [
    ["module", code(module && `${module} ${version}`)],
    ["release", code(release && `${release.version}, ${release.executable}`)],
    ["arguments", code(words.map(shellWord).join(" "))],
  ];
}

function details(node, language) {
  const text = (node.help ?? "").trim();
  const summary = text.split("\n", 1)[0];
  const body = text.slice(summary.length).replace(/^\s*\n/, "");
  const isMap = !node.id.includes("/");
  const params = Object.entries(node.params);
  const edge = ({ verb, target, declaredIn }) => [verb, [
    h("a", { href: link("map", target) }, code(target)),
    declaredIn !== node.id && h("span", { class: "quiet" }, ` from ${declaredIn}`),
  ]];
  return [
    h("p", { class: "eyebrow" }, isMap ? "Map" : node.isTask ? "Task" : node.callable ? "Callable" : "Category"),
    h("h2", {}, node.id.split("/").pop()),
    summary && h("p", { class: "lead", lang: language }, summary),
    !summary && !node.helpProblems.length && h("p", { class: "lead quiet" }, "No help in this language."),
    !isMap && h("div", { class: "actions" },
      h("a", { class: "button primary", href: planLink(node) }, "Plan and run"),
      node.callable && h("a", { class: "button", href: link("plan", node.id, { mode: "node" }) }, "This node alone")),
    node.releaseProblem && problemList([{ code: "release", message: node.releaseProblem }], "Cannot run"),
    problemList(node.helpProblems, "A help file cannot be read", "warning"),
    body && h("pre", { class: "help", lang: language }, body),
    facts([
      ...whatItRuns(node),
      ["parameters", params.length && params.map(paramLine)],
      ["kind", node.kind],
      ["order", node.order],
      ...node.edges.map(edge),
      // The clean-up is among the edges.
      ...settingFacts(node.settingsText).filter(([key]) => key !== "cleanup"),
      ["children", node.children > 0 && number(node.children)],
    ]),
  ];
}
