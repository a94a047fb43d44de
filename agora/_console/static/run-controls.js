// Answering, steering and cancelling one run, and accepting a change to its code.

import { arrange, fill, h, longText } from "./dom.js";
import { Guard } from "./guard.js";
import { QuestionCards, sendControl } from "./questions.js";
import { ENDINGS } from "./watching.js";
import { errorBox } from "./widgets.js";

/** Gives the controls of a run. `changed` is called after each one has been sent. */
export function runControls(runId, changed) {
  // Cancel has a guard of its own, so that a run whose questions keep changing can be stopped.
  const deciding = new Guard();
  const cancelling = new Guard();
  const steering = new Guard();

  const cardList = h("div", { "aria-live": "polite" });
  const outcome = h("div", { role: "status" });
  const text = h("input", {
    type: "text",
    required: true,
    autocomplete: "off",
    "aria-label": "Steering text",
    placeholder: "Tell it something",
    input: () => steering.wake(),
  });
  const acceptPlace = h("span.accept");
  const form = h(
    "form.steer",
    { hidden: true },
    text,
    steering.button("Steer", steer),
    acceptPlace,
    cancelling.button("Cancel run", cancel, ".danger"),
  );
  const questionCards = new QuestionCards(deciding, ({ id }, option) =>
    decide({ kind: "answer", request: id, option }),
  );
  let divergenceCard = null;
  let shownDecisions = null;
  /** The kind of the control whose outcome is shown. */
  let outcomeKind = null;

  /** Sends a control, shows what came of it, and returns whether it was accepted. */
  async function send(fields, successNote = "") {
    try {
      await sendControl(runId, fields);
      fill(outcome, successNote && h("p.note", {}, successNote));
      return true;
    } catch (error) {
      fill(outcome, errorBox(error));
      return false;
    } finally {
      outcomeKind = fields.kind;
      changed();
    }
  }

  async function steer() {
    if (!text.reportValidity()) return;
    const sent = text.value;
    const wasAccepted = await send({ kind: "steer", text: sent });
    if (wasAccepted && text.value === sent) text.value = "";
  }

  async function cancel() {
    await send({ kind: "cancel" }, "Asked it to stop.");
  }

  async function decide(fields) {
    await send(fields);
    // The card is about to go, and Cancel may move up into its place.
    cancelling.rest();
  }

  /** Shows why a resumed run is held, if it is, with a button that lets it go on. */
  function showDivergence(divergence) {
    deciding.release(acceptPlace);
    fill(acceptPlace);
    divergenceCard = null;
    if (!divergence) {
      // A refusal tells the user how else to accept the change, which is no longer needed.
      if (outcomeKind === "accept") fill(outcome);
      return;
    }
    const accept = () => decide({ kind: "accept", request: divergence.id });
    fill(acceptPlace, deciding.button("Accept the change", accept));
    const step = h("code", {}, longText(divergence.step));
    divergenceCard = h(
      "div.divergence",
      { role: "group", "aria-label": "Divergence" },
      h("p", {}, h("strong", {}, "This run has departed from its record at "), step),
      h("p", {}, longText(divergence.message)),
    );
  }

  function update(run) {
    form.hidden = ENDINGS.includes(run.status);
    if (form.hidden) outcome.querySelector(".note")?.remove();

    const questions = run.requests ?? [];
    const decisions = JSON.stringify([questions, run.divergence]);
    if (decisions === shownDecisions) return;
    // The page has only just opened, perhaps under a pointer that is still clicking.
    if (shownDecisions === null) cancelling.rest();
    shownDecisions = decisions;
    showDivergence(run.divergence);
    arrange(cardList, [...questionCards.update(questions), divergenceCard].filter(Boolean));
    // A card that is new, or that has moved into the place of another, must be seen first.
    deciding.rest();
  }

  return { element: h("div.controls", {}, cardList, form, outcome), update };
}
