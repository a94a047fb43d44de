// Documents, their hashes and their sources (section 2).

import { createHash } from 'node:crypto';

export const hashOf = (text) => createHash('sha1').update(text, 'utf8').digest('hex');

/** A hash in lower-case hex, from any spelling of DOC-3. Undefined if it is not a hash. */
export function normalHash(hash) {
  if (/^[0-9a-f]{40}$/i.test(hash)) return hash.toLowerCase();
  if (/^[A-Za-z0-9+/]{27}=$/.test(hash)) return Buffer.from(hash, 'base64').toString('hex');
}

/** The first text that has the hash (DOC-8), if any. No URL is fetched. */
export function readSources(hash, sources) {
  return sources
    .filter((source) => typeof source === 'string')
    .flatMap((source) => [source, readDataUri(source)])
    .find((text) => text !== undefined && hashOf(text) === normalHash(hash));
}

function readDataUri(source) {
  const [, header, data] = /^data:([^,]*),(.*)$/is.exec(source) ?? [];
  if (data === undefined) return undefined;
  try {
    const decoded = decodeURIComponent(data);
    return /;base64$/i.test(header) ? Buffer.from(decoded, 'base64').toString() : decoded;
  } catch {
    return undefined;
  }
}

/** The metadata (DOC-5), if any. Reads the YAML of DOC-7: `key: JSON`, two levels deep. */
export function readMetadata(text) {
  const lines = text.replace(/^\uFEFF/, '').split(/\r?\n/);
  if (/^---\s*(#.*)?$/.test(lines[0])) lines.shift();
  const end = lines.indexOf('---');
  if (end < 0) return undefined;

  const metadata = {};
  let block, blockIndent;
  for (const line of lines.slice(0, end)) {
    const [, indent, key, value] = /^( *)([\w-]+):\s*(.*)$/s.exec(line) ?? [];
    if (indent === '') {
      block = value === '' ? {} : undefined;
      blockIndent = undefined;
      metadata[key] = block ?? readValue(value);
    } else if (indent && block) {
      blockIndent ??= indent;
      if (indent === blockIndent) block[key] = readValue(value);
    }
  }
  return metadata;
}

function readValue(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text.trim(); // Right for YAML's bare strings, as in `id: add`.
  }
}

export function writeDocument({ task, ...metadata }, prose) {
  const linesOf = (object, indent) =>
    Object.entries(object).map(([key, value]) => `${indent}${key}: ${writeValue(value)}`);
  const taskLines = task ? ['task:', ...linesOf(task, '  ')] : [];
  return ['--- # agora', ...linesOf(metadata, ''), ...taskLines, '---', prose, ''].join('\n');
}

// JSON that every version of YAML reads as the same value (DOC-6, DOC-7).
function writeValue(value) {
  const escape = (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const stringOrNumber = /"(?:[^"\\]|\\.)*"|[\d.e+-]+/g;
  return JSON.stringify(value)
    .replace(stringOrNumber, (token) => token.replace(/^(-?\d+)e/, '$1.0e'))
    .replaceAll('--', `-${escape('-')}`)
    .replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}
