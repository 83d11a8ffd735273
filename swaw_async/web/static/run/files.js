// A node's outputs, and the rest of its working directory: where they lie, to open or save.

import { get } from "../common/api.js";
import { fill, h } from "../common/dom.js";
import { bytes, number } from "../common/format.js";
import { facts, refusal } from "../common/widgets.js";

const WITHOUT_CONTENT = { missing: "not there", outside: "a link out of the Run", other: "no regular file" };
const pathText = (path) => h("code", { class: "path" }, path);

export class FilesView {
  element = h("section", { class: "scroll files", "aria-label": "Files" });
  #requests = 0;

  /** `planned` is the node as the plan has it. */
  constructor(runId, planned, about, signal) {
    Object.assign(this, { runId, planned, about, signal });
  }

  #look(path) {
    return get(`runs/${this.runId}/files`, { path }, this.signal);
  }

  /** Only a success has collected and exported its outputs. */
  async read(hasSucceeded) {
    const request = ++this.#requests;
    const inNode = (path) => this.#look(encodeURIComponent(`${this.planned.id}/${path}`.replace(/\/\.?$/, "")));
    const outputs = Object.entries(this.planned.outputs ?? {});
    try {
      const [directory, ...found] = await Promise.all([inNode(""), ...outputs.map(([, { path }]) => inNode(path))]);
      if (request !== this.#requests) return;
      fill(this.element,
        outputs.map(([name, declared], at) => this.#output(name, declared, found[at], hasSucceeded)),
        h("h3", {}, "Working directory"),
        directory.kind === "directory"
          ? [pathText(directory.absolutePath), this.#entries(directory)]
          : h("p", { class: "quiet" }, "This node has none yet."));
    } catch (error) {
      if (request === this.#requests && !this.signal.aborted) fill(this.element, refusal(error));
    }
  }

  #output(name, { collect, export: exported }, entry, hasSucceeded) {
    const { projectPath, exportPath, separator } = this.about;
    const beneath = (root, path) => pathText([root, ...path.split("/").filter(Boolean)].join(separator));
    const isUncollected = collect && entry.kind === "missing";
    return h("div", { class: "output" },
      h("h3", {}, `Output ${name}`),
      isUncollected ? h("p", { class: "quiet" }, "It is copied into the Run only on success.") : this.#entry(entry),
      facts([
        ["in the Run", !isUncollected && pathText(entry.absolutePath)],
        ["in the project", collect && beneath(projectPath, collect)],
        [hasSucceeded ? "exported to" : "on success to", exported && beneath(exportPath, exported)],
      ]));
  }

  #entries({ entries, unlisted }) {
    return h("div", { class: "entries" },
      entries.length ? entries.map((entry) => this.#entry(entry)) : h("p", { class: "quiet" }, "Empty."),
      unlisted > 0 && h("p", { class: "quiet" }, `and ${number(unlisted)} more`));
  }

  #entry({ name, path, kind, size, address }) {
    const action = (text, href, attributes) =>
      h("a", { href, "aria-label": `${text} ${name}`, rel: "noopener noreferrer", ...attributes }, text);
    const line = (tag, label, ...rest) => h(tag, { class: "file" }, h("code", {}, label), rest);
    if (kind === "file") {
      return line("div", name, h("span", { class: "quiet" }, bytes(size)),
        action("Open", address, { target: "_blank" }), action("Save", `${address}?save`, { download: true }));
    }
    if (kind !== "directory") return line("div", name, h("span", { class: "quiet" }, WITHOUT_CONTENT[kind]));
    const content = h("div");
    const ontoggle = async ({ target }) =>
      target.open && fill(content, await this.#look(path).then((listing) => this.#entries(listing), refusal));
    return h("details", { ontoggle }, line("summary", `${name}/`, action("Save as zip", address, { download: true })), content);
  }
}
