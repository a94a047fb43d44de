// The items of a stream, shown as they arrive.

import { button, h, longText, setText } from "./dom.js";
import { asText } from "./json.js";
import { coalesced } from "./timing.js";

const SHOWN = 200;
const ITEM_CHARS = 2000;

/** Gives a list of a stream's latest items. `stop` is called if the user has seen enough. */
export function itemList(stop) {
  const list = h("ol.items", { tabindex: 0, "aria-label": "Items" });
  const note = h("span.note");
  const stopButton = button("Stop", stop);
  let unshown = [];
  let count = 0;
  let ending = " so far";

  function render() {
    const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 30;
    for (const item of unshown) list.append(h("li", {}, longText(asText(item), ITEM_CHARS)));
    unshown = [];
    while (list.children.length > SHOWN) list.firstElementChild.remove();
    list.start = count - list.children.length + 1;
    const shown = count > SHOWN ? ` The last ${SHOWN} are shown.` : "";
    setText(note, `${count.toLocaleString()} ${count === 1 ? "item" : "items"}${ending}.${shown}`);
    if (isAtEnd) list.scrollTop = list.scrollHeight;
  }

  const renderSoon = coalesced(render, 100);
  return {
    // A screen reader is not made to read out every item.
    element: h("div", { "aria-live": "off" }, list, h("div.bar", {}, note, stopButton)),
    add(items) {
      count += items.length;
      unshown = unshown.concat(items).slice(-SHOWN);
      renderSoon();
    },
    end(words) {
      ending = words;
      stopButton.remove();
      render();
    },
  };
}
