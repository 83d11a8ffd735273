// Keeps a click with the control that it was meant for, whatever the page does meanwhile.

import { h, pause } from "./dom.js";

// This is longer than the slowest double-click that systems count as one by default.
const PAUSE_MS = 600;
// A menu that a press opens may keep the release to itself.
const LONGEST_PRESS_MS = 1000;
const controlAt = (target) => target.closest?.("label") ?? target.closest?.("a, button, summary, input, select, .row, .box");
let firstClicked = null;
let released = Promise.resolve();

/** The second click of a double-click may meet a control that the first has brought there. */
function onMouse(event) {
  if (!event.isTrusted) return;
  const control = controlAt(event.target);
  if (event.type === "mousedown" && event.detail === 1) firstClicked = control;
  if (event.detail < 2 || control === firstClicked) return;
  event.stopPropagation();
  event.preventDefault();
  if (event.type === "dblclick" && firstClicked?.isConnected) firstClicked.dispatchEvent(new MouseEvent("dblclick"));
}

function onPress() {
  released = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true, capture: true });
    setTimeout(resolve, LONGEST_PRESS_MS);
  });
}

export function guardClicks() {
  for (const type of ["mousedown", "click", "dblclick"]) addEventListener(type, onMouse, true);
  addEventListener("pointerdown", onPress, true);
  // A key that is held down would go on to press whatever gets the focus next.
  addEventListener("keydown", (event) => {
    if (!event.repeat || event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}

/** Waits for a click that has begun. It would be lost if its control moved before the release. */
export const afterClick = () => released;

/** A button that starts or ends a Run. It takes no double-click's second click, and none while it works. */
export class GuardedButton {
  #pauses = 0;
  #isAvailable = true;
  #wasReadyAtPress = true;

  constructor(text, attributes, action) {
    this.action = action;
    this.element = h("button", {
      ...attributes,
      onpointerdown: () => (this.#wasReadyAtPress = this.#isReady),
      // A click by the keyboard has the count 0.
      onclick: ({ detail: count }) => (count === 0 || (count === 1 && this.#wasReadyAtPress)) && this.press(),
    }, text);
  }

  get #isReady() {
    return this.#isAvailable && !this.#pauses;
  }

  // Unlike `disabled`, this keeps the focus.
  #mark() {
    this.element.setAttribute("aria-disabled", !this.#isReady);
  }

  async #pauseFor(work) {
    this.#pauses += 1;
    this.#mark();
    try {
      await work();
    } finally {
      this.#pauses -= 1;
      this.#mark();
    }
  }

  async press() {
    if (this.#isReady) await this.#pauseFor(this.action);
  }

  /** Takes no click for a moment, as one that is on its way was meant for what was there before. */
  pause() {
    this.#pauseFor(() => pause(PAUSE_MS));
  }

  setAvailable(isAvailable) {
    this.#isAvailable = isAvailable;
    this.#mark();
  }

  /** It pauses whenever it appears. */
  setShown(isShown) {
    if (isShown && this.element.hidden) this.pause();
    this.element.hidden = !isShown;
  }
}
