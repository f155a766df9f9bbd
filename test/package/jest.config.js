const { transform } = require('../../jest.config');

module.exports = { transform, testTimeout: 400_000, maxConcurrency: 2 };
