// The typed tasks in a discovery listing.

import { isObject, parse } from "./json.js";

/** Each value is JSON on the line of its key, so no YAML parser is needed. */
function readTask(hash, text) {
  const lines = text.split(/\r?\n/);
  const metadata = lines.slice(1, lines.indexOf("---", 1));
  const value = (key) => {
    const line = metadata.find((each) => each.startsWith(`${key}: `));
    return line && parse(line.slice(key.length + 2));
  };
  const [id, input] = [value("  id"), value("  input_schema")];
  if (!metadata.includes("task:") || typeof id !== "string" || !isObject(input)) return null;
  const names = Object.keys(input.properties ?? {});
  return {
    hash,
    id,
    input,
    output: value("  output_schema"),
    description: value("description") ?? "",
    canRun: value("extensions")?.includes("runs") ?? false,
    // The wire has no other mark of an agent.
    isAgent: /^prompt(,images)?$/.test(names.join()) && input.properties.prompt?.type === "string",
  };
}

export function readCatalog(listing) {
  const tasks = Object.entries(listing).flatMap(([hash, sources]) => {
    try {
      return readTask(hash, sources[0]) ?? [];
    } catch {
      return []; // a prose protocol's metadata may be any YAML
    }
  });
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  return tasks.sort((a, b) => b.isAgent - a.isAgent || compare(a.id, b.id));
}
