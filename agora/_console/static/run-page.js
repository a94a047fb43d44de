// One run: its state, controls, result and events.

import { fill, h, section, setText } from "./dom.js";
import { eventLog } from "./event-log.js";
import { isNumber, toDouble } from "./json.js";
import { hrefOf } from "./links.js";
import { runControls } from "./run-controls.js";
import { runName } from "./run-tree.js";
import { watchRun } from "./watching.js";
import { backLink, badge, duration, errorBox, quantity, valueBox } from "./widgets.js";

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
    return pair(name.replaceAll("_", " "), about + quantity(value));
  });
}

/** Gives the page of a run, which keeps itself up to date until `signal` aborts. */
export function runPage(id, signal, statusChanged) {
  const title = h("h2", { tabindex: -1 }, "Run");
  const status = h("span", { role: "status" });
  const about = h("dl.facts");
  const spent = h("dl.usage", { "aria-label": "Usage" });
  const trouble = h("div");
  const result = h("div");
  const log = eventLog();
  const controls = runControls(id, () => look());
  const heading = [backLink("#runs", "All runs"), h("div.title", {}, title, status)];
  // Trouble comes and goes, so it stands below the buttons, where it cannot move them.
  const body = [about, spent, controls.element, trouble, result, log.element];
  const page = h("article", {}, heading, body);
  let shownStatus = null;
  let shownUsage = null;

  function showRun(run) {
    setText(title, runName(run));
    controls.update(run);
    if (JSON.stringify(run.usage) !== shownUsage) fill(spent, usage(run));
    shownUsage = JSON.stringify(run.usage);
    if (run.status === shownStatus) return;
    fill(status, badge(run.status));
    fill(about, facts(run));
    if (run.error) fill(result, section("Error", errorBox(run.error)));
    else if ("output" in run) fill(result, section("Output", valueBox(run.output)));
    if (shownStatus) statusChanged();
    shownStatus = run.status;
  }

  function showTrouble(error) {
    const isShown = error?.message === trouble.querySelector("p")?.textContent;
    if (!isShown) fill(trouble, error && errorBox(error));
    if (error?.status === 404) clearRun();
  }

  /** Leaves only the error, since the run is gone or is another caller's. */
  function clearRun() {
    setText(title, "Run");
    fill(status);
    for (const part of body) {
      if (part !== trouble) part.remove();
    }
  }

  const look = watchRun(id, signal, { onRun: showRun, onEvents: log.add, onTrouble: showTrouble });
  return page;
}
