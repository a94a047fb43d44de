// One task or agent: its docs, the way to try it, and its schemas.

import { callForm } from "./call-form.js";
import { chat } from "./chat.js";
import { block, h, longText } from "./dom.js";
import { asText } from "./json.js";
import { backLink } from "./widgets.js";

const schema = (title, value) => h("details", {}, h("summary", {}, title), block(asText(value, 2)));

export function taskPage(task) {
  const isChat = task.isAgent && task.canRun;
  const { main, side } = isChat ? chat(task) : callForm(task);
  const schemas = [schema("Input schema", task.input), schema("Output schema", task.output)];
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
    h(isChat ? "div.chat" : "div.columns", {}, main, h("div", {}, side, schemas)),
  );
}
