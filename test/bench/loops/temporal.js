const temporal = require('@temporalio/worker');
const { runWorker } = require('./process');
const activities = require('./steps');

void runWorker(temporal, { workflowsPath: require.resolve('./temporal-workflow'), activities });
