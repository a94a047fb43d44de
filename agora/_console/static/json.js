// JSON in which a number that a double would change keeps its digits.

export const isSupported = "rawJSON" in JSON;

export const number = (text) => (String(Number(text)) === text ? Number(text) : JSON.rawJSON(text));

export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? number(source) : value));

export const isNumber = (value) => typeof value === "number" || JSON.isRawJSON(value);

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

/** The nearest double, or NaN for what is no number. */
export const toDouble = (value) => (isNumber(value) ? Number(value.rawJSON ?? value) : NaN);

export const asText = (value, indent) =>
  typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");
