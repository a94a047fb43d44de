// One control for each kind of value, made from `{name, schema, root, mayBeUnsent}`. Each has:
//
// - `input`, the element that takes the focus, and `element` if there is more to show than that.
// - `read()`, which returns the value, or throws a message for what is missing or wrong.
// - `sample`, which stands in for such a value in the code that is shown.
// - `isBlank()`, which says whether the control shows nothing of the user's.
// - `showMode(mode)`, which is told what its field sends. Unless that is "value", the control
//   goes blank, because whatever a control shows must be sent.

import { quoteDecimals } from "./decimals.js";
import { h, setText } from "./dom.js";
import { fileValue } from "./files.js";
import { asText, isObject, number, parse } from "./json.js";

const NUMERAL = /^([+-]?)(?=\.?\d)0*(\d*?)(?:\.(\d*))?([eE][+-]?\d+)?$/;

function filled(input) {
  if (input.validity.badInput) throw new Error("This date is unfinished, or does not exist.");
  if (!input.value.trim()) throw new Error("Fill this in.");
  return input.value.trim();
}

/** Returns the digits as typed, in JSON's stricter spelling. */
function numeral(input) {
  const match = NUMERAL.exec(filled(input));
  if (!match) throw new Error("Write a number, such as 12.5.");
  const [, sign, whole, fraction, exponent = ""] = match;
  return `${sign === "-" ? "-" : ""}${whole || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
}

/** Returns the words for what the task gets from a field that sends no value of its own. */
function standIn(mode, schema) {
  if (mode === "null") return "null";
  if (mode === "default") return asText(schema.default ?? "");
  return "";
}

/** Gives the common parts of a control whose state is its `value`. */
function valueControl(input, schema) {
  let putAside = "";
  // A date picker has no value while its date is unfinished or impossible, though it shows one.
  const isBlank = () => input.value === "" && !input.validity.badInput;

  function showMode(mode) {
    input.placeholder = standIn(mode, schema);
    if (mode === "value") {
      if (isBlank() && putAside) input.value = putAside;
      putAside = "";
    } else if (!isBlank()) {
      putAside = input.value;
      input.value = "";
    }
  }

  return { input, isBlank, showMode };
}

function textControl({ schema }) {
  const input = h("textarea", { rows: 1, keydown });

  function keydown(event) {
    const isPlainEnter = event.key === "Enter" && !(event.shiftKey || event.isComposing);
    if (!isPlainEnter || input.value.includes("\n")) return;
    event.preventDefault();
    input.form.requestSubmit();
  }

  return { ...valueControl(input, schema), sample: "", read: () => input.value };
}

/** Gives a text box for digits, since `type="number"` would round them through a double. */
function digitsControl(schema, sample, readDigits) {
  const input = h("input", { type: "text", autocomplete: "off" });
  return { ...valueControl(input, schema), sample, read: () => readDigits(input) };
}

function readInteger(input) {
  if (!/^[+-]?\d+$/.test(filled(input))) throw new Error("Write a whole number.");
  return number(numeral(input));
}

function readFloat(input) {
  if (!Number.isFinite(Number(numeral(input)))) throw new Error("This number is too large.");
  return number(numeral(input));
}

function booleanControl({ schema }) {
  const input = h("input", { type: "checkbox", checked: schema.default === true });
  let isUnsent = false;
  input.addEventListener("input", () => (isUnsent = false));

  function showMode(mode) {
    isUnsent = mode !== "value";
    const showsDefault = mode === "default" && typeof schema.default === "boolean";
    // An empty box would read as false.
    input.indeterminate = isUnsent && !showsDefault;
    if (isUnsent) input.checked = showsDefault && schema.default;
  }

  return { input, showMode, isBlank: () => isUnsent, read: () => input.checked };
}

function choiceControl({ schema, mayBeUnsent }) {
  const values = schema.enum ?? [schema.const];
  const labels = values.map((value) => asText(value).trim());
  const labelsAreAlike = new Set(labels).size < labels.length;
  const options = values.map((value, index) => {
    const json = JSON.stringify(value);
    const selected = !mayBeUnsent && json === JSON.stringify(schema.default);
    const needsQuotes = labelsAreAlike || !labels[index];
    return h("option", { value: index, selected }, needsQuotes ? json : labels[index]);
  });
  // Without a blank entry, the first value would look chosen, and choosing it would be no change.
  const blank = h("option", { value: "" });
  const input = h("select", {}, mayBeUnsent && blank, options);
  const common = valueControl(input, schema);

  function showMode(mode) {
    common.showMode(mode);
    const words = standIn(mode, schema);
    setText(blank, words && `(${words})`);
  }

  return { ...common, showMode, sample: values[0], read: () => values[filled(input)] };
}

function dateControl({ schema }) {
  const input = h("input", { type: "date", max: "9999-12-31" });
  return { ...valueControl(input, schema), sample: "2000-01-01", read: () => filled(input) };
}

/** Returns this browser's UTC offset at a local time, or else at present, such as "+05:45". */
function offsetAt(localTime) {
  const minutes = -new Date(localTime || Date.now()).getTimezoneOffset();
  const twoDigits = (value) => String(Math.trunc(Math.abs(value))).padStart(2, "0");
  const sign = minutes < 0 ? "-" : "+";
  return `${sign}${twoDigits(minutes / 60)}:${twoDigits(minutes % 60)}`;
}

/** A schema does not say whether its task needs an offset or forbids one, so the user chooses. */
function dateTimeControl({ schema, name }) {
  const input = h("input", { type: "datetime-local", step: 1, max: "9999-12-31T23:59:59" });
  const withOffset = h("option");
  const offsetMenu = h(
    "select",
    { "aria-label": `UTC offset of ${name}` },
    withOffset,
    h("option", {}, "no offset"),
  );
  const common = valueControl(input, schema);

  // This is called after each edit too, so the offset follows summer time.
  function showMode(mode) {
    common.showMode(mode);
    setText(withOffset, `UTC${offsetAt(input.value)}`);
  }

  function read() {
    let text = filled(input);
    const lacksSeconds = /T\d\d:\d\d$/.test(text);
    if (lacksSeconds) text += ":00";
    if (withOffset.selected) text += offsetAt(input.value);
    return text;
  }

  const element = h("div.moment", {}, input, offsetMenu);
  return { ...common, element, showMode, read, sample: "2000-01-01T00:00:00Z" };
}

/** Gives a file picker. `convert` makes what is sent from the JSON form of an `agora.File`. */
function fileControl(convert) {
  const input = h("input", { type: "file", input: load });
  const element = h("div", {}, input);
  let loaded = null;

  async function load() {
    const [file] = input.files;
    loaded = null;
    if (!file) return;
    const outcome = await fileValue(file).catch((error) => error);
    if (input.files[0] !== file) return;
    loaded = outcome;
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function read() {
    if (!input.files.length) throw new Error("Choose a file.");
    if (loaded === null) throw new Error("The file is still being read.");
    if (loaded instanceof Error) throw loaded;
    return convert(loaded);
  }

  function showMode(mode) {
    if (mode !== "value") input.value = "";
  }

  const isBlank = () => !input.files.length;
  return { input, element, read, showMode, isBlank, sample: convert({ data: "" }) };
}

function jsonControl({ schema, root }) {
  const input = h("textarea.json", { rows: 2, spellcheck: "false", autocapitalize: "off" });
  let sample = null;
  if (schema.type === "array") sample = [];
  if (schema.type === "object") sample = {};

  function read() {
    const text = filled(input);
    let value;
    try {
      value = parse(text);
    } catch (error) {
      throw new Error(`This is not JSON: ${error.message}`);
    }
    return quoteDecimals(value, [schema], root);
  }

  return { ...valueControl(input, schema), sample, read };
}

/** Gives one box of JSON for all the arguments of a task. */
function argumentsControl({ root }) {
  const common = jsonControl({ schema: root, root });

  function read() {
    const value = common.read();
    if (!isObject(value)) throw new Error("The arguments must be a JSON object.");
    return value;
  }

  return { ...common, sample: {}, read };
}

export const INPUTS = {
  string: textControl,
  integer: ({ schema }) => digitsControl(schema, 0, readInteger),
  number: ({ schema }) => digitsControl(schema, 0, readFloat),
  decimal: ({ schema }) => digitsControl(schema, "0", numeral),
  boolean: booleanControl,
  choice: choiceControl,
  date: dateControl,
  "date-time": dateTimeControl,
  bytes: () => fileControl((file) => file.data),
  file: () => fileControl((file) => file),
  json: jsonControl,
  arguments: argumentsControl,
};
