const { DBOS } = require('@dbos-inc/dbos-sdk');
const { loop } = require('../loops/loop');
const { serve } = require('../loops/process');
const { callModel, read } = require('../loops/steps');

const steps = {
  callModel: (messages) => DBOS.runStep(() => callModel(messages), { name: 'callModel' }),
  read: (input) => DBOS.runStep(() => read(input), { name: 'read' }),
};
const converse = DBOS.registerWorkflow((message) => loop(message, steps), { name: 'converse' });

DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.argv[2], enableOTLP: false });
void DBOS.launch().then(() => serve((message) => converse(message)));
