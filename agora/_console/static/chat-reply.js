// An agent's reply to one message: its text, its tool calls, its teammates and its questions.

import { arrange, block, fill, h, longText } from "./dom.js";
import { Guard } from "./guard.js";
import { asText } from "./json.js";
import { hrefOf } from "./links.js";
import { QuestionCards, sendControl } from "./questions.js";
import { Transcript } from "./transcript.js";
import { ENDINGS, watchRun } from "./watching.js";
import { badge, errorBox, valueBox } from "./widgets.js";

const SHOWN_ROWS = 200;

const step = (agent, ...parts) => h("p.step", {}, agent && h("span.tag", {}, agent), ...parts);

const folded = (agent, title, value) =>
  h(
    "details.step",
    {},
    h("summary", {}, agent && h("span.tag", {}, agent), title),
    block(asText(value, 2)),
  );

/** Draws a row of the transcript. Returns nothing for one that only the run's own page shows. */
function draw({ kind, agent, data, text }, prompts) {
  if (text !== undefined) return agent ? step(agent, h("span.text")) : h("p.said.text");
  const tool = asText(data.tool);
  switch (kind) {
    case "tool_started":
      return folded(agent, `Calls ${tool}`, data.arguments);
    case "tool_result":
      if ("error" in data) return folded(agent, `${tool} failed`, data.error);
      return folded(agent, `${tool} answered`, data.result);
    case "child_started":
      return step(agent, h("a", { href: hrefOf("runs", asText(data.run)) }, "started"));
    case "child_ended":
      return step(agent, badge(asText(data.status)));
    case "plan":
      return folded(agent, "Plans", data.steps);
    case "approval_requested":
      prompts.set(data.id, asText(data.prompt)); // It has a card for as long as it is open.
      return null;
    case "approval_resolved": {
      const answer = h("strong", {}, asText(data.option ?? "No answer"));
      return step("", longText(`${prompts.get(data.id) ?? ""} `, 600), answer);
    }
    case "steering":
      return h("div.mine", {}, longText(asText(data.text)));
    case "shortened":
      return step(agent, "Earlier parts no longer fit in the model's context.");
    default:
      return null;
  }
}

/** Gives the reply, which follows its run until that ends. `scroller` is kept at its end. */
export function chatReply(id, signal, scroller) {
  const transcript = new Transcript();
  const done = new AbortController();
  const deciding = new Guard();
  const cards = new QuestionCards(deciding, (question, option) =>
    send({ kind: "answer", request: question.id, option }),
  );
  const rows = h("div.rows");
  const questions = h("div");
  const result = h("div");
  const trouble = h("div");
  const refusal = h("div");
  const status = h("span");
  const stop = new Guard().button("Stop", () => send({ kind: "cancel" }), ".link.danger");
  const details = h("a", { href: hrefOf("runs", id) }, "See the run");
  const prompts = new Map();
  /** For each row that is shown: its element, if it has one, and how much of its text is there. */
  let drawn = new Map();
  let run = null;
  let shownQuestions = "[]";

  async function send(fields) {
    fill(refusal);
    await sendControl(id, fields).catch((error) => fill(refusal, errorBox(error)));
    look();
  }

  function keepingEnd(change) {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    change();
    if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  function showRows() {
    const latest = transcript.rows.slice(-SHOWN_ROWS);
    drawn = new Map(
      latest.map((row) => [row, drawn.get(row) ?? { element: draw(row, prompts), length: 0 }]),
    );
    for (const [row, each] of drawn) {
      if (!(row.text?.length > each.length)) continue;
      (each.element.querySelector(".text") ?? each.element).append(row.text.slice(each.length));
      each.length = row.text.length;
    }
    arrange(rows, [...drawn.values()].map((each) => each.element).filter(Boolean));
  }

  /** Shows the output in place of the text that was streamed last, since only it is checked. */
  function showEnd() {
    done.abort();
    stop.remove();
    if (run.error) return fill(result, errorBox(run.error));
    const shown = [...drawn].filter(([, each]) => each.element);
    const lastTurn = shown.at(-1)?.[0].turn;
    for (const [row, { element }] of shown.reverse()) {
      if (row.turn !== lastTurn || !element.matches(".said")) break;
      element.remove();
    }
    const isText = typeof run.output === "string";
    fill(result, isText ? h("p.said", {}, longText(run.output)) : valueBox(run.output));
  }

  function onRun(latest) {
    if (latest.status !== run?.status) fill(status, badge(latest.status));
    run = latest;
    const open = JSON.stringify(run.requests ?? []);
    if (open === shownQuestions) return;
    shownQuestions = open;
    keepingEnd(() => arrange(questions, cards.update(run.requests ?? [])));
    deciding.rest();
  }

  function onEvents(events) {
    for (const event of events) transcript.add(event);
    keepingEnd(showRows);
  }

  function onTrouble(error) {
    const isShown = error?.message === trouble.querySelector("p")?.textContent;
    if (!isShown) fill(trouble, error && errorBox(error));
    if (error?.status === 404) done.abort();
    if (ENDINGS.includes(run?.status) && transcript.count >= run.sequence) keepingEnd(showEnd);
  }

  const look = watchRun(id, AbortSignal.any([signal, done.signal]), { onRun, onEvents, onTrouble });
  const footer = h("div.buttons.note", {}, status, details, stop);
  return {
    id,
    element: h("div.reply", {}, rows, questions, result, refusal, trouble, footer),
    isGoing: () => !done.signal.aborted && !ENDINGS.includes(run?.status),
  };
}
