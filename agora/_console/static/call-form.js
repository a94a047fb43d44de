// A task's form, and what a call gave.

import { call, startRun } from "./api.js";
import { codePanel } from "./code-panel.js";
import { fill, h, section } from "./dom.js";
import { argumentsForm } from "./form.js";
import { Guard } from "./guard.js";
import { itemList } from "./item-list.js";
import { asText } from "./json.js";
import { hrefOf } from "./links.js";
import { onNewToken } from "./token.js";
import { duration, errorBox, valueBox } from "./widgets.js";

function mark(problems) {
  for (const { place, message } of problems) place.show(message);
  problems[0]?.place.input.focus();
}

/** Gives a task's form, the place for what it gave, and the code for the call that it holds. */
export function callForm(task) {
  const guard = new Guard();
  const fields = argumentsForm(task.input, edited);
  const code = codePanel(task, fields.read);
  const outcome = h("div.outcome", { "aria-live": "polite" });
  const waiting = h("p.note", {}, "Waiting for the receiver…");
  /** The problems that the receiver found in the last call. */
  let refused = [];
  let stopping = null;

  function edited() {
    code.update();
    guard.wake();
  }

  /** Gives the arguments to `action`, or else marks the fields that are wrong. */
  async function send(action) {
    const problems = [];
    const input = fields.read(problems);
    if (problems.length) {
      fill(outcome);
      mark(problems);
      return;
    }
    for (const { place } of refused) place.show("");
    refused = [];
    fill(outcome, waiting);
    try {
      await action(input);
    } catch (error) {
      waiting.remove();
      outcome.append(section("Error", errorBox(error)));
      refused = problemsIn(error);
      mark(refused);
    }
    if (!refused.length) outcome.scrollIntoView({ block: "nearest" });
  }

  /** Finds the field of each thing that the receiver found wrong with the arguments. */
  function problemsIn({ code, details }) {
    if (code !== "invalid_input" || !Array.isArray(details)) return [];
    return details
      .filter((each) => Array.isArray(each?.path))
      .map((each) => ({ place: fields.locate(each.path), message: asText(each.message) }))
      .filter((problem) => problem.place);
  }

  async function plainCall(input) {
    const began = performance.now();
    stopping = new AbortController();
    const { result, items } = await call(task, input, stopping.signal);
    if (items) return showStream(items);
    const took = duration((performance.now() - began) / 1000);
    fill(outcome, section("Result", valueBox(result), h("p.note", {}, `Answered in ${took}.`)));
  }

  async function showStream(items) {
    const list = itemList(() => stopping.abort());
    fill(outcome, section("Result", list.element));
    try {
      for await (const some of items) list.add(some);
      list.end("");
    } catch (error) {
      list.end(stopping.signal.aborted ? ", and then you stopped it" : " before the error");
      if (!stopping.signal.aborted) throw error;
    }
  }

  async function run(input) {
    const href = hrefOf("runs", (await startRun(task, input)).id);
    fill(outcome, h("p", {}, h("a", { href }, "See the run that was started")));
    if (outcome.checkVisibility()) location.hash = href;
  }

  const actions = [["Call", plainCall], ...(task.canRun ? [["Start as a run", run]] : [])];
  const buttons = actions.map(([label, action]) => guard.button(label, () => send(action)));
  const [primary] = buttons;
  primary.classList.add("primary");

  function submit(event) {
    event.preventDefault();
    primary.click();
  }

  function keydown(event) {
    const isShortcut = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (isShortcut && !event.defaultPrevented) submit(event);
  }

  const form = h(
    "form",
    { novalidate: true, submit, keydown },
    fields.element,
    h("div.bar", {}, h("div.buttons", {}, buttons), fields.toggle),
  );
  onNewToken(() => {
    // The last result may be another caller's.
    if (!outcome.contains(waiting)) {
      stopping?.abort();
      fill(outcome);
    }
    code.update();
  });
  return { main: section("Arguments", form), side: [outcome, code.element] };
}
