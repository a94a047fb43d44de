// Events as rows to read: streamed text is joined up, and progress is a state, not a history.

import { asText, isNumber, toDouble } from "./json.js";

const STREAMED = ["text_delta", "process_output"];
// Only the row that grows is laid out again, so rows are kept short enough for that to be quick.
const ROW_CHARS = 8000;
const MAX_BARS = 20;

export class Transcript {
  rows = [];
  count = 0;
  progress = new Map();
  /** For each run that writes here, the row that its text goes on. Children write at once. */
  #open = new Map();
  /** How many turns of this run's own model have ended. Each ends with a `usage` event. */
  #turn = 0;

  add({ kind, time, data }) {
    this.count++;
    const source = asText(data.run);
    const agent = source && asText(data.agent);
    if (kind === "usage") {
      this.#open.delete(source);
      if (!source) this.#turn++;
      return;
    }
    if (
      kind === "progress" &&
      isNumber(data.done) &&
      (this.progress.has(source) || this.progress.size < MAX_BARS)
    ) {
      this.progress.set(source, { agent, done: data.done, total: data.total });
      return;
    }
    const row = { kind, time: toDouble(time), agent, turn: this.#turn };
    const open = this.#open.get(source);
    if (!STREAMED.includes(kind) || typeof data.text !== "string") {
      this.#open.delete(source);
      this.rows.push({ ...row, data });
    } else if (open?.kind === kind && open.text.length < ROW_CHARS) {
      open.text += data.text;
    } else {
      this.rows.push({ ...row, text: data.text });
      this.#open.set(source, this.rows.at(-1));
    }
  }
}
