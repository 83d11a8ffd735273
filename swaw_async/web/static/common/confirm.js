// The questions of `confirm`, which need a yes before a Run starts.

import { post } from "./api.js";
import { GuardedButton } from "./clicks.js";
import { showDialog } from "./dialog.js";
import { h } from "./dom.js";

export const questionList = (questions) =>
  questions.length > 0 && h("div", { class: "problems warning" },
    h("strong", {}, "Asks first"), h("pre", {}, questions.join("\n")));

/** Whether the user says yes. */
function ask(questions) {
  const yes = new GuardedButton("Yes, run", { class: "danger" }, () => dialog.close("yes"));
  yes.pause();
  const dialog = showDialog({ class: "confirm", "aria-label": "Confirm the Run" },
    questions.map((question) => h("p", {}, question)),
    h("div", { class: "answers" }, h("button", { autofocus: true, onclick: () => dialog.close() }, "No"), yes.element));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/** Like `post`, but asks if the server wants a yes. After a no, the answer is empty. */
export async function postConfirmed(path, body) {
  const address = location.hash;
  try {
    return await post(path, body);
  } catch (error) {
    if (!error.questions?.length) throw error;
    if (location.hash !== address || !(await ask(error.questions))) return {};
    return postConfirmed(path, { ...body, confirmed: error.questions });
  }
}
