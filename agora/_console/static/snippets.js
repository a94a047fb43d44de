// One call, written as Python and as curl. The token stays in the environment.

import { callEnvelope } from "./api.js";
import { isNumber, isObject } from "./json.js";
import { shapeOf } from "./shapes.js";

const WIDTH = 50;
// What a terminal might obey, or a reader not see.
const UNSEEN = /[\x7f-\x9f\u2028\u2029\p{Cf}]/gu;
const KEYWORDS = `False None True and as assert async await break class continue def del elif else
  except finally for from global if import in is lambda nonlocal not or pass raise return try while
  with yield`;
const IN_USE = "agora os sender task result print Any int float str bool self cls";
const TAKEN = new Set(`${KEYWORDS} ${IN_USE}`.split(/\s+/));

const hex = (code, digits) => code.toString(16).padStart(digits, "0");
const isName = (text) => /^[A-Za-z]\w*$/.test(text) && !TAKEN.has(text);

function bracketed(open, items, close) {
  const line = open + items.join(", ") + close;
  if (!items.length || (line.length <= WIDTH && !line.includes("\n"))) return line;
  return `${open}\n${items.map((item) => `    ${item.replaceAll("\n", "\n    ")},\n`).join("")}${close}`;
}

function literal(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return bracketed("[", value.map(literal), "]");
  if (isObject(value)) {
    return bracketed(
      "{",
      Object.entries(value).map(([key, item]) => `${literal(key)}: ${literal(item)}`),
      "}",
    );
  }
  return JSON.stringify(value).replace(
    UNSEEN,
    (character) => `\\U${hex(character.codePointAt(0), 8)}`,
  );
}

/** Returns the type of a parameter in the stub. `Any` sends the value just as it is written. */
function annotation(written, root, value) {
  const { kind } = shapeOf(written, root);
  const isWhole = /^-?\d+$/.test(JSON.stringify(value));
  // A float would round a long integer, so a whole number is an `int` for both kinds.
  if (["integer", "number"].includes(kind) && isWhole) return "int";
  if (kind === "number" && isNumber(value)) return "float";
  if (kind === "string" && typeof value === "string") return "str";
  if (kind === "boolean" && typeof value === "boolean") return "bool";
  return "Any";
}

export function python(task, input, url, hasToken) {
  const names = Object.keys(input);
  const declared = shapeOf(task.input, task.input).schema.properties ?? {};
  const sender = `sender = agora.Sender(${hasToken ? 'token=os.environ["AGORA_TOKEN"]' : ""})`;
  const opening = (...modules) => {
    const standard = [...(hasToken ? ["import os"] : []), ...modules].join("\n");
    return `${standard && `${standard}\n\n`}import agora\n\n${sender}\n`;
  };
  if (!isName(task.id) || !names.every((name) => isName(name) && Object.hasOwn(declared, name))) {
    const parts = [
      literal(task.id),
      '{"input_schema": {}, "output_schema": {}}',
      literal(input),
      `target=${literal(url)}`,
    ];
    return `${opening()}${bracketed("result = sender.execute_task(", parts, ")")}\nprint(result)\n`;
  }
  const parameters = names.map(
    (name) => `${name}: ${annotation(declared[name], task.input, input[name])}`,
  );
  return `${opening("from typing import Any")}
@sender.task
${bracketed(`def ${task.id}(`, parameters, ") -> Any: ...")}

task = ${task.id}.at(${literal(url)})
${bracketed(
  "result = task(",
  names.map((name) => `${name}=${literal(input[name])}`),
  ")",
)}
print(result)
`;
}

export function curl(task, input, url, hasToken) {
  const escaped = (text) =>
    text
      .split("")
      .map((unit) => `\\u${hex(unit.charCodeAt(0), 4)}`)
      .join("");
  const body = JSON.stringify(callEnvelope(task, input), null, 2).replace(UNSEEN, escaped);
  const words = [
    `curl -sS --globoff '${`${url}/`.replaceAll("'", "'\\''")}'`,
    ...(hasToken ? ['-H "Authorization: Bearer $AGORA_TOKEN"'] : []),
    "-H 'Content-Type: application/json'",
    // The shell expands nothing in a quoted here-document, and no line of JSON can end it.
    "--data-binary @- <<'END'",
  ];
  return `${words.join(" \\\n  ")}\n${body}\nEND\n`;
}
