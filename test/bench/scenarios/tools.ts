import { callTool, lastToolResults } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { show } from '../report';
import { converse, startWorker } from '../worker';

export async function tools(rig: Rig) {
  await startWorker(rig);
  const STEPS = 20;
  const edit = (path: string) => ({ command: 'insert', path, insert_line: 1, insert_text: 'A line.' });
  const lines = (bytes: number) => `yes 'A line of text.' | head -c ${bytes}`;
  const cases: [string, first: object, each: object][] = [
    ['bash, echo', callTool('bash', { command: ':' }), callTool('bash', { command: 'echo hi' })],
    ['bash, 10 MB of output', callTool('bash', { command: ':' }), callTool('bash', { command: lines(1e7) })],
    ...[1e4, 1e7].map((bytes): [string, object, object] => [
      `the editor, in a file of ${bytes / 1000} KB`,
      callTool('bash', { command: `${lines(bytes)} > file` }),
      callTool('str_replace_based_edit_tool', edit('file')),
    ]),
    [
      'memory, holding 500 KB',
      callTool('memory', { command: 'create', path: '/memories/a', file_text: 'text\n'.repeat(1e5) }),
      callTool('memory', edit('/memories/a')),
    ],
    ['a subagent', callTool('helper', { task: 'Go.' }), callTool('helper', { task: 'Go.' })],
  ];
  for (const [what, first, each] of cases) {
    let started = 0;
    rig.api.respond((request) => {
      const step = (request.messages.length - 1) / 2;
      if (lastToolResults(request)[0]?.isError) throw new Error(lastToolResults(request)[0].text);
      if (step === 1) started = performance.now();
      return !request.tools || step > STEPS ? 'Done.' : step === 0 ? first : each;
    });
    await converse(rig, 'Go.', 'equipped');
    show(`A step with ${what}`, (performance.now() - started) / STEPS, 'ms');
  }
}
