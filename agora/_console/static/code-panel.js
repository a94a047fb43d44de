// The code for the call that the form holds.

import { base } from "./api.js";
import { button, fill, h, longText, section } from "./dom.js";
import { curl, python } from "./snippets.js";
import { currentToken } from "./token.js";

const WRITERS = { Python: python, curl };
let language = "Python";

export function codePanel(task, read) {
  const code = h("pre.block.code", { tabindex: 0 });
  const note = h("p.note", {}, "Samples stand in for the fields that are empty or wrong.");
  const tabs = Object.keys(WRITERS).map((name) =>
    button(name, () => ((language = name), update())),
  );
  const copyButton = button("Copy", copy);
  let text = "";

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      copyButton.textContent = "Copied";
    } catch {
      fill(code, text);
      getSelection().selectAllChildren(code); // there is no clipboard over plain HTTP
      copyButton.textContent = "Selected";
    }
  }

  function update() {
    const problems = [];
    text = WRITERS[language](task, read(problems), base, currentToken() !== null);
    fill(code, longText(text));
    note.hidden = !problems.length;
    copyButton.textContent = "Copy";
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.textContent === language);
  }

  update();
  return {
    element: section("Code", h("div.bar", {}, h("div.switch", {}, tabs), copyButton), code, note),
    update,
  };
}
