#!/usr/bin/env node
// Compiling the CLI takes longer than a short run does, so the build saves V8's bytecode beside it.
// Another version of Node rejects that, and compiles the source instead.
import fs = require('node:fs');
import url = require('node:url');
import vm = require('node:vm');

const filename = `${__dirname}/cli-bundle.js`;
const source = fs.readFileSync(filename, 'utf8');
const cachedData = fs.existsSync(`${filename}.cache`) ? fs.readFileSync(`${filename}.cache`) : undefined;
new vm.Script(source, { filename, cachedData }).runInThisContext()(require, url.pathToFileURL(filename).href);
