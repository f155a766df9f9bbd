import { spawn } from 'node:child_process';
import { once } from 'node:events';

// Standard input closes when the parent ends, however it ends.
const WATCHDOG = `
const [command, ...args] = process.argv.slice(1);
const child = require('node:child_process').spawn(command, args, { stdio: ['ignore', 'ignore', 'inherit'] });
child.on('error', (error) => { console.error(error.message); process.exit(1); });
child.on('exit', (code) => process.exit(code ?? 1));
process.stdin.resume().on('close', () => { child.kill(); setTimeout(() => child.kill('SIGKILL'), 1000); });
`;

export interface Tethered {
  /** Resolves with the end of the program's standard error. */
  exited: Promise<string>;
  stop(): Promise<void>;
}

/**
 * Runs a program that cannot outlive this process. It is out of reach of Ctrl-C, so that whatever depends
 * on it can be shut down first.
 */
export function tether(command: string, args: string[]): Tethered {
  const watchdog = spawn(process.execPath, ['--eval', WATCHDOG, '--', command, ...args], {
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'pipe'],
  });
  let output = '';
  watchdog.stderr.setEncoding('utf8').on('data', (text: string) => (output = (output + text).slice(-2000)));
  const exited = once(watchdog, 'close').then(() => output.trim());
  return {
    exited,
    async stop(): Promise<void> {
      watchdog.stdin.destroy();
      await exited;
    },
  };
}
