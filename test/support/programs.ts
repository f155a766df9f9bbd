import which from 'which';

/** Skips, and says so, where a program is not installed. */
export function describeWith(program: string) {
  if (which.sync(program, { nothrow: true })) return describe;
  process.stderr.write(`Skipping the tests that need ${program}: it is not installed.\n`);
  return describe.skip;
}
