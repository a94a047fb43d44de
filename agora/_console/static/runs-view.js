// The tree of runs, kept up to date, beside the one that is chosen.

import { listRuns } from "./api.js";
import { button, fill, h, setText } from "./dom.js";
import { toDouble } from "./json.js";
import { runPage } from "./run-page.js";
import { runTree, urgency } from "./run-tree.js";
import { ENDINGS } from "./watching.js";
import { coalesced } from "./timing.js";
import { onNewToken } from "./token.js";
import { empty } from "./widgets.js";

const PAGE = 200;
const POLL_MS = 1500;
const STATUSES = ["queued", "running", "waiting", ...ENDINGS];
const NEEDY = "needy";

async function latest(status, pages) {
  if (status === NEEDY) {
    const { runs, more } = await latest("waiting", pages);
    return { runs: runs.filter(urgency), more };
  }
  let runs = [];
  let more = true;
  for (let page = 0; page < pages && more; page++) {
    const found = await listRuns({
      limit: PAGE,
      ...(status && { status }),
      ...(page && { before: runs.at(-1).id }),
    });
    runs = runs.concat(found);
    more = found.length === PAGE;
  }
  if (more && !status) {
    // Long work must not drop out of sight behind many short runs.
    for (const live of ["running", "waiting"])
      runs = runs.concat(await listRuns({ limit: PAGE, status: live }));
    runs = [...new Map(runs.map((run) => [run.id, run])).values()];
    runs.sort((a, b) => toDouble(b.created) - toDouble(a.created));
  }
  return { runs, more };
}

export function runsView() {
  const tree = runTree();
  const count = h("p.count", { role: "status" }, "Loading…");
  const options = STATUSES.map((value) => h("option", { value }, value.replace("_", " ")));
  const status = h(
    "select",
    { "aria-label": "Show runs by status", change: () => ((pages = 1), refresh()) },
    h("option", { value: "" }, "All runs"),
    h("option", { value: NEEDY }, "needs a person"),
    options,
  );
  const older = button("Show older runs", () => (pages++, refresh()), ".older");
  const detail = h("div.detail");
  let pages = 1;
  let chosen = "";
  let timer = null;
  let watching = null;
  older.hidden = true;

  const refresh = coalesced(async () => {
    try {
      const { runs, more } = await latest(status.value, pages);
      tree.show(runs);
      tree.mark(chosen);
      older.hidden = !more;
      setText(count, `${runs.length.toLocaleString()} ${runs.length === 1 ? "run" : "runs"}`);
    } catch (error) {
      setText(count, error.message);
    }
  }, 300);

  function hide() {
    clearInterval(timer);
    watching?.abort();
  }

  function show(id) {
    hide();
    chosen = id;
    watching = new AbortController();
    timer = setInterval(() => document.hidden || refresh(), POLL_MS);
    tree.mark(id);
    refresh();
    fill(
      detail,
      id
        ? runPage(id, watching.signal, refresh)
        : empty("Choose a run", "Follow its events, answer it, steer it or cancel it."),
    );
  }

  /** Drops all that the last token showed, and reads it again with the new one. */
  function startAfresh() {
    pages = 1;
    older.hidden = true;
    tree.show([]);
    setText(count, "Loading…");
    fill(detail);
    if (!element.hidden) show(chosen);
  }

  onNewToken(startAfresh);
  const element = h(
    "div.view",
    {},
    h("div.side", {}, h("div.tools", {}, status, count), tree.list.element, older),
    detail,
  );
  return { element, detail, list: tree.list, show, hide };
}
