// The questions of `confirm`, which need a yes before a Run starts.

import { post } from "./api.js";
import { h } from "./dom.js";

export const questionList = (questions) =>
  questions.length > 0 && h("div", { class: "problems warning" },
    h("strong", {}, "Asks first"), h("pre", {}, questions.join("\n")));

/** Whether the user says yes. */
function ask(questions, signal) {
  // The second click of a double-click lands on whatever has just appeared beneath the pointer.
  const answer = (value) => ({ detail: clicks }) => clicks < 2 && dialog.close(value);
  const dialog = h("dialog", { class: "confirm", "aria-label": "Confirm the Run" },
    questions.map((question) => h("p", {}, question)),
    h("div", { class: "answers" },
      h("button", { autofocus: true, onclick: answer("no") }, "No"),
      h("button", { class: "danger", onclick: answer("yes") }, "Yes, run")));
  // The page's shortcuts rest while it asks.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  signal.addEventListener("abort", () => dialog.close("no"));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}

/** Like `post`, but asks if the server wants a yes. After a no, the answer is empty. */
export async function postConfirmed(path, body, signal) {
  try {
    return await post(path, body);
  } catch (error) {
    if (!error.questions?.length) throw error;
    if (signal.aborted || !(await ask(error.questions, signal))) return {};
    return postConfirmed(path, { ...body, confirmed: error.questions }, signal);
  }
}
