// The questions that wait for this caller, from every run.

import { listQuestions } from "./api.js";
import { arrange, fill, h, setText } from "./dom.js";
import { Guard } from "./guard.js";
import { QuestionCards, sendControl } from "./questions.js";
import { coalesced } from "./timing.js";
import { onNewToken } from "./token.js";
import { errorBox } from "./widgets.js";

const POLL_MS = 1500;

function describe(count) {
  if (count === 0) return "No question waits for you.";
  return count === 1 ? "1 question waits for you." : `${count} questions wait for you.`;
}

export function inboxView() {
  const guard = new Guard();
  const cards = new QuestionCards(guard, answer);
  const count = h("p.note", { role: "status" }, "Loading…");
  const list = h("div");
  const outcome = h("div");
  const heading = h("h2", { tabindex: -1 }, "Inbox");
  const detail = h("div.detail", {}, h("article", {}, h("div.title", {}, heading), count, list, outcome));
  let shown = [];
  let timer = null;

  function showQuestions(questions) {
    const before = shown;
    shown = cards.update(questions);
    arrange(list, shown);
    setText(count, describe(questions.length));
    // A card that is new, or that has moved into the place of another, must be seen first.
    if (shown.some((card, index) => card !== before[index])) guard.rest();
  }

  const refresh = coalesced(async () => {
    try {
      showQuestions(await listQuestions());
    } catch (error) {
      setText(count, error.message);
    }
  }, 100);

  async function answer(question, option) {
    try {
      await sendControl(question.run, { kind: "answer", request: question.id, option });
      fill(outcome);
    } catch (error) {
      fill(outcome, errorBox(error));
    }
    refresh();
  }

  const hide = () => clearInterval(timer);

  function show() {
    hide();
    timer = setInterval(() => document.hidden || refresh(), POLL_MS);
    refresh();
  }

  onNewToken(() => showQuestions([]));
  return { element: h("div.view.single", {}, detail), detail, list: heading, show, hide };
}
