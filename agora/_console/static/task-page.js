// One task: its docs, its form, and what a call gave.

import { call, startRun } from "./api.js";
import { codePanel } from "./code-panel.js";
import { block, button, fill, h, longText, section } from "./dom.js";
import { argumentsForm } from "./form.js";
import { asText } from "./json.js";
import { hrefOf } from "./links.js";
import { backLink, duration, errorBox, valueBox } from "./widgets.js";

export function taskPage(task) {
  const fields = argumentsForm(task.input, () => code.update());
  const code = codePanel(task, fields.read);
  const outcome = h("div.outcome", { "aria-live": "polite" });
  let busy = false;

  async function send(action) {
    if (busy) return;
    const problems = [];
    const input = fields.read(problems);
    for (const problem of problems) problem.show();
    if (problems.length) {
      fill(outcome);
      return problems[0].input.focus();
    }
    setBusy(true);
    fill(outcome, h("p.note", {}, "Waiting for the receiver…"));
    try {
      await action(input);
    } catch (error) {
      fill(outcome, section("Error", errorBox(error)));
    }
    setBusy(false);
    outcome.scrollIntoView({ block: "nearest" });
  }

  function setBusy(value) {
    busy = value;
    // A button that is really disabled would drop the focus.
    for (const each of buttons) each.setAttribute("aria-disabled", value);
  }

  async function plainCall(input) {
    const began = performance.now();
    const result = await call(task, input);
    const took = duration((performance.now() - began) / 1000);
    fill(outcome, section("Result", valueBox(result), h("p.note", {}, `Answered in ${took}.`)));
  }

  async function run(input) {
    const href = hrefOf("runs", (await startRun(task, input)).id);
    fill(outcome, h("p", {}, h("a", { href }, "See the run that was started")));
    if (outcome.checkVisibility()) location.hash = href;
  }

  // An agent may ask for an approval, which only a run can wait for.
  const actions = [["Call", plainCall], ...(task.canRun ? [["Start as a run", run]] : [])];
  if (task.isAgent) actions.reverse();
  const buttons = actions.map(([label, action], index) =>
    index ? button(label, () => send(action)) : h("button.primary", {}, label),
  );
  const form = h(
    "form",
    {
      novalidate: true,
      submit: (event) => (event.preventDefault(), send(actions[0][1])),
      keydown(event) {
        if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        form.requestSubmit();
      },
    },
    fields.element,
    h("div.bar", {}, h("div.buttons", {}, buttons), fields.toggle),
  );
  const schema = (title, value) =>
    h("details", {}, h("summary", {}, title), block(asText(value, 2)));

  return h(
    "article",
    {},
    backLink("#tasks", "All tasks"),
    h(
      "div.title",
      {},
      h("h2", { tabindex: -1 }, task.id),
      task.isAgent && h("span.tag", {}, "agent"),
    ),
    task.description && h("p.docs", {}, longText(task.description)),
    h(
      "div.columns",
      {},
      section("Arguments", form),
      h(
        "div",
        {},
        outcome,
        code.element,
        schema("Input schema", task.input),
        schema("Output schema", task.output),
      ),
    ),
  );
}
