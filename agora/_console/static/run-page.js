// One run: its state, controls, result and events.

import { getRun } from "./api.js";
import { fill, h, section, setText } from "./dom.js";
import { eventLog } from "./event-log.js";
import { isNumber, toDouble } from "./json.js";
import { hrefOf } from "./links.js";
import { runControls } from "./run-controls.js";
import { runName } from "./run-tree.js";
import { ENDINGS, follow } from "./stream.js";
import { coalesced } from "./timing.js";
import { backLink, badge, duration, errorBox, valueBox } from "./widgets.js";

const pair = (name, value) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value));

function facts(run) {
  const created = toDouble(run.created);
  return [
    pair("id", run.id),
    pair("created", new Date(created * 1000).toLocaleString()),
    pair("took", run.ended && duration(toDouble(run.ended) - created)),
    pair("parent", run.parent && h("a", { href: hrefOf("runs", run.parent) }, run.parent)),
    pair("session", run.sessionId),
  ];
}

function usage({ usage = {} }) {
  const counts = Object.entries(usage).filter(([, value]) => isNumber(value));
  return counts.map(([name, value]) => {
    const about = usage.estimated && name.endsWith("_tokens") ? "≈ " : "";
    return pair(name.replaceAll("_", " "), about + toDouble(value).toLocaleString());
  });
}

export function runPage(id, signal, statusChanged) {
  const title = h("h2", { tabindex: -1 }, "Run");
  const status = h("span", { role: "status" });
  const [about, spent] = [h("dl.facts"), h("dl.usage", { "aria-label": "Usage" })];
  const [trouble, result] = [h("div"), h("div")];
  const log = eventLog();
  const controls = runControls(id, () => refresh());
  let last = null;
  let stale = false;

  function report(error) {
    if (error?.message !== trouble.querySelector("p")?.textContent)
      fill(trouble, error && errorBox(error));
    log.element.hidden = error?.status === 404;
  }

  function show(run) {
    setText(title, runName(run));
    controls.update(run);
    fill(spent, usage(run));
    if (run.status === last?.status) return;
    fill(status, badge(run.status));
    fill(about, facts(run));
    if (run.error) fill(result, section("Error", errorBox(run.error)));
    else if ("output" in run) fill(result, section("Output", valueBox(run.output)));
    if (last) statusChanged();
    last = run;
  }

  const refresh = coalesced(async () => {
    if (signal.aborted || ENDINGS.includes(last?.status)) return;
    try {
      show(await getRun(id, signal));
      if (stale) report(null);
      stale = false;
    } catch (error) {
      report(error);
      // No further event may come to prompt another try.
      stale = error.status !== 404;
      if (stale) setTimeout(refresh, 1000);
    }
  }, 250);

  refresh();
  follow(id, signal, (events) => (log.add(events), refresh()), report);
  return h(
    "article",
    {},
    backLink("#runs", "All runs"),
    h("div.title", {}, title, status),
    about,
    trouble,
    spent,
    controls.element,
    result,
    log.element,
  );
}
