// Installs and builds whatever is missing or out of date. Standard output is left to the command that follows.
const { spawnSync } = require('node:child_process');
const { readdirSync, statSync } = require('node:fs');
const { join } = require('node:path');

process.chdir(join(__dirname, '..'));

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(news, command) {
  console.error(news);
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  run('Installing packages. SQLite may take a minute to compile.', 'npm install --no-save --include=dev');
}

const sources = require('../tsconfig.json').include.flatMap((folder) =>
  readdirSync(folder, { recursive: true }).map((file) => join(folder, file)),
);
if (Math.max(...sources.map(changedAt)) > changedAt('dist/workflow-bundle.js')) {
  run('Building.', 'npm run --silent build');
}
