module.exports = {
  roots: ['test'],
  testPathIgnorePatterns: ['/test/package/'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  globalSetup: './test/support/start-servers.js',
  globalTeardown: './test/support/stop-servers.js',
  setupFilesAfterEnv: ['./test/support/each-file.ts'],
  testTimeout: 60_000,
  // Tests mostly wait on Temporal, so even a small machine can run several files at once.
  maxWorkers: 3,
  // A new process for each file. Jest and Temporal leave AsyncLocalStorages behind, and each slows every promise.
  workerIdleMemoryLimit: '1MB',
};
