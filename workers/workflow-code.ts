import type { WorkerOptions } from '@temporalio/worker';

/** The ready-made bundle, unless something of the user's has to run in the workflow sandbox too. */
export function workflowCode(options: Partial<WorkerOptions>): Partial<WorkerOptions> {
  const { workflowsPath, workflowBundle, interceptors, dataConverter, plugins, bundlerOptions } = options;
  if (workflowsPath ?? workflowBundle) return {};
  const additions = [
    ...(interceptors?.workflowModules ?? []),
    ...(plugins ?? []),
    dataConverter?.payloadConverterPath,
    dataConverter?.failureConverterPath,
    bundlerOptions,
  ];
  if (!additions.some(Boolean)) return { workflowBundle: { codePath: require.resolve('#workflow-bundle') } };
  return {
    workflowsPath: require.resolve('../workflows'),
    dataConverter: {
      payloadConverterPath: require.resolve('../workflows/payload-converter'),
      ...dataConverter,
    },
  };
}
