// A dialog, while which the rest of the page rests.

import { h } from "./dom.js";

/** Shows the dialog. It is removed when it closes, which leaving the page does too. */
export function showDialog(attributes, signal, ...children) {
  const dialog = h("dialog", {
    ...attributes,
    onkeydown: (event) => event.stopPropagation(),
    onclose: () => dialog.remove(),
  }, children);
  signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
