// A run's events, read with fetch because EventSource cannot send a token.

import { request, runPath } from "./api.js";
import { parse } from "./json.js";
import { pause } from "./timing.js";

export const ENDINGS = ["completed", "failed", "cancelled", "timed_out", "incomplete"];

const RECONNECT_MS = 1000;
const BATCH = 2000;

/** Gives each event once to `take`, in batches, and the connection's error or null to `report`. */
export async function follow(run, signal, take, report) {
  let after = 0;
  while (!signal.aborted) {
    try {
      const reply = await request(`${runPath(run)}/events?after=${after}`, { signal });
      report(null);
      if (reply.status === 204) return;
      let ended = false;
      for await (const events of batches(reply.body)) {
        if (signal.aborted) return;
        take(events);
        after = events.at(-1).sequence;
        ended = ENDINGS.includes(events.at(-1).kind);
      }
      if (ended) return;
    } catch (error) {
      if (signal.aborted) return;
      report(error);
      if (error.status === 404) return;
    }
    await pause(RECONNECT_MS);
  }
}

async function* batches(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    const data = lines.filter((line) => line.startsWith("data:"));
    for (let start = 0; start < data.length; start += BATCH) {
      yield data.slice(start, start + BATCH).map((line) => parse(line.slice("data:".length)));
      // A backlog comes faster than it is read, and keys and clicks need their turn.
      if (data.length > BATCH) await pause(0);
    }
  }
}
