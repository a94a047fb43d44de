// Which kind of control suits a JSON Schema.

import { asText, isObject } from "./json.js";

const MAX_HOPS = 20;
const COMBINERS = ["anyOf", "oneOf", "allOf", "$ref"];
// Beside a union, these would hold for every member, and no member's own field would show them.
const RULES = [...COMBINERS, "properties", "items", "additionalProperties"];

function pointedAt(root, reference) {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  try {
    const steps = decodeURIComponent(reference).split("/").slice(1);
    return steps.reduce(
      (node, step) => node?.[step.replaceAll("~1", "/").replaceAll("~0", "~")],
      root,
    );
  } catch {
    return undefined;
  }
}

/**
 * Returns `{kind, schema, nullable}`, where `schema` has its references and its null member taken
 * out. A union also has its `members`.
 */
export function shapeOf(written, root) {
  let schema = isObject(written) ? written : {};
  let nullable = false;
  for (let hop = 0; hop < MAX_HOPS; hop++) {
    const keyword = COMBINERS.find((name) => name in schema);
    if (!keyword) break;
    const { [keyword]: value, ...own } = schema;
    const all = keyword === "$ref" ? [pointedAt(root, value)] : value;
    const members = all.filter((member) => member?.type !== "null");
    nullable ||= members.length < all.length;
    if (isDecimal(members)) return { kind: "decimal", schema, nullable };
    if (members.length > 1 && keyword !== "allOf" && !RULES.some((name) => name in own)) {
      return { kind: "union", schema, nullable, members: withDecimals(members) };
    }
    if (members.length !== 1 || !isObject(members[0]) || "properties" in own) break;
    schema = { ...members[0], ...own };
  }
  const listed = [schema.type ?? []].flat();
  const types = listed.filter((type) => type !== "null");
  nullable ||= types.length < listed.length;
  const kind = kindOf(schema, types);
  const members = types.map((type) => ({ ...schema, type, description: undefined }));
  return { kind, schema, nullable, members };
}

/** Returns the schemas that `written` is a choice among, none with a reference or a combiner. */
export function alternativesOf(written, root, hops = 0) {
  if (written === false) return [];
  if (!isObject(written) || hops > MAX_HOPS) return [{}];
  const { anyOf, oneOf, allOf = [], $ref, ...own } = written;
  // A value must fit one member of each of these lists.
  const lists = [anyOf, oneOf, ...allOf.map((member) => [member])].filter(Boolean);
  if ($ref !== undefined) lists.push([pointedAt(root, $ref)]);
  let alternatives = [own];
  for (const members of lists) {
    const choices = members.flatMap((member) => alternativesOf(member, root, hops + 1));
    alternatives = alternatives.flatMap((base) => choices.map((choice) => merged(base, choice)));
  }
  return alternatives;
}

function merged(first, second) {
  return { ...first, ...second, properties: { ...first.properties, ...second.properties } };
}

/** Says whether a schema is the text form of a Decimal: its pattern has digits, then a point. */
export function isDecimalText(schema) {
  return schema?.type === "string" && /(\[0-9\]|\\d).*\\\./.test(schema.pattern ?? "");
}

function isDecimal(members) {
  const hasNumber = members.some((member) => member?.type === "number");
  return members.length === 2 && hasNumber && members.some(isDecimalText);
}

/** Makes a Decimal of its text form again, where a wider union has taken its two forms apart. */
function withDecimals(members) {
  const number = members.find((member) => member?.type === "number");
  return members.map((member) =>
    number && isDecimalText(member) ? { anyOf: [number, member] } : member,
  );
}

function kindOf(schema, types) {
  if (schema.enum?.length || "const" in schema) return "choice";
  if (COMBINERS.some((name) => name in schema)) return "json";
  if (types.length > 1) return "union";
  const [type = "properties" in schema ? "object" : "json"] = types;
  if (type === "string") return kindOfString(schema);
  if (type === "array") return kindOfArray(schema);
  if (type === "object") return kindOfObject(schema);
  return ["integer", "number", "boolean"].includes(type) ? type : "json";
}

function kindOfString({ format, contentEncoding }) {
  if (/^base64/.test(contentEncoding ?? format)) return "bytes";
  return ["date", "date-time"].includes(format) ? format : "string";
}

function kindOfArray({ prefixItems, maxItems, items }) {
  if (!Array.isArray(prefixItems)) return "list";
  return maxItems === prefixItems.length || items === false ? "tuple" : "json";
}

function kindOfObject({ properties = {}, required = [], additionalProperties }) {
  const names = Object.keys(properties);
  if (!required.every((name) => names.includes(name))) return "json";
  if (properties.type?.const === "file" && "data" in properties && "media_type" in properties) {
    return "file";
  }
  return names.length || additionalProperties === false ? "object" : "map";
}

export function typeName({ kind, schema }) {
  if (kind === "json") return typeof schema.type === "string" ? `${schema.type}, as JSON` : "JSON";
  if (kind === "union") return "one of";
  return kind === "string" ? asText(schema.format ?? kind) : kind;
}

/** Names a member of a union, so that the user can tell it from the others. */
export function memberName(written, root) {
  const shape = shapeOf(written, root);
  const { title, properties = {}, items } = shape.schema;
  if (shape.kind === "list") return `list of ${typeName(shapeOf(items, root))}`;
  if (shape.kind !== "object") return typeName(shape);
  const tag = Object.values(properties).find((each) => isObject(each) && "const" in each);
  const name = tag?.const ?? title ?? written.$ref?.split("/").at(-1);
  return asText(name ?? Object.keys(properties).join(", "));
}
