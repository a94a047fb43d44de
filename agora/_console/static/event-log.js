// A window on a run's transcript, so that the page stays small however long the run is.

import { arrange, button, fill, h, longText, section, setText } from "./dom.js";
import { asText, isObject, toDouble } from "./json.js";
import { coalesced } from "./timing.js";
import { Transcript } from "./transcript.js";
import { clock, quantity } from "./widgets.js";

const WINDOW = 100;
const VALUE_CHARS = 600;
const LABELS = new Map(Object.entries({ text_delta: "text", process_output: "output" }));

function summary({ kind, data, agent }) {
  if (kind === "approval_requested") return asText(data.prompt);
  if (kind === "approval_resolved") {
    if (data.timedOut) return `${asText(data.option ?? "No answer")} (timed out)`;
    return data.by ? `${asText(data.option)} (by ${asText(data.by)})` : asText(data.option);
  }
  if (kind === "diverged") return asText(data.message);
  if (kind === "divergence_resolved")
    return data.accepted ? "The change was accepted." : "It ended without being accepted.";
  if (kind === "steering") return asText(data.text);
  if (kind === "tool_started" && isObject(data.arguments))
    return `${asText(data.tool)} ${asText(data.arguments)}`;
  const pairs = Object.entries(data).filter(
    ([name]) => !(agent && ["run", "agent"].includes(name)),
  );
  return pairs.map(([name, value]) => `${name}: ${asText(value)}`).join("\n");
}

function draw(row) {
  const streamed = "text" in row;
  const body = h("div.body", {}, streamed ? row.text : longText(summary(row), VALUE_CHARS));
  const label = h(
    "span.kind",
    {},
    (streamed && LABELS.get(row.kind)) || row.kind,
    row.agent && h("span.tag", {}, row.agent),
  );
  return {
    element: h("li", { "data-kind": row.kind }, h("time", {}, clock(row.time)), label, body),
    body,
    shown: row.text?.length,
  };
}

function bar({ agent, done, total }) {
  const meter = h("progress", { "aria-label": `Progress ${agent}`.trim() });
  let text = quantity(done);
  const hasTotal = toDouble(total) > 0 && Number.isFinite(toDouble(total) + toDouble(done));
  if (hasTotal) {
    meter.max = toDouble(total);
    meter.value = toDouble(done);
    text += ` of ${quantity(total)}`;
  }
  return h("div.progress", {}, agent && h("span.tag", {}, agent), meter, h("span", {}, text));
}

export function eventLog() {
  const transcript = new Transcript();
  const bars = h("div");
  const list = h("ol.events", { tabindex: 0, "aria-label": "Event log", scroll: scrolled });
  const count = h("span.note");
  const lastStart = () => Math.max(0, transcript.rows.length - WINDOW);
  const pager = h(
    "div.switch",
    { hidden: true },
    button("First", () => move(0)),
    button("Earlier", () => move(start - WINDOW)),
    button("Later", () => move(start + WINDOW)),
    button("Latest", () => move(Infinity)),
  );
  let drawn = new Map();
  let start = 0;
  let following = true;

  function scrolled() {
    const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 30;
    following = atEnd && (following || start === lastStart());
  }

  function move(to) {
    following = to >= lastStart() && to > 0;
    start = Math.max(0, Math.min(to, lastStart()));
    render();
    if (!following) list.scrollTop = 0;
  }

  function render() {
    const { rows, progress } = transcript;
    if (following) start = lastStart();
    const visible = rows.slice(start, start + WINDOW);
    drawn = new Map(visible.map((row) => [row, drawn.get(row) ?? draw(row)]));
    for (const [row, each] of drawn) {
      if (row.text?.length > each.shown) each.body.append(row.text.slice(each.shown));
      each.shown = row.text?.length;
    }
    arrange(
      list,
      [...drawn.values()].map((each) => each.element),
    );
    fill(bars, [...progress.values()].map(bar));
    pager.hidden = rows.length <= WINDOW;
    const range = `, rows ${(start + 1).toLocaleString()}–${(start + visible.length).toLocaleString()} of ${rows.length.toLocaleString()}`;
    setText(
      count,
      `${transcript.count.toLocaleString()} ${transcript.count === 1 ? "event" : "events"}${pager.hidden ? "" : range}`,
    );
    if (following) list.scrollTop = list.scrollHeight;
  }

  const renderSoon = coalesced(render, 100);
  return {
    element: section("Events", bars, list, h("div.bar", {}, count, pager)),
    add(events) {
      for (const event of events) transcript.add(event);
      renderSoon();
    },
  };
}
