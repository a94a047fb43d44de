// The fields for an input schema. Each has `read(problems)`, which adds to that list and goes on.

import { button, fill, h, newId } from "./dom.js";
import { INPUTS } from "./inputs.js";
import { asText, isObject } from "./json.js";
import { shapeOf, typeName } from "./shapes.js";

// References can make a small schema endless, or enormous.
const MAX_DEPTH = 6;
const MAX_FIELDS = 400;

function leaf({ kind, schema }, id) {
  const { input, read, sample } = INPUTS[kind](schema);
  const problem = h("p.problem", { id: `${id}-problem` });
  const show = (message) => {
    problem.textContent = message;
    input.setAttribute("aria-invalid", Boolean(message));
  };
  input.id = id;
  input.setAttribute("aria-describedby", `${id}-about ${problem.id}`);
  input.addEventListener("input", () => show(""));
  return {
    input,
    element: h("div", {}, input, problem),
    clear: () => show(""),
    read(problems) {
      try {
        return read();
      } catch (error) {
        problems.push({ input, show: () => show(error.message) });
        return sample;
      }
    },
  };
}

function group(schema, context, depth) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, written]) => [
    name,
    field(name, written, schema.required?.includes(name), context, depth),
  ]);
  return {
    element: h(
      "div.fields",
      {},
      fields.map(([, each]) => each.element),
    ),
    read: (problems) =>
      Object.fromEntries(
        fields
          .map(([name, each]) => [name, each.read(problems)])
          .filter(([, value]) => value !== undefined),
      ),
  };
}

function field(name, written, required, context, depth) {
  const shape = shapeOf(written, context.root);
  const tooMuch = ++context.count > MAX_FIELDS || depth >= MAX_DEPTH;
  if (tooMuch && shape.kind === "object") shape.kind = "json";
  const [id, nested] = [newId(), shape.kind === "object"];
  const modes = [
    !required && ("default" in shape.schema ? "default" : "omit"),
    "value",
    shape.nullable && "null",
  ].filter(Boolean);
  const mode = h(
    "select.mode",
    { "aria-label": `What to send for ${name}`, input: update },
    modes.map((each) => h("option", {}, each)),
  );
  const holder = h("div", { input: edited });
  const element = h(
    nested ? "div.field.nested" : "div.field",
    nested ? { role: "group", "aria-label": name } : {},
    h(
      "div.caption",
      {},
      nested ? h("span.name", {}, name) : h("label.name", { for: id }, name),
      h("span.type", {}, typeName(shape)),
      modes.length > 1 && mode,
    ),
    shape.schema.description &&
      h("p.note", { id: `${id}-about` }, asText(shape.schema.description)),
    holder,
  );
  let inner = null;

  function update() {
    const given = mode.value === "value";
    // An optional object is built on demand, since it may hold another of its kind.
    if (!inner && (given || !nested)) {
      inner = nested ? group(shape.schema, context, depth + 1) : leaf(shape, id);
      fill(holder, inner.element);
    }
    holder.hidden = nested && !given;
    holder.classList.toggle("unsent", !given);
    if (!given) inner?.clear?.();
  }

  function edited() {
    if (nested) return;
    mode.value = inner.input.value === "" ? modes[0] : "value";
    update();
  }

  update();
  return {
    element,
    read: (problems) =>
      mode.value === "value" ? inner.read(problems) : mode.value === "null" ? null : undefined,
  };
}

/** The fields, and a switch to one box of JSON for what they cannot express. */
export function argumentsForm(root, changed) {
  const { kind, schema } = shapeOf(root, root);
  const fields = kind === "object" ? group(schema, { root, count: 0 }, 0) : null;
  const raw = leaf({ kind: "json", schema: { type: "object" } }, newId());
  raw.input.setAttribute("aria-label", "Arguments as JSON");
  raw.input.value = "{}";
  const holder = h("div", { input: changed });
  const toggle = button("", () => (use(active === raw ? fields : raw), changed()), ".link");
  let active = null;

  function use(next) {
    if (next === raw && active) raw.input.value = JSON.stringify(fields.read([]), null, 2);
    active = next;
    const none = next === fields && !fields.element.children.length;
    fill(holder, none ? h("p.note", {}, "It takes no arguments.") : next.element);
    toggle.textContent = next === raw ? "Back to the form" : "Edit as JSON";
  }

  use(fields ?? raw);
  return {
    element: holder,
    toggle: fields && toggle,
    read(problems) {
      const value = active.read(problems);
      if (isObject(value)) return value;
      const show = () =>
        (raw.element.lastChild.textContent = "The arguments must be a JSON object.");
      problems.push({ input: raw.input, show });
      return {};
    },
  };
}
