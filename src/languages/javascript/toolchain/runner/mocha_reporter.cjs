// A Mocha reporter that appends each result to a file, as one line of JSON.

const { appendFileSync } = require("node:fs");

/** @param {any} error */
function classifyFailure(error) {
  if (error?.code === "ERR_MOCHA_TIMEOUT") return "timed-out";
  return /Assert/.test(error?.name) || error?.matcherResult ? "assertion-failed" : "errored";
}

/**
 * @param {any} test
 * @param {string} status
 * @param {any} [error]
 */
function writeResult(test, status, error) {
  const titles = test.titlePath();
  const message = error ? `${error.name}: ${error.message}` : "";
  const result = { file: test.file, suites: titles.slice(0, -1), name: titles.at(-1), status, message };
  appendFileSync(process.env.SPECGATE_MOCHA_REPORT ?? "", `${JSON.stringify(result)}\n`);
}

module.exports = class Reporter {
  /** @param {import("node:events").EventEmitter} runner */
  constructor(runner) {
    runner.on("pass", (test) => writeResult(test, "passed"));
    runner.on("pending", (test) => writeResult(test, "skipped"));
    // The failure of a hook belongs to the test that it prepares.
    runner.on("fail", (test, error) => {
      writeResult((test.type === "hook" && test.ctx?.currentTest) || test, classifyFailure(error), error);
    });
  }
};
