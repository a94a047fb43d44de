// Cards for open questions, and sending a control so that it applies once.

import { control, newControlId } from "./api.js";
import { h, longText } from "./dom.js";
import { toDouble } from "./json.js";

/** The id of each control that has not succeeded, by its run and its fields. */
const unconfirmed = new Map();

/** Sends a control. One whose reply was lost may have been applied, so a repeat keeps its id. */
export async function sendControl(runId, fields) {
  const key = JSON.stringify([runId, fields]);
  if (!unconfirmed.has(key)) unconfirmed.set(key, newControlId());
  await control(runId, { id: unconfirmed.get(key), ...fields });
  unconfirmed.delete(key);
}

function answerForm(guard, answer) {
  const text = h("textarea", { required: true, rows: 1, "aria-label": "Your answer" });
  text.addEventListener("input", () => guard.wake());
  const send = () => text.reportValidity() && answer(text.value);
  return h("form.buttons.free", {}, text, guard.button("Answer", send));
}

function answerButtons(options, guard, answer) {
  const buttons = options.map((option) => guard.button(option || '""', () => answer(option)));
  return h("div.buttons", {}, buttons);
}

function terms({ approvers, expires }) {
  const parts = [];
  if (approvers) parts.push(`For ${approvers.join(", ")}.`);
  if (expires) parts.push(`Open until ${new Date(toDouble(expires) * 1000).toLocaleString()}.`);
  return parts.length > 0 && h("span.note", {}, parts.join(" "));
}

/** The cards of a changing set of questions. `answer` gets a question and the chosen text. */
export class QuestionCards {
  #cards = new Map();
  #guard;
  #answer;

  constructor(guard, answer) {
    this.#guard = guard;
    this.#answer = answer;
  }

  /** Returns a card for each question. One that was there before keeps its card and its text. */
  update(questions) {
    const cards = new Map();
    for (const question of questions) {
      const key = JSON.stringify(question);
      cards.set(key, this.#cards.get(key) ?? this.#draw(question));
    }
    for (const [key, card] of this.#cards) {
      if (!cards.has(key)) this.#guard.release(card);
    }
    this.#cards = cards;
    return [...cards.values()];
  }

  #draw(question) {
    const answer = (option) => this.#answer(question, option);
    return h(
      "div.question",
      { role: "group", "aria-label": "Question" },
      h("div", {}, h("p", {}, longText(question.prompt)), terms(question)),
      question.options.length > 0
        ? answerButtons(question.options, this.#guard, answer)
        : answerForm(this.#guard, answer),
    );
  }
}
