const { proxyActivities } = require('@temporalio/workflow');
const { loop } = require('./loop');

exports.converse = (message) => loop(message, proxyActivities({ startToCloseTimeout: '10 minutes' }));
