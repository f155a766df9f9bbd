const { startTemporal } = require('perdure/worker');
const { clearSettings } = require('./settings');
const { startPostgres } = require('./postgres');

module.exports = async () => {
  clearSettings();
  const [temporal, postgres] = await Promise.all([startTemporal({ ui: false }), startPostgres()]);
  globalThis.servers = [temporal, postgres];
  process.env.TEST_TEMPORAL_ADDRESS = temporal.address;
  process.env.TEST_POSTGRES_URL = postgres?.url ?? '';
};
