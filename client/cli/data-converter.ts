import { resolve } from 'node:path';
import type { DataConverter } from '@temporalio/common';
import { messageOf, SetupFailed } from '../../protocol/errors';

const FIELDS = ['payloadCodecs', 'payloadConverterPath', 'failureConverterPath', 'externalStorage'];

/** The default export of the file that PERDURE_DATA_CONVERTER names, so that commands can use a team's codecs. */
export async function loadDataConverter(): Promise<DataConverter | undefined> {
  const path = process.env.PERDURE_DATA_CONVERTER;
  if (!path) return undefined;
  const refuse = (problem: string): never => {
    throw new SetupFailed(`PERDURE_DATA_CONVERTER is ${path}. ${problem}`);
  };
  const { createJiti } = await import('jiti');
  const exported = await createJiti(resolve(path))
    .import<DataConverter>(resolve(path), { default: true })
    .catch((error) => refuse(`It cannot be loaded: ${messageOf(error).split('\n')[0]}`));
  // Going on without the codecs would put content into history in the clear.
  if (!FIELDS.some((field) => field in Object(exported)))
    refuse('Its default export must be a Temporal data converter, such as { payloadCodecs: [codec] }.');
  return exported;
}
