// A long list of links that is one stop for Tab, and is walked with the arrow keys.

import { arrange, h } from "./dom.js";

export const hrefOf = (view, id) => `#${view}/${encodeURIComponent(id.toWellFormed())}`;

export function linkList(attributes) {
  const element = h("div.links", {
    ...attributes,
    keydown,
    focusin: (event) => makeStop(event.target),
  });
  let stop = null;
  let current = null;

  function makeStop(link) {
    if (link === element) return;
    stop?.setAttribute("tabindex", -1);
    stop = link;
    stop?.setAttribute("tabindex", 0);
  }

  function keydown(event) {
    const link = {
      ArrowDown: event.target.nextElementSibling,
      ArrowUp: event.target.previousElementSibling,
      Home: element.firstElementChild,
      End: element.lastElementChild,
    }[event.key];
    if (!link) return;
    event.preventDefault();
    link.focus();
  }

  return {
    element,
    focus: () => stop?.focus(),
    show(links) {
      arrange(element, links);
      if (stop?.parentNode !== element) makeStop(element.firstElementChild);
    },
    mark(link) {
      if (link === current) return;
      current?.removeAttribute("aria-current");
      current = link;
      if (link?.parentNode !== element) return;
      link.setAttribute("aria-current", "true");
      makeStop(link);
      link.scrollIntoView({ block: "nearest" });
    },
  };
}
