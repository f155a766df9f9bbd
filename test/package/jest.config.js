const { transform, setupFilesAfterEnv } = require('../../jest.config');

module.exports = {
  rootDir: '../..',
  roots: ['test/package'],
  transform,
  setupFilesAfterEnv,
  globalSetup: './test/package/set-up.ts',
  globalTeardown: './test/package/tear-down.ts',
  testTimeout: 400_000,
  maxWorkers: 2,
};
