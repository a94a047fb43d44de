// JSON from a stranger.

const MAX_DEPTH = 128;

export const isObject = (value) =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Throws a SyntaxError for what is not JSON, and a RangeError for JSON that we cannot hold. */
export function parseJson(text) {
  const value = JSON.parse(text);
  checkLimits(value, 0);
  return value;
}

function checkLimits(value, depth) {
  // JSON.parse takes any depth, but whatever walks the value later would overflow (ERR-4).
  if (depth > MAX_DEPTH) throw new RangeError('The JSON is nested too deeply.');
  // 1e999 is read as Infinity, which would be written back as null.
  if (value === Infinity || value === -Infinity) throw new RangeError('A number is too large.');
  if (typeof value !== 'object' || value === null) return;
  for (const child of Object.values(value)) checkLimits(child, depth + 1);
}
