// Every element is made here, and a string only ever becomes a text node.

const SHOWN_CHARS = 20_000;

/** `h("p.note", {title}, ...children)`. A function in `attributes` listens for that event. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** Leaves equal text alone, so that a selection lasts and a screen reader does not repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Moves only what is out of place, since a moved element loses the focus. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

let ids = 0;
export const newId = () => `id${++ids}`;

export const button = (label, click, style = "") =>
  h(`button${style}`, { type: "button", click }, label);

export const section = (title, ...children) =>
  h("section", { "aria-label": title }, h("h3", {}, title), ...children);

/** Megabytes of text would stall the layout, so the rest waits to be asked for. */
export function longText(text, limit = SHOWN_CHARS) {
  if (text.length <= limit) return [text];
  const label = `Show all ${text.length.toLocaleString()} characters`;
  const more = button(label, () => more.replaceWith(text.slice(limit)), ".link");
  return [text.slice(0, limit), more];
}

export const block = (text) => h("pre.block", { tabindex: 0 }, longText(text));
