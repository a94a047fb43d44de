// Answering, steering and cancelling one run.

import { control } from "./api.js";
import { arrange, button, fill, h, longText } from "./dom.js";
import { ENDINGS } from "./stream.js";
import { errorBox } from "./widgets.js";

export function runControls(id, changed) {
  const questions = h("div", { "aria-live": "polite" });
  const outcome = h("div", { role: "status" });
  const text = h("input", {
    type: "text",
    required: true,
    autocomplete: "off",
    "aria-label": "Steering text",
    placeholder: "Tell it something",
  });
  const cancel = button(
    "Cancel run",
    () => send({ kind: "cancel" }, "Asked it to stop."),
    ".danger",
  );
  const form = h(
    "form.steer",
    { hidden: true, submit: steer },
    text,
    h("button", {}, "Steer"),
    cancel,
  );
  let cards = new Map();
  const sending = new Set();

  async function send(fields, done = "") {
    // A double click must not send two.
    const key = JSON.stringify(fields);
    if (sending.has(key)) return false;
    sending.add(key);
    try {
      await control(id, fields);
      fill(outcome, done && h("p.note", {}, done));
      return true;
    } catch (error) {
      fill(outcome, errorBox(error));
      return false;
    } finally {
      sending.delete(key);
      changed();
    }
  }

  async function steer(event) {
    event.preventDefault();
    const sent = text.value;
    if ((await send({ kind: "steer", text: sent })) && text.value === sent) text.value = "";
  }

  function card({ id: request, prompt, options }) {
    const buttons = options.map((option) =>
      button(option || '""', () => send({ kind: "answer", request, option })),
    );
    return h(
      "div.question",
      { role: "group", "aria-label": "Question" },
      h("p", {}, longText(prompt)),
      h("div.buttons", {}, buttons),
    );
  }

  return {
    element: h("div.controls", {}, questions, form, outcome),
    update(run) {
      form.hidden = ENDINGS.includes(run.status);
      if (form.hidden) outcome.querySelector(".note")?.remove();
      cards = new Map(
        (run.requests ?? []).map((each) => [each.id, cards.get(each.id) ?? card(each)]),
      );
      arrange(questions, [...cards.values()]);
    },
  };
}
