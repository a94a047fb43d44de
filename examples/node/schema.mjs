// A checker for the part of JSON Schema 2020-12 that README.md lists.

import { isObject } from './json.mjs';

/** The first way in which a value breaks a schema, if any. Throws if the schema is unusable. */
export const firstProblem = (schema, value) => problems(schema, value, schema, '$').next().value;

export const fits = (schema, value) => firstProblem(schema, value) === undefined;

function* problems(schema, value, root, path) {
  if (schema === false) yield `${path} is not allowed.`;
  if (!isObject(schema)) return;

  const passes = (subschema, part = value) => problems(subschema, part, root, path).next().done;
  const rules = { ...ANY_RULES, ...RULES[typeOf(value)] };
  for (const [keyword, argument] of Object.entries(schema)) {
    if (Object.hasOwn(rules, keyword) && !rules[keyword](argument, value, passes, schema)) {
      yield `${path} breaks ${keyword}: ${JSON.stringify(argument)}.`;
    }
  }

  if ('$ref' in schema) yield* problems(resolve(schema.$ref, root), value, root, path);
  for (const subschema of schema.allOf ?? []) yield* problems(subschema, value, root, path);
  if ('if' in schema) {
    yield* problems(passes(schema.if) ? schema.then : schema.else, value, root, path);
  }
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      yield* problems(schema.prefixItems?.[index] ?? schema.items, item, root, `${path}[${index}]`);
    }
  } else if (isObject(value)) {
    for (const [key, item] of Object.entries(value)) {
      for (const subschema of schemasOfProperty(schema, key)) {
        yield* problems(subschema, item, root, `${path}.${key}`);
      }
    }
  }
}

const ANY_RULES = {
  type: (types, value) => [types].flat().some((type) =>
    type === 'integer' ? Number.isInteger(value) : type === typeOf(value)),
  const: (constant, value) => canonical(constant) === canonical(value),
  enum: (options, value) => options.map(canonical).includes(canonical(value)),
  anyOf: (schemas, _, passes) => schemas.some((schema) => passes(schema)),
  oneOf: (schemas, _, passes) => schemas.filter((schema) => passes(schema)).length === 1,
  not: (schema, _, passes) => !passes(schema),
};

const RULES = {
  number: {
    minimum: (limit, number) => number >= limit,
    maximum: (limit, number) => number <= limit,
    exclusiveMinimum: (limit, number) => number > limit,
    exclusiveMaximum: (limit, number) => number < limit,
    multipleOf(step, number) {
      if (Number.isInteger(step)) return number % step === 0;
      return Number((number / step).toPrecision(15)) % 1 === 0; // 0.3 / 0.1 is not quite 3.
    },
  },
  string: {
    // A length counts code points, not UTF-16 units.
    minLength: (limit, string) => [...string].length >= limit,
    maxLength: (limit, string) => [...string].length <= limit,
    pattern: matches,
  },
  array: {
    minItems: (limit, array) => array.length >= limit,
    maxItems: (limit, array) => array.length <= limit,
    uniqueItems: (unique, array) => !unique || new Set(array.map(canonical)).size === array.length,
    contains(schema, array, passes, { minContains = 1, maxContains = Infinity }) {
      const count = array.filter((item) => passes(schema, item)).length;
      return count >= minContains && count <= maxContains;
    },
  },
  object: {
    required: hasAll,
    dependentRequired: (needs, object) => Object.entries(needs).every(([key, keys]) =>
      !Object.hasOwn(object, key) || hasAll(keys, object)),
    minProperties: (limit, object) => Object.keys(object).length >= limit,
    maxProperties: (limit, object) => Object.keys(object).length <= limit,
    propertyNames: (schema, object, passes) =>
      Object.keys(object).every((key) => passes(schema, key)),
  },
};

function typeOf(value) {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

function hasAll(keys, object) {
  return keys.every((key) => Object.hasOwn(object, key));
}

function matches(pattern, string) {
  try {
    return new RegExp(pattern, 'u').test(string);
  } catch {
    return new RegExp(pattern).test(string); // Unicode mode refuses common escapes such as `\-`.
  }
}

function canonical(value) {
  const sorted = (object) => Object.keys(object).sort().map((key) => [key, object[key]]);
  return JSON.stringify(value, (_, part) =>
    isObject(part) ? Object.fromEntries(sorted(part)) : part);
}

function schemasOfProperty({ properties = {}, patternProperties = {}, additionalProperties }, key) {
  const schemas = Object.entries(patternProperties)
    .filter(([pattern]) => matches(pattern, key))
    .map(([, schema]) => schema);
  if (Object.hasOwn(properties, key)) schemas.push(properties[key]);
  return schemas.length > 0 ? schemas : [additionalProperties];
}

function resolve(ref, root) {
  const [start, ...steps] = decodeURIComponent(ref).split('/');
  const target = steps
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce((schema, step) => schema?.[step], root);
  if (start !== '#' || target === undefined) throw new Error(`Cannot resolve $ref ${ref}.`);
  return target;
}
