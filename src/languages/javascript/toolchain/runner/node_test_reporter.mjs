// A node:test reporter that writes each result as one line of JSON.

import { resolve } from "node:path";

const MAX_STDERR_CHARACTERS = 8000;

/** @param {any} error */
function classifyFailure(error) {
  if (error?.failureType === "testTimeoutFailure") return "timed-out";
  if (error?.failureType === "cancelledByParent") return "skipped";
  // The cause is lost if it cannot be serialized, as when the actual value is a promise.
  const isAssertion = /ERR_ASSERTION|Assert/.test(`${error?.cause?.code} ${error?.cause?.name} ${error?.cause?.stack}`);
  return isAssertion || error?.failureType === "subtestsFailed" ? "assertion-failed" : "errored";
}

/** @param {AsyncIterable<{ type: string, data: any }>} events */
export default async function* reportResults(events) {
  /** @type {string[]} */
  const titles = [];
  /** @type {Map<string, string>} */
  const stderrByFile = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      const file = resolve(data.file);
      stderrByFile.set(file, `${stderrByFile.get(file) ?? ""}${data.message}`.slice(-MAX_STDERR_CHARACTERS));
    } else if (type === "test:start") {
      titles[data.nesting] = data.name;
    } else if (type === "test:pass" || type === "test:fail") {
      const { file, name, nesting, skip, todo, details } = data;
      let status = type === "test:pass" ? "passed" : classifyFailure(details.error);
      if (skip || todo) status = "skipped";
      let result = { file, suites: titles.slice(0, nesting), name, status, message: details.error?.message ?? "" };
      // Node reports a file as a test if its process fails outside any test.
      if (nesting === 0 && resolve(name) === file) {
        if (type === "test:pass") continue;
        const stderr = stderrByFile.get(file) ?? "";
        const message = /^\w*Error\b.*/m.exec(stderr)?.[0] ?? stderr;
        result = { ...result, name: "", status: status === "timed-out" ? status : "load-failed", message };
      }
      yield `${JSON.stringify(result)}\n`;
    }
  }
}
