// Encodes a value as a flat list of tokens: a scalar is one token, and a collection is its size and its members.

import { isUtf8 } from "node:buffer";
import { types } from "node:util";

import { ExampleError } from "./calls.mjs";
import { getTypeName, listExceptionFields } from "./exceptions.mjs";
import { isBuiltinInstance, listClasses, listFields } from "./fields.mjs";

const MAX_TOKENS = 1_000_000;
const MAX_DEPTH = 100;

/**
 * @typedef {Record<string, string | number>} Token
 * @typedef {import("./fields.mjs").Field} Field
 */

/**
 * The content of each Web API object, by its `Symbol.toStringTag`. Their own fields are native handles.
 * @type {Record<string, (value: any) => Record<string, unknown>>}
 */
const WEB_API_CONTENT = {
  Blob: (blob) => ({ type: blob.type, content: readBody(blob) }),
  File: (file) => ({ name: file.name, type: file.type, content: readBody(file) }),
  FormData: (form) => ({ entries: [...form] }),
  Request: (request) => ({
    method: request.method,
    url: request.url,
    headers: request.headers,
    body: readBody(request),
  }),
  Response: (response) => ({ status: response.status, headers: response.headers, body: readBody(response) }),
  URL: (url) => ({ url: String(url) }),
  URLSearchParams: (parameters) => ({ url: String(parameters) }),
};

export class Encoder {
  /** @type {Token[]} */
  tokens = [];
  /** @type {unknown[]} */
  #ancestors = [];

  /** @param {unknown} valueOrPromise */
  async addValue(valueOrPromise) {
    if (this.tokens.length > MAX_TOKENS) throw new ExampleError("uncomparable", `more than ${MAX_TOKENS} values`);
    const value = await valueOrPromise;
    const token = createLeafToken(value, this.#ancestors);
    if (token) {
      this.tokens.push(token);
      return;
    }
    this.#ancestors.push(value);
    await this.#addObject(value);
    this.#ancestors.pop();
  }

  /** @param {Field[]} fields */
  async addFields(fields) {
    this.tokens.push({ object: fields.length });
    for (const { name, value, isPrivate } of fields) {
      this.tokens.push({ [isPrivate ? "private" : "public"]: escapeSurrogates(name) });
      await this.addValue(value);
    }
  }

  /**
   * @param {string} kind
   * @param {Iterable<any>} iterable The items of a list or set, or the entries of a map.
   */
  async #addCollection(kind, iterable) {
    const members = [...iterable];
    this.tokens.push({ [kind]: members.length });
    for (const member of kind === "map" ? members.flat() : members) await this.addValue(member);
  }

  /** @param {any} value */
  async #addObject(value) {
    const tag = String(value[Symbol.toStringTag]);
    if (types.isAnyArrayBuffer(value)) return this.#addCollection("list", new Uint8Array(value));
    if (types.isDataView(value)) {
      return this.#addCollection("list", new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
    }
    if (types.isTypedArray(value)) return this.#addCollection("list", value);
    if (tag === "Headers") return this.#addCollection("map", value);
    if (Object.hasOwn(WEB_API_CONTENT, tag)) return this.addFields(createFields(WEB_API_CONTENT[tag](value)));
    if (types.isNativeError(value) || value instanceof Error) {
      return this.addFields([...createFields({ "(exception)": getTypeName(value) }), ...listExceptionFields(value)]);
    }
    if (typeof value.toJSON === "function") return this.#addJson(value);
    if (Symbol.asyncIterator in value || (Symbol.iterator in value && typeof value.next === "function")) {
      return this.#addCollection("list", await drainIterable(value));
    }
    return this.#addInstance(value);
  }

  /** @param {any} value */
  async #addJson(value) {
    let json;
    try {
      json = await value.toJSON();
    } catch (error) {
      this.tokens.push({ opaque: `a value whose toJSON() throws ${getTypeName(error)}` });
      return;
    }
    if (json === value && listClasses(value).length > 0) return this.#addInstance(value);
    this.#addClass(value);
    if (typeof json === "object" && json !== null && listClasses(json).length === 0) {
      // `{ ...this }` copies the method too.
      return this.addFields(listFields(json).filter(({ name }) => name !== "toJSON"));
    }
    // A value has one class token, so the instance that `json` may be is wrapped.
    const isWrapped = typeof json === "object" && json !== null && json.constructor !== Array;
    return isWrapped ? this.addFields(createFields({ "(value)": json })) : this.addValue(json);
  }

  /** @param {any} value */
  async #addInstance(value) {
    const kind = Array.isArray(value) ? "list" : types.isMap(value) ? "map" : types.isSet(value) ? "set" : undefined;
    const fields = listFields(value).filter(({ name }) => kind !== "list" || !/^\d+$/.test(name));
    const isBuiltin = isBuiltinInstance(value);
    if (!kind && isBuiltin && fields.length === 0) {
      this.tokens.push({ opaque: `a value of type ${value.constructor.name}` });
      return;
    }
    if (!kind || !isBuiltin) this.#addClass(value);
    if (fields.length === 0) {
      if (kind) return this.#addCollection(kind, value);
      if (Symbol.iterator in value) return this.#addCollection("list", await drainIterable(value));
      return this.addFields(readGetters(value));
    }
    const content = kind === "list" ? [...value] : kind === "map" ? new Map(value) : kind && new Set(value);
    return this.addFields(kind ? [...fields, ...createFields({ "(value)": content })] : fields);
  }

  /** @param {object} value */
  #addClass(value) {
    const name = listClasses(value)[0]?.name;
    if (name) this.tokens.push({ class: escapeSurrogates(String(name)) });
  }
}

/**
 * Escapes unpaired surrogates, which UTF-8 cannot encode.
 * @param {string} text
 */
export function escapeSurrogates(text) {
  return text.replace(/\p{Surrogate}/gu, (surrogate) => `\\u${surrogate.charCodeAt(0).toString(16)}`);
}

/**
 * Returns the token for `value` if it has no members to encode.
 * @param {any} value
 * @param {unknown[]} ancestors
 * @returns {Token | undefined}
 */
function createLeafToken(value, ancestors) {
  if (typeof value === "string") return { string: escapeSurrogates(value) };
  if (typeof value === "function") return { opaque: "a function" };
  if (typeof value === "bigint") return { scalar: `${value}n` };
  if (typeof value !== "object" || value === null) return { scalar: Object.is(value, -0) ? "-0" : String(value) };
  if (types.isDate(value)) return { scalar: `Date(${JSON.stringify(value)})` };
  if (types.isRegExp(value)) return { scalar: escapeSurrogates(String(value)) };
  if (types.isBoxedPrimitive(value)) return createLeafToken(value.valueOf(), ancestors);
  if (types.isWeakMap(value) || types.isWeakSet(value) || value instanceof WeakRef) {
    return { opaque: `a ${value.constructor.name}` };
  }
  if (ancestors.includes(value)) return { scalar: `<cycle, ${ancestors.length - ancestors.indexOf(value)} up>` };
  return ancestors.length >= MAX_DEPTH ? { opaque: `values nested more than ${MAX_DEPTH} deep` } : undefined;
}

/**
 * @param {Record<string, unknown>} record
 * @returns {Field[]}
 */
function createFields(record) {
  return Object.entries(record).map(([name, value]) => ({ name, value, isPrivate: false }));
}

/**
 * Returns the value of each getter that the classes of `instance` define.
 * @param {any} instance
 */
function readGetters(instance) {
  const prototypes = listClasses(instance).map((constructor) => constructor.prototype);
  const descriptors = prototypes.flatMap((prototype) => Object.entries(Object.getOwnPropertyDescriptors(prototype)));
  const names = descriptors.filter(([, { get }]) => get).map(([name]) => name);
  return createFields(Object.fromEntries(names.map((name) => [name, instance[name]])));
}

/**
 * Returns the content of `body` as a string if it is valid UTF-8, and as bytes otherwise.
 * @param {{ arrayBuffer(): Promise<ArrayBuffer>, bodyUsed?: boolean }} body
 */
async function readBody(body) {
  if (body.bodyUsed) throw new ExampleError("uncomparable", "a body that has already been read");
  const bytes = Buffer.from(await body.arrayBuffer());
  return isUtf8(bytes) ? bytes.toString() : bytes;
}

/** @param {AsyncIterable<unknown> | Iterable<unknown>} iterable */
async function drainIterable(iterable) {
  const items = [];
  for await (const item of iterable) {
    if (items.push(item) > MAX_TOKENS) break;
  }
  return items;
}
