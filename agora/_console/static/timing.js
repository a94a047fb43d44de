export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

/** Calls `work` soon after each request, never twice at once, and with a rest between calls. */
export function coalesced(work, milliseconds) {
  let wanted = false;
  let busy = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        await pause(milliseconds);
      }
    } finally {
      busy = false;
    }
  };
}
