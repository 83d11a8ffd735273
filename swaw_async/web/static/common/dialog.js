// A dialog, while which the rest of the page rests.

import { h } from "./dom.js";

/** Shows the dialog. It is removed when it closes, which a change of the address does too. */
export function showDialog(attributes, ...children) {
  const dialog = h("dialog", {
    ...attributes,
    onkeydown: (event) => event.stopPropagation(),
    onclose: () => dialog.remove(),
  }, children);
  addEventListener("hashchange", () => dialog.close(), { once: true });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
