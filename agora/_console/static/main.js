// The frame of the page, and which view its address names.

import { base } from "./api.js";
import { fill, h } from "./dom.js";
import { ignoreHeldEnter } from "./guard.js";
import { inboxView } from "./inbox-view.js";
import { isSupported } from "./json.js";
import { runsView } from "./runs-view.js";
import { tasksView } from "./tasks-view.js";
import { forgetButton } from "./token.js";
import { empty } from "./widgets.js";

function address() {
  const [, name = "tasks", id = ""] = /^#(tasks|runs|inbox)(?:\/(.*))?$/.exec(location.hash) ?? [];
  try {
    return [name, decodeURIComponent(id)];
  } catch {
    return [name, id];
  }
}

export function start() {
  if (!isSupported) {
    fill(
      document.body,
      empty("This browser is too old", "It would change the digits of large numbers."),
    );
    return;
  }
  const views = { tasks: tasksView(), runs: runsView(), inbox: inboxView() };
  const tabs = {
    tasks: h("a", { href: "#tasks" }, "Tasks"),
    runs: h("a", { href: "#runs" }, "Runs"),
    inbox: h("a", { href: "#inbox" }, "Inbox"),
  };
  const where = base.replace(/^https?:\/\//, "");
  document.title = `${where} · Agora`;
  fill(
    document.body,
    h(
      "header",
      {},
      h("h1", {}, h("img", { src: `${base}/_console/icon.svg`, alt: "" }), "Agora"),
      h("nav", { "aria-label": "Views" }, Object.values(tabs)),
      h("span.where", {}, where),
      forgetButton,
    ),
    h(
      "main",
      {},
      Object.values(views).map((view) => view.element),
    ),
  );

  async function route(event) {
    const [name, id] = address();
    for (const [each, view] of Object.entries(views)) {
      view.element.hidden = each !== name;
      tabs[each].setAttribute("aria-current", each === name && "page");
      if (each !== name) view.hide();
    }
    const view = views[name];
    view.element.classList.toggle("chosen", id !== "");
    await view.show(id);
    view.detail.scrollTop = 0;
    if (!event) return;
    if (id) view.detail.querySelector("h2")?.focus();
    else if (!document.activeElement.closest("header")) view.list.focus();
  }

  addEventListener("keydown", ignoreHeldEnter, { capture: true });
  addEventListener("hashchange", route);
  route();
}
