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

  #look(path, skip) {
    return get(`runs/${this.runId}/files`, { path, skip }, this.signal);
  }

  async read(state) {
    const request = ++this.#requests;
    const inNode = (path) => this.#look(encodeURIComponent(`${this.planned.id}/${path}`.replace(/\/\.?$/, "")));
    const outputs = Object.entries(this.planned.outputs ?? {});
    try {
      const [directory, ...found] = await Promise.all([inNode(""), ...outputs.map(([, { path }]) => inNode(path))]);
      if (request !== this.#requests) return;
      fill(this.element,
        state === "running" && h("button", { class: "refresh", onclick: () => this.read(state) }, "Refresh"),
        outputs.map(([name, declared], at) => this.#output(name, declared, found[at], state)),
        h("h3", {}, "Working directory"),
        directory.kind === "directory"
          ? [pathText(directory.absolutePath), this.#entries(directory)]
          : h("p", { class: "quiet" }, "This node has none yet."));
    } catch (error) {
      if (request === this.#requests && !this.signal.aborted) fill(this.element, refusal(error));
    }
  }

  #output(name, { collect, export: exported }, entry, state) {
    const { projectPath, exportPath, separator } = this.about;
    const beneath = (root, path) => pathText([root, ...path.split("/").filter(Boolean)].join(separator));
    const isUncollected = collect && entry.kind === "missing";
    const ofAFailure = isUncollected
      ? "The Run has no copy, as the failed attempt wrote nothing there or too much, or was stopped."
      : "These are the files that the failed attempt wrote there.";
    const remark = state === "failed" ? ofAFailure : isUncollected && "The Run gets a copy when the module has ended.";
    return h("div", { class: "output" },
      h("h3", {}, `Output ${name}`),
      collect && remark && h("p", { class: "quiet" }, remark),
      !isUncollected && this.#entry(entry),
      facts([
        ["in the Run", !isUncollected && pathText(entry.absolutePath)],
        ["in the project", collect && beneath(projectPath, collect)],
        [state === "succeeded" ? "exported to" : "on success to", exported && beneath(exportPath, exported)],
      ]));
  }

  #entries(listing) {
    return h("div", { class: "entries" }, listing.entries.length ? this.#rows(listing, 0) : h("p", { class: "quiet" }, "Empty."));
  }

  #rows({ path, entries, unlisted }, skipped) {
    const listed = skipped + entries.length;
    const more = h("div");
    const onclick = async () => fill(more, await this.#look(path, listed).then((next) => this.#rows(next, listed), refusal));
    return [
      entries.map((entry) => this.#entry(entry)),
      unlisted > 0 && fill(more, h("button", { class: "link", onclick }, `and ${number(unlisted)} more`)),
    ];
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
    return h("details", { ontoggle }, line("summary", `${name}/`, action("Save as zip", `${address}?save`, { download: true })), content);
  }
}
