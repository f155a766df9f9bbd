import { DefaultFailureConverter, type FailureConverter } from '@temporalio/common';

/** Puts an error's message, which may quote a user, into a payload, where codecs reach it. */
export const failureConverter: FailureConverter = new DefaultFailureConverter({
  encodeCommonAttributes: true,
});
