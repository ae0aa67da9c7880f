// Reads the parts of an exception that belong to an example's output.

import { listFields, listPrototypes } from "./fields.mjs";

/** @typedef {import("./fields.mjs").Field} Field */

const COMPARED_TYPES = new Set(["number", "bigint", "boolean", "symbol"]);

/**
 * Returns the name of the type of `thrown`.
 * @param {any} thrown
 * @returns {string}
 */
export function getTypeName(thrown) {
  const name = thrown?.constructor?.name;
  return (name === "Error" || name === "DOMException" || !name ? thrown?.name : name) ?? String(thrown);
}

/**
 * Returns the numeric, boolean, symbol and `code` properties of `thrown`, including inherited ones.
 * @param {any} thrown
 * @returns {Field[]}
 */
export function listExceptionFields(thrown) {
  if (Object(thrown) !== thrown) {
    return COMPARED_TYPES.has(typeof thrown) ? [{ name: "(value)", value: thrown, isPrivate: false }] : [];
  }
  const fields = new Map(listFields(thrown).map((field) => [field.name, field]));
  for (const name of listPrototypes(thrown).flatMap((prototype) => Object.getOwnPropertyNames(prototype))) {
    // `DOMException.prototype` has a constant for each error code.
    if (fields.has(name) || name.endsWith("_ERR")) continue;
    try {
      fields.set(name, { name, value: thrown[name], isPrivate: name.startsWith("_") });
    } catch {
      // A getter that throws has no value to compare.
    }
  }
  // `node:assert` sets this according to whether the caller passed a message.
  fields.delete("generatedMessage");
  return [...fields.values()].filter(({ name, value }) =>
    name === "code"
      ? value !== undefined && value !== null && typeof value !== "function"
      : COMPARED_TYPES.has(typeof value),
  );
}
