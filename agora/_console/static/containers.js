// The bodies that hold other fields: objects, tuples, lists, maps and unions.
//
// Each is made from a field's name, its shape and a context, whose `field` makes an inner field.
// `fields.js` says what a body has. Here `locate` returns nothing for a path that leads no deeper.

import { button, fill, h } from "./dom.js";
import { memberName, shapeOf } from "./shapes.js";

function objectBody(name, { schema }, context) {
  const fields = new Map();
  for (const [key, written] of Object.entries(schema.properties ?? {})) {
    fields.set(key, context.field(key, written, schema.required?.includes(key), context));
  }

  function read(problems) {
    const entries = [...fields].map(([key, each]) => [key, each.read(problems)]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  const elements = [...fields.values()].map((each) => each.element);
  const locate = ([key, ...rest]) => fields.get(key)?.locate(rest);
  return { element: h("div.fields", {}, elements), read, locate };
}

function tupleBody(name, { schema }, context) {
  const fields = schema.prefixItems.map((written, index) =>
    context.field(`${name} ${index + 1}`, written, true, context),
  );
  const elements = fields.map((each) => each.element);
  return {
    element: h("div.fields", {}, elements),
    read: (problems) => fields.map((each) => each.read(problems)),
    locate: ([index, ...rest]) => fields[index]?.locate(rest),
  };
}

/** Gives rows that the user adds and removes. `makeFields` makes those of one row. */
function editableRows(name, context, makeFields) {
  const rows = [];
  const list = h("ol.rows");
  const addButton = button("Add", add);
  addButton.setAttribute("aria-label", `Add to ${name}`);
  const element = h("div.fields", {}, list, addButton);
  const announce = () => element.dispatchEvent(new Event("input", { bubbles: true }));

  function add() {
    // The bound on fields is for what a schema makes by itself, and not for what a user asks for.
    const fields = makeFields({ ...context, tally: { count: 0 } });
    const removeButton = button("×", remove, ".remove");
    removeButton.setAttribute("aria-label", `Remove from ${name}`);
    const elements = fields.map((each) => each.element);
    const row = h("li", {}, h("div.cells", {}, elements), removeButton);

    function remove() {
      rows.splice(rows.indexOf(fields), 1);
      row.remove();
      addButton.focus();
      announce();
    }

    rows.push(fields);
    list.append(row);
    row.querySelector("input, select:not(.mode), textarea, button").focus();
    announce();
  }

  return { element, rows };
}

function listBody(name, { schema }, context) {
  const { element, rows } = editableRows(name, context, (own) => [
    context.field(`${name} item`, schema.items, true, own),
  ]);
  return {
    element,
    read: (problems) => rows.map(([item]) => item.read(problems)),
    locate: ([index, ...rest]) => rows[index]?.[0].locate(rest),
  };
}

function mapBody(name, { schema }, context) {
  const isChoice = shapeOf(schema.propertyNames, context.root).kind === "choice";
  const { element, rows } = editableRows(name, context, (own) => [
    context.field(`${name} key`, isChoice ? schema.propertyNames : { type: "string" }, true, own),
    context.field(`${name} value`, schema.additionalProperties, true, own),
  ]);

  function read(problems) {
    const entries = new Map();
    for (const [key, value] of rows) {
      const text = String(key.read(problems));
      if (entries.has(text)) {
        problems.push({ place: key.locate([]), message: "Another entry has this key." });
      }
      entries.set(text, value.read(problems));
    }
    return Object.fromEntries(entries);
  }

  function locate([text, ...rest]) {
    return rows.find(([key]) => String(key.read([])) === text)?.[1].locate(rest);
  }

  return { element, read, locate };
}

function unionBody(name, { members }, context) {
  const options = members.map((member, index) =>
    h("option", { value: index }, memberName(member, context.root)),
  );
  const menu = h("select", { "aria-label": `Type of ${name}`, input: show }, options);
  const holder = h("div.member");
  // Each member keeps what was typed in it. Only the one that is shown is sent.
  const fields = [];

  function chosen() {
    fields[menu.value] ??= context.field(name, members[menu.value], true, context);
    return fields[menu.value];
  }

  function show() {
    fill(holder, chosen().element);
  }

  show();
  return {
    element: h("div.fields", {}, menu, holder),
    read: (problems) => chosen().read(problems),
    locate: (path) => chosen().locate(path),
  };
}

export const CONTAINERS = {
  object: objectBody,
  tuple: tupleBody,
  list: listBody,
  map: mapBody,
  union: unionBody,
};
