import { join } from 'node:path';
import { defineAgent, type Agent } from 'perdure';
import { bashTool, mcpTools, textEditorTool } from 'perdure/tools';

/** One of these programs with plain arguments: no pipe, redirection, substitution or second command. */
const ONLY_LOOKS = /^(cat|grep|head|tail|ls|wc)( [\w./=-]+| '[\w ./=:-]+')*$/;

export async function onCall(workspace: string): Promise<Agent> {
  const runbooks = join(__dirname, 'runbooks');
  const server = require.resolve('@modelcontextprotocol/server-filesystem/dist/index.js');
  const runbookTools = await mcpTools(
    { command: process.execPath, args: [server, runbooks] },
    { only: ['list_directory', 'read_text_file'], effect: 'read', prefix: 'runbooks_' },
  );

  return defineAgent({
    name: 'on-call',
    model: 'claude-opus-5-6',
    system:
      'You are on call for the checkout service, whose files are in your working directory. ' +
      `Read its log first, then the runbook that fits, from ${runbooks}. Make the smallest fix that the runbook ` +
      'allows, and check that it worked. Edits, and commands that do more than look, go to a person for approval.',
    tools: [
      bashTool({
        workspace,
        timeout: '1m',
        approval: { when: ({ command = '' }) => !ONLY_LOOKS.test(command), expiresAfter: '1h' },
      }),
      textEditorTool({ root: workspace, approval: { expiresAfter: '1h' } }),
      ...runbookTools,
    ],
    limits: { turn: { modelCalls: 40, costUsd: 3 } },
  });
}
