// One field of a form: its name, its type, what it sends, and the body that suits its schema.
//
// Each field and each body has:
//
// - `element`, to show.
// - `read(problems)`, which returns the value. It adds what is wrong to that list, and goes on.
// - `locate(path)`, which returns the place that is nearest to a path within the value.
//
// A *place* is where a problem is shown. It has `show(message)`, and an `input` to take the focus.
//
// A field that is optional or nullable has a mode, which says what it sends. The mode and the
// body follow each other: typing sets the mode to "value", and another mode blanks the body.

import { CONTAINERS } from "./containers.js";
import { fill, h, newId } from "./dom.js";
import { INPUTS } from "./inputs.js";
import { asText } from "./json.js";
import { shapeOf, typeName } from "./shapes.js";

// References can make a small schema endless, or enormous.
const MAX_DEPTH = 8;
const MAX_FIELDS = 400;

/** Gives the place for the problems of `input`, which shows them in `element`. */
function placeFor(input, id) {
  const element = h("p.problem", { id: `${id}-problem` });
  input.setAttribute("aria-describedby", `${id}-about ${element.id}`);

  function show(message) {
    element.textContent = message;
    input.setAttribute("aria-invalid", Boolean(message));
  }

  return { element, input, show };
}

/** Wraps a control with the place where its problem is shown. */
export function leaf(control, id) {
  const { input } = control;
  const place = placeFor(input, id);

  function read(problems) {
    try {
      return control.read();
    } catch (error) {
      problems.push({ place, message: error.message });
      return control.sample;
    }
  }

  input.id = id;
  const clearProblem = () => place.show("");
  const element = h("div", { input: clearProblem }, control.element ?? input, place.element);
  return { element, read, clearProblem, locate: () => place };
}

/** Gives the menu of what a field can send. Its first entry is the mode of a blank field. */
function modeMenu(name, shape, isRequired) {
  const modes = [];
  if (!isRequired) modes.push("default" in shape.schema ? "default" : "omit");
  modes.push("value");
  if (shape.nullable) modes.push("null");
  const options = modes.map((mode) => h("option", {}, mode));
  return h("select.mode", { "aria-label": `What to send for ${name}` }, options);
}

/** Gives the control of a single value, kept in step with the field's mode. */
function valueBody(control, id, menu) {
  const { input } = control;
  const { element, read, clearProblem, locate } = leaf(control, id);
  let wasUnfinished = false;

  function showMode() {
    control.showMode(menu.value);
    wasUnfinished = input.validity.badInput;
    element.classList.toggle("unsent", menu.value !== "value");
    if (menu.value !== "value") clearProblem();
  }

  function followControl() {
    menu.value = control.isBlank() ? menu.options[0].value : "value";
    showMode();
  }

  // A date picker sends no event for an unfinished date, so it is looked at around each key.
  function announceSilentEdit() {
    if (input.validity.badInput === wasUnfinished) return;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  for (const name of ["keydown", "keyup", "blur"]) input.addEventListener(name, announceSilentEdit);
  input.addEventListener("input", followControl);
  menu.addEventListener("input", showMode);
  showMode();
  return { element, read, locate };
}

/** Gives a body that holds other fields. It is built on demand, as it may hold one of its kind. */
function containerBody(build, { name, schema, group, id, menu }) {
  const place = placeFor(group, id);
  const holder = h("div");
  const edit = h("button.link", { type: "button", click: beginEditing }, "Fill in");
  edit.setAttribute("aria-label", `Fill in ${name}`);
  const defaultText = h("code.note");
  const unsent = h("div", {}, defaultText, edit);
  let inner = null;

  function beginEditing() {
    menu.value = "value";
    menu.dispatchEvent(new Event("input", { bubbles: true }));
    holder.querySelector("input, select, textarea, button")?.focus();
  }

  function showMode() {
    holder.hidden = menu.value !== "value";
    unsent.hidden = !holder.hidden;
    defaultText.textContent = menu.value === "default" ? asText(schema.default) : "";
    if (holder.hidden || inner) return;
    inner = build();
    fill(holder, inner.element);
  }

  group.addEventListener("input", () => place.show(""));
  menu.addEventListener("input", showMode);
  showMode();
  return {
    element: h("div", {}, holder, unsent, place.element),
    read: (problems) => inner.read(problems),
    locate: (path) => (!holder.hidden && inner.locate(path)) || place,
  };
}

/**
 * Gives the field for a schema as it is written.
 *
 * `context` has the `root` schema, the `depth` of this field, and a `tally` of the fields so far.
 */
export function field(name, written, isRequired, context) {
  const { root, depth, tally } = context;
  const shape = shapeOf(written, root);
  tally.count += 1;
  const isTooMuch = tally.count > MAX_FIELDS || depth >= MAX_DEPTH;
  if (isTooMuch && shape.kind in CONTAINERS) shape.kind = "json";

  const { schema } = shape;
  const id = newId();
  const menu = modeMenu(name, shape, isRequired);
  const mayBeUnsent = menu.options.length > 1;
  let element;
  let label;
  let body;
  if (shape.kind in CONTAINERS) {
    // A union's member has the field's own name.
    const groupName = shape.kind === "union" ? `${name}, of several types` : name;
    element = h("div.field.nested", { role: "group", "aria-label": groupName, tabindex: -1 });
    label = h("span.name", {}, name);
    const build = () => CONTAINERS[shape.kind](name, shape, { ...context, depth: depth + 1 });
    body = containerBody(build, { name, schema, group: element, id, menu });
  } else {
    element = h("div.field");
    label = h("label.name", { for: id }, name);
    body = valueBody(INPUTS[shape.kind]({ name, schema, root, mayBeUnsent }), id, menu);
  }
  fill(
    element,
    h("div.caption", {}, label, h("span.type", {}, typeName(shape)), mayBeUnsent && menu),
    schema.description && h("p.note", { id: `${id}-about` }, asText(schema.description)),
    body.element,
  );

  function read(problems) {
    if (menu.value === "value") return body.read(problems);
    if (menu.value === "null") return null;
    return undefined;
  }

  return { element, read, locate: body.locate };
}
