// Watching one run: its state, and its events.
//
// A browser opens only six connections to a host, for all of its tabs together. If each tab held
// a stream open, six tabs would leave none for an approval. So the run is polled, and its stream
// is opened only to fetch the events that the run is known to have. The stream is read with
// fetch, because EventSource cannot send a token.

import { getRun, request, runPath } from "./api.js";
import { batches } from "./event-stream.js";
import { coalesced } from "./timing.js";

export const ENDINGS = ["completed", "failed", "cancelled", "timed_out", "incomplete"];

const LIVE_POLL_MS = 400;
const ENDED_POLL_MS = 3000;
// A long backlog is read in turns, so that the run's state and its questions stay fresh.
const TURN_MS = 2000;

/**
 * Watches a run until `signal` aborts or the run is gone. Returns a function that looks at once.
 *
 * `onRun` gets each state that is read. `onEvents` gets each event once, in batches. `onTrouble`
 * gets the error of each look, or null if there was none.
 */
export function watchRun(id, signal, { onRun, onEvents, onTrouble }) {
  let run = null;
  let lastEvent = 0;
  let isGone = false;
  let timer = null;

  const hasEnded = () => ENDINGS.includes(run?.status);
  const eventsAfter = (sequence) => `${runPath(id)}/events?after=${sequence}`;

  async function readState() {
    if (hasEnded()) {
      // It cannot change, but it may be pruned. This asks without fetching its output again.
      await request(eventsAfter(run.sequence), { signal });
      return;
    }
    run = await getRun(id, signal);
    onRun(run);
  }

  async function readEvents() {
    const reply = await request(eventsAfter(lastEvent), { signal });
    const endOfTurn = performance.now() + TURN_MS;
    for await (const events of batches(reply.body)) {
      onEvents(events);
      lastEvent = events.at(-1).sequence;
      if (lastEvent >= run.sequence) return;
      if (performance.now() > endOfTurn) {
        look();
        return;
      }
    }
  }

  const look = coalesced(async () => {
    clearTimeout(timer);
    if (signal.aborted || isGone || document.hidden) return;
    try {
      await readState();
      if (lastEvent < run.sequence) await readEvents();
      onTrouble(null);
    } catch (error) {
      isGone = error.status === 404;
      if (!signal.aborted) onTrouble(error);
    }
    timer = setTimeout(look, hasEnded() ? ENDED_POLL_MS : LIVE_POLL_MS);
  }, 0);

  document.addEventListener("visibilitychange", look, { signal });
  look();
  return look;
}
