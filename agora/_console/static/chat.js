// A conversation with an agent. Each message is a run, and together they are one session.

import { newControlId, startRun } from "./api.js";
import { chatReply } from "./chat-reply.js";
import { codePanel } from "./code-panel.js";
import { fill, h, longText, section } from "./dom.js";
import { fileValue } from "./files.js";
import { Guard } from "./guard.js";
import { sendControl } from "./questions.js";
import { onNewToken } from "./token.js";
import { errorBox } from "./widgets.js";

const IMAGE_TYPES = "image/png,image/jpeg,image/gif,image/webp";

export function chat(task) {
  const guard = new Guard();
  const log = h("div.conversation", { role: "log", "aria-label": "Messages" });
  const trouble = h("div");
  const text = h("textarea", { rows: 1, required: true, "aria-label": "Message", input, keydown });
  const picker = h("input", { type: "file", multiple: true, accept: IMAGE_TYPES });
  picker.setAttribute("aria-label", "Images");
  const sendButton = guard.button("Send", send, ".primary");
  // It shares the guard, so that it cannot be pressed while a message is on its way.
  const newChatButton = guard.button("New chat", startAfresh, ".link");
  const code = codePanel(task, () => ({ prompt: text.value }));
  let session = newControlId();
  let watching = new AbortController();
  let latest = null;

  function input() {
    guard.wake();
    code.update();
  }

  function keydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    sendButton.click();
  }

  async function send() {
    if (!text.reportValidity()) return;
    const prompt = text.value;
    fill(trouble);
    try {
      await (latest?.isGoing() ? steer(prompt) : start(prompt));
      if (text.value === prompt) text.value = "";
      code.update();
    } catch (error) {
      fill(trouble, errorBox(error));
    }
  }

  async function start(prompt) {
    const images = await Promise.all([...picker.files].map(fileValue));
    const used = session;
    const run = await startRun(task, images.length ? { prompt, images } : { prompt }, used);
    session = used; // A new token may have begun a new chat, and then this message was sent again.
    picker.value = "";
    const names = images.map((image) => h("span.tag", {}, image.name));
    latest = chatReply(run.id, watching.signal, log);
    log.append(h("div.mine", {}, longText(prompt), names), latest.element);
    log.scrollTop = log.scrollHeight;
  }

  async function steer(prompt) {
    if (picker.files.length) throw new Error("Wait for the answer before you send an image.");
    await sendControl(latest.id, { kind: "steer", text: prompt });
  }

  /** Leaves the conversation. A run that is going can still be found among the runs. */
  function startAfresh() {
    watching.abort();
    watching = new AbortController();
    session = newControlId();
    latest = null;
    fill(log);
    fill(trouble);
    code.update();
  }

  onNewToken(startAfresh);
  const takesImages = "images" in task.input.properties;
  const form = h(
    "form",
    { novalidate: true },
    h("div.buttons.free", {}, text, sendButton),
    h("div.bar", {}, takesImages && picker, newChatButton),
  );
  const side = h("details", {}, h("summary", {}, "Code for this message"), code.element);
  return { main: section("Chat", log, trouble, form), side };
}
