// The form for a task's arguments.

import { CONTAINERS } from "./containers.js";
import { button, fill, h, newId } from "./dom.js";
import { field, leaf } from "./fields.js";
import { INPUTS } from "./inputs.js";
import { shapeOf } from "./shapes.js";

const DISCARD_QUESTION = "The form cannot take your changes to the JSON. Discard them?";

/** Gives the fields, and a switch to one box of JSON for what they cannot express. */
export function argumentsForm(root, changed) {
  const shape = shapeOf(root, root);
  const context = { root, field, depth: 0, tally: { count: 0 } };
  const fields = shape.kind === "object" ? CONTAINERS.object("", shape, context) : null;
  const jsonControl = INPUTS.arguments({ root });
  const jsonBox = leaf(jsonControl, newId());
  jsonControl.input.setAttribute("aria-label", "Arguments as JSON");
  const element = h("div", { input: changed });
  const toggle = button("", switchEditor, ".link");
  let active = null;
  let uneditedJson = "";

  function showFields() {
    active = fields;
    toggle.textContent = "Edit as JSON";
    if (fields.element.children.length) fill(element, fields.element);
    else fill(element, h("p.note", {}, "It takes no arguments."));
  }

  function showJson() {
    const problems = [];
    uneditedJson = JSON.stringify(fields?.read(problems) ?? {}, null, 2);
    jsonControl.input.value = uneditedJson;
    jsonBox.clearProblem();
    active = jsonBox;
    toggle.textContent = "Back to the form";
    const note = h("p.note", {}, "Samples were put in for the fields that were empty or wrong.");
    fill(element, jsonBox.element, problems.length > 0 && note);
  }

  function switchEditor() {
    if (active === fields) showJson();
    else if (jsonControl.input.value === uneditedJson || confirm(DISCARD_QUESTION)) showFields();
    changed();
  }

  if (fields) showFields();
  else showJson();
  return {
    element,
    toggle: fields && toggle,
    read: (problems) => active.read(problems),
    locate: (path) => fields === active && fields.locate(path),
  };
}
