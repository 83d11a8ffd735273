// What an audit has found, each finding with its place and the line to add.

import { h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { badge, code } from "../common/widgets.js";
import { nodeLink } from "../nodes/plan-facts.js";

const LOOKS = { error: "failed", warning: "blocked", note: "waiting" };
const MOST_LINKS = 4;

function finding({ severity, code: name, message, ids, file, line }) {
  const [cause, ...linesToAdd] = message.split("\n");
  return h("li", {},
    h("div", { class: "line" },
      badge(LOOKS[severity], name), ids.slice(0, MOST_LINKS).map((id) => nodeLink(id)),
      file && h("span", { class: "quiet" }, code([file, line].filter(Boolean).join(":")))),
    h("p", {}, cause),
    linesToAdd.length > 0 && h("pre", {}, linesToAdd.join("\n")));
}

export function findingList({ traced, findings }) {
  const count = (severity) => counted(findings.filter((one) => one.severity === severity).length, severity);
  const summary = `Audited ${counted(traced, "node")}: ${count("error")}, ${count("warning")}`;
  if (!findings.length) return h("p", { class: "findings" }, summary);
  return h("details", { class: "findings", open: true }, h("summary", {}, summary), h("ul", {}, findings.map(finding)));
}

/** A mark for each node that is at fault. */
export function findingFlags({ findings }) {
  const byNode = Map.groupBy(findings, ({ ids }) => ids[0]);
  return new Map([...byNode].map(([id, own]) => [id, { kind: "finding", sign: "!", text: own.map((one) => one.code).join(", ") }]));
}
