// One control for each kind of value. `read` throws a message for what is missing or wrong, and
// `sample` then stands in for it in the code that is shown.

import { h } from "./dom.js";
import { asText, number, parse } from "./json.js";

const NUMERAL = /^([+-]?)(?=\.?\d)0*(\d*?)(?:\.(\d*))?([eE][+-]?\d+)?$/;

function filled(input) {
  if (!input.value.trim()) throw new Error("Fill this in.");
  return input.value.trim();
}

/** The digits as typed, in JSON's stricter spelling. */
function numeral(input) {
  const match = NUMERAL.exec(filled(input));
  if (!match) throw new Error("Write a number, such as 12.5.");
  const [, sign, whole, fraction, exponent = ""] = match;
  return `${sign === "-" ? "-" : ""}${whole || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
}

// type="number" would round through a double.
const numeric = (sample, read) => (schema) => {
  const input = h("input", {
    type: "text",
    autocomplete: "off",
    placeholder: asText(schema.default ?? ""),
  });
  return { input, sample, read: () => read(input) };
};

function withOffset(local) {
  const minutes = -new Date(local).getTimezoneOffset();
  const two = (value) => String(Math.trunc(Math.abs(value))).padStart(2, "0");
  const seconds = /T\d\d:\d\d$/.test(local) ? ":00" : "";
  return `${local}${seconds}${minutes < 0 ? "-" : "+"}${two(minutes / 60)}:${two(minutes % 60)}`;
}

export const INPUTS = {
  string(schema) {
    const input = h("textarea", { rows: 1, placeholder: asText(schema.default ?? "") });
    return { input, sample: "", read: () => input.value };
  },
  integer: numeric(0, (input) => {
    if (!/^[+-]?\d+$/.test(filled(input))) throw new Error("Write a whole number.");
    return number(numeral(input));
  }),
  number: numeric(0, (input) => {
    if (!Number.isFinite(Number(numeral(input)))) throw new Error("This number is too large.");
    return number(numeral(input));
  }),
  decimal: numeric("0", numeral),
  boolean(schema) {
    const input = h("input", { type: "checkbox", checked: schema.default === true });
    return { input, read: () => input.checked };
  },
  choice(schema) {
    const values = schema.enum ?? [schema.const];
    const labels = values.map((value) => asText(value));
    const alike = new Set(labels).size < labels.length;
    const preset = JSON.stringify(schema.default);
    const options = values.map((value, index) => {
      const json = JSON.stringify(value);
      return h("option", { selected: json === preset }, (!alike && labels[index]) || json);
    });
    const input = h("select", {}, options);
    return { input, read: () => values[input.selectedIndex] };
  },
  date() {
    const input = h("input", { type: "date", max: "9999-12-31" });
    return { input, sample: "2000-01-01", read: () => filled(input) };
  },
  "date-time"() {
    const input = h("input", { type: "datetime-local", step: 1, max: "9999-12-31T23:59:59" });
    return { input, sample: "2000-01-01T00:00:00Z", read: () => withOffset(filled(input)) };
  },
  json(schema) {
    const sample = schema.type === "array" ? [] : schema.type === "object" ? {} : null;
    const placeholder = JSON.stringify(schema.default ?? sample);
    const input = h("textarea.json", {
      rows: 2,
      spellcheck: "false",
      autocapitalize: "off",
      placeholder,
    });
    function read() {
      const text = filled(input);
      try {
        return parse(text);
      } catch (error) {
        throw new Error(`This is not JSON: ${error.message}`);
      }
    }
    return { input, sample, read };
  },
};
