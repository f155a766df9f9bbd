// Runs a TypeScript file as the main program, through the loader that Perdure uses for agents files.
const { resolve } = require('node:path');
const { createJiti } = require('jiti');

const [file] = process.argv.splice(2, 1);
createJiti(__filename)
  .import(resolve(file))
  .catch((error) => {
    console.error(error);
    process.exit(1);
  });
