// What the process of every contender but Perdure starts from.
const { ANTHROPIC_BASE_URL: baseURL, ANTHROPIC_API_KEY: apiKey } = process.env;
if (!process.send || !baseURL?.startsWith('http://127.0.0.1:'))
  throw new Error('Run this through `npm run bench -- peers`, which gives it a stand-in.');
process.on('disconnect', () => process.exit());

exports.standIn = { baseURL, apiKey };

/** For a runtime that is a library, and is called in its own process. A conversation that fails ends the process. */
exports.serve = (converse) => {
  process.on('message', async ({ id, message }) => process.send({ id, text: await converse(message, id) }));
  process.send('ready');
};

/** Takes the SDK, as the peers are not all on one version of it. */
exports.runWorker = async ({ NativeConnection, Worker }, options) => {
  const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  const worker = await Worker.create({ connection, taskQueue: process.argv[2], ...options });
  process.send('ready');
  await worker.run();
};
