const { createAnthropic } = require('@ai-sdk/anthropic');
const { AiSdkPlugin } = require('@temporalio/ai-sdk');
const temporal = require('@temporalio/worker');
const { runWorker, standIn } = require('../loops/process');
const { readRecords } = require('../loops/read');

const modelProvider = createAnthropic({ ...standIn, baseURL: `${standIn.baseURL}/v1` });

void runWorker(temporal, {
  plugins: [new AiSdkPlugin({ modelProvider })],
  workflowsPath: require.resolve('./ai-sdk-workflow'),
  activities: { read: async (input) => readRecords(input) },
  bundlerOptions: {
    // Without these the bundle does not load in the workflow sandbox.
    webpackConfigHook: (config) => ({
      ...config,
      output: { ...config.output, publicPath: '', asyncChunks: false },
    }),
  },
});
