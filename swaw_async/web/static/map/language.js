// The language of the help. The browser keeps the choice.

import { choices } from "../common/widgets.js";

const NAMES = { en: "English", zh: "中文", "zh-CN": "简体中文" };
const KEY = "swaw-help-language";

function ofTheBrowser() {
  if (/^zh-(cn|hans)/i.test(navigator.language)) return "zh-CN";
  return /^zh/i.test(navigator.language) ? "zh" : "en";
}

export class LanguageChoice {
  constructor(offered, onChange) {
    const stored = localStorage.getItem(KEY);
    this.value = offered.includes(stored) ? stored : ofTheBrowser();
    const buttons = choices("Language of the help", offered.map((code) => [code, NAMES[code] ?? code]), (code) => {
      this.value = code;
      localStorage.setItem(KEY, code);
      buttons.show(code);
      onChange();
    });
    buttons.show(this.value);
    this.element = buttons.element;
  }
}
