import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { hashOf, normalHash, readMetadata, readSources, writeDocument } from './documents.mjs';
import { FAILURE, REQUEST, SUCCESS, TASK_REPLY } from './envelopes.mjs';
import { fits } from './schema.mjs';
import { readTasks } from './sender.mjs';

const SCHEMAS = { request: REQUEST, success: SUCCESS, failure: FAILURE, 'task-reply': TASK_REPLY };
const file = new URL('../../spec/vectors.json', import.meta.url);
const vectors = JSON.parse(readFileSync(file, 'utf8'));

vectors.documents.forEach(testDocument);
vectors.sources.forEach(testSources);
vectors.discovery.forEach(testDiscovery);
// The other messages belong to extensions, which this peer does not have.
Object.keys(SCHEMAS).forEach(testMessages);

function testDocument({ about, text, hex, base64, metadata }) {
  test(`document: ${about}`, () => {
    assert.equal(hashOf(text), hex);
    for (const hash of [hex, hex.toUpperCase(), base64]) assert.equal(normalHash(hash), hex);
    assert.deepEqual(readMetadata(text), metadata);
    assert.deepEqual(readMetadata(writeDocument(metadata, 'Prose.')), metadata);
    const sources = [
      text,
      `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`,
      `data:text/plain;charset=utf-8;base64,${Buffer.from(text).toString('base64')}`,
    ];
    for (const source of sources) assert.equal(readSources(hex, ['Another.', source]), text);
  });
}

function testSources({ about, hash, sources, text }) {
  test(`sources: ${about}`, () => assert.equal(readSources(hash, sources) ?? null, text));
}

function testDiscovery({ about, listing, tasks }) {
  test(`discovery: ${about}`, () => {
    const found = [...readTasks(listing)].map(([id, { hash }]) => [id, hash]);
    assert.deepEqual(Object.fromEntries(found), tasks);
  });
}

function testMessages(kind) {
  const { valid, invalid } = vectors.messages[kind];
  test(`messages: ${kind}`, () => {
    for (const value of valid) assert.ok(fits(SCHEMAS[kind], value), JSON.stringify(value));
    for (const value of invalid) assert.ok(!fits(SCHEMAS[kind], value), JSON.stringify(value));
  });
}
