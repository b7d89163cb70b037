// Prints the errors that the CSAF validator's schema and mandatory tests find in a document.
// Usage: node validate_csaf.mjs LIBRARY_FOLDER DOCUMENT
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [library, file] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(`${library}/${name}`));
const { default: validateStrict } = await load("validateStrict.js");
const tests = Object.values(await load("basic.js"));
const result = await validateStrict(tests, JSON.parse(readFileSync(file, "utf8")));
console.log(JSON.stringify(result.tests.filter((test) => !test.isValid)));
