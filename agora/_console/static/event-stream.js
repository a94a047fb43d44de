// Reading Server-Sent Events, each of which is one line of JSON.

import { parse } from "./json.js";
import { pause } from "./timing.js";

const BATCH = 2000;

/** Yields the events of a stream in batches, and closes the stream when the caller stops. */
export async function* batches(body) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unfinishedLine = "";
  try {
    for (;;) {
      const chunk = await reader.read();
      if (chunk.done) return;
      const lines = (unfinishedLine + decoder.decode(chunk.value, { stream: true })).split("\n");
      unfinishedLine = lines.pop();
      const data = lines.filter((line) => line.startsWith("data:"));
      for (let start = 0; start < data.length; start += BATCH) {
        yield data.slice(start, start + BATCH).map((line) => parse(line.slice("data:".length)));
        // A backlog comes faster than it is read, and keys and clicks need their turn.
        if (data.length > BATCH) await pause(0);
      }
    }
  } finally {
    await reader.cancel();
  }
}
