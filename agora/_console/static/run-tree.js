// Runs, each under its parent. Those that need a person come first, and then the newest.

import { fill, h } from "./dom.js";
import { toDouble } from "./json.js";
import { hrefOf, linkList } from "./links.js";
import { badge, clock } from "./widgets.js";

const MAX_INDENT = 6;

export const runName = (run) =>
  run.recipient ? `${run.recipient.type}/${run.recipient.key}` : (run.task ?? run.id);

/** Ranks a run: 2 if only an operator can let it go on, 1 if it has a question, and otherwise 0. */
export function urgency(run) {
  if (run.divergence) return 2;
  return run.requests?.length > 0 ? 1 : 0;
}

/** Returns, by the id of each root, the urgency of the most urgent run in its tree. */
function urgencyOfTrees(runs) {
  const byId = new Map(runs.map((run) => [run.id, run]));
  const found = new Map();
  for (const run of runs.filter(urgency)) {
    let root = run;
    while (byId.has(root.parent)) root = byId.get(root.parent);
    found.set(root.id, Math.max(found.get(root.id) ?? 0, urgency(run)));
  }
  return found;
}

/** `[run, depth]` in reading order. A run whose parent is elsewhere is a root. */
function flatten(runs) {
  const ids = new Set(runs.map((run) => run.id));
  const children = Map.groupBy(runs, (run) => (ids.has(run.parent) ? run.parent : null));
  const ranks = urgencyOfTrees(runs);
  const roots = children.get(null) ?? [];
  roots.sort((a, b) => (ranks.get(b.id) ?? 0) - (ranks.get(a.id) ?? 0));
  const stack = roots.map((run) => [run, 0]).reverse();
  const rows = [];
  while (stack.length) {
    const [run, depth] = stack.pop();
    rows.push([run, depth]);
    for (const child of children.get(run.id) ?? []) stack.push([child, depth + 1]);
  }
  return rows;
}

/** Says what a run needs from a person, or else gives the end of its id. */
function noteOn(run) {
  const needs = [];
  if (run.divergence) needs.push("diverged");
  if (run.requests?.length > 0) needs.push("needs an answer");
  return needs.join(", ") || run.id.slice(-8);
}

export function runTree() {
  const list = linkList({ role: "tree", "aria-label": "Runs" });
  let rows = new Map();

  function row(run, depth) {
    const kept = rows.get(run.id) ?? {
      link: h("a", { role: "treeitem", href: hrefOf("runs", run.id), tabindex: -1 }),
    };
    const note = noteOn(run);
    const state = `${run.status} ${depth} ${note}`;
    if (kept.state === state) return kept;
    kept.link.setAttribute("aria-level", depth + 1);
    kept.link.style.setProperty("--depth", Math.min(depth, MAX_INDENT));
    fill(
      kept.link,
      h("span.line", {}, h("span.name", {}, runName(run)), badge(run.status)),
      h("span.summary", {}, `${clock(toDouble(run.created))} · ${note}`),
    );
    return { link: kept.link, state };
  }

  return {
    list,
    mark: (id) => list.mark(rows.get(id)?.link),
    show(runs) {
      rows = new Map(flatten(runs).map(([run, depth]) => [run.id, row(run, depth)]));
      list.show([...rows.values()].map((each) => each.link));
    },
  };
}
